package codec

import (
	"encoding/json"
	"fmt"
	"net"
	"reflect"
	"strings"
	"testing"
)

// This file is the one list of where the codec differs from encoding/json on purpose. The table
// shows each difference, and the functions below it are all that the fuzz tests allow for.

// outcome is what the codec and encoding/json each made of one input.
type outcome struct{ ours, theirs string }

func shown(value any, err error) string {
	if err != nil {
		return "error"
	}
	return fmt.Sprint(value)
}

func decoding[T any](text string, start func() T) outcome {
	ours, theirs := start(), start()
	ourErr, theirErr := Decoder{}.Unmarshal(text, &ours), json.Unmarshal([]byte(text), &theirs)
	return outcome{shown(ours, ourErr), shown(theirs, theirErr)}
}

func zero[T any]() (value T) { return value }

func encodingOf(value any) outcome {
	theirs, err := json.Marshal(value)
	return outcome{shown(Marshal(value)), shown(string(theirs), err)}
}

func TestItDiffersFromEncodingJSONOnPurpose(t *testing.T) {
	type pair struct{ A, B int }
	type count struct {
		N int `json:",string"`
	}
	type unset struct {
		Pointer *int
		Struct  pair   `json:",omitempty"`
		Array   [1]int `json:",omitempty"`
	}
	type open struct {
		A     int
		Extra Extra
	}
	deep := strings.Repeat("[", deepest) + strings.Repeat("]", deepest)
	deepTree, _ := Parse(deep)

	for _, difference := range []struct {
		reason    string
		got, want outcome
	}{
		{"a byte order mark is skipped, since some HTTP servers send one",
			decoding("\uFEFF1", zero[int]), outcome{"1", "error"}},
		{"a number in an any keeps its digits",
			decoding(`[9007199254740993,1.0]`, zero[any]), outcome{"[9007199254740993 1.0]", "[9.007199254740992e+15 1]"}},
		{"-0 is the integer 0",
			decoding(`-0`, zero[float64]), outcome{"0", "-0"}},
		{"of two members with one name only the last is read",
			decoding(`{"k":{"A":1},"k":{"B":2}}`, zero[struct{ K pair }]), outcome{"{{0 2}}", "{{1 2}}"}},
		{"members that name one field are read in sorted order, since a tree has no other",
			decoding(`{"a":1,"A":2}`, zero[pair]), outcome{"{1 0}", "{2 0}"}},
		{"null means unset, so it zeroes any value",
			decoding(`null`, func() int { return 1 }), outcome{"0", "1"}},
		{"null does not reach an Unmarshaler, for the same reason",
			decoding(`null`, zero[json.RawMessage]), outcome{"[]", fmt.Sprint([]byte("null"))}},
		{"an Unmarshaler gets its value printed anew",
			decoding(`{"b": 1, "a": 2}`, zero[verbatim]), outcome{`{{"a":2,"b":1}}`, `{{"b": 1, "a": 2}}`}},
		{"an any is replaced, even if it holds a pointer",
			decoding(`{"A":1}`, func() any { return &pair{} }), outcome{"map[A:1]", "&{1 0}"}},
		{"an array refuses a list of another length, where items would be lost or made up",
			decoding(`[1,2,3]`, zero[[2]int]), outcome{"error", "[1 2]"}},
		{"the option string also takes a bare value",
			decoding(`{"N":1}`, zero[count]), outcome{"{1}", "error"}},
		{"the option string wants JSON between the quotes",
			decoding(`{"N":"01"}`, zero[count]), outcome{"error", "{1}"}},
		{"the option string does not apply to a Marshaler, so that what it wrote can be read",
			decoding(`{"grade":"g1"}`, zero[tagged]), outcome{"{0 1}", "error"}},
		{"Extra keeps unknown fields, and so names must match in case",
			decoding(`{"a":1}`, zero[open]), outcome{"{0 map[a:1]}", "{1 map[]}"}},
		{"unset fields are left out, so that an apply does not claim them",
			encodingOf(unset{}), outcome{`{}`, `{"Pointer":null,"Struct":{"A":0,"B":0},"Array":[0]}`}},
		{"nil is unset, even if its type is a Marshaler",
			encodingOf(net.IP(nil)), outcome{`null`, `""`}},
		{"omitzero leaves out a zero value without asking IsZero, which spares reflection on each unset field",
			encodingOf(struct {
				L limit `json:",omitzero"`
			}{}), outcome{`{}`, `{"L":0}`}},
		{"members are sorted, so that equal values give equal text",
			encodingOf(struct{ B, A int }{}), outcome{`{"A":0,"B":0}`, `{"B":0,"A":0}`}},
		{"a method on the pointer is used even if a value was passed",
			encodingOf(verbatim{"1"}), outcome{`1`, `{"Text":"1"}`}},
		{"a map may have keys of any type that is written as a string or a number, as YAML libraries make them",
			encodingOf(map[any]int{"a": 1}), outcome{`{"a":1}`, "error"}},
		{"very deep nesting is taken for a cycle",
			encodingOf(deepTree), outcome{"error", deep}},
	} {
		if difference.got != difference.want {
			t.Errorf("%s: got %+v, want %+v", difference.reason, difference.got, difference.want)
		}
	}
}

// canonical is the tree that encoding/json reads from text, with the codec's integers and without
// a byte order mark. Printed again, it has no repeated members, and they are sorted.
func canonical(text string) (tree any, valid bool) {
	text = strings.TrimPrefix(text, "\uFEFF")
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if !json.Valid([]byte(text)) || decoder.Decode(&tree) != nil {
		return nil, false
	}
	return rewrite(tree, func(node any) any {
		if number, ok := node.(json.Number); ok {
			if integer, err := number.Int64(); err == nil {
				return integer
			}
		}
		return node
	}), true
}

// mayDecodeDifferently says whether a tree has a member that the table lets the two read differently
// into the types of fuzz_test.go, where fields named "array" and "quoted…" are what they say.
func mayDecodeDifferently(tree any) (found bool) {
	rewrite(tree, func(node any) any {
		members, _ := node.(map[string]any)
		for name, member := range members {
			for other := range members {
				found = found || other != name && strings.EqualFold(other, name)
			}
			if items, ok := member.([]any); ok && strings.EqualFold(name, "array") {
				found = found || len(items) != len(lists{}.Array)
			}
			if strings.HasPrefix(strings.ToLower(name), "quoted") && member != nil {
				text, _ := member.(string)
				inner, valid := canonical(text)
				printed, _ := json.Marshal(inner)
				found = found || !valid || string(printed) != text
			}
		}
		return node
	})
	return found
}

// asTheCodecHolds changes the numbers in each any, and the null in each json.RawMessage, in a value
// that encoding/json has filled.
func asTheCodecHolds(value reflect.Value) {
	switch value.Kind() {
	case reflect.Interface:
		if !value.IsNil() {
			text, _ := json.Marshal(value.Interface())
			tree, _ := canonical(string(text))
			value.Set(reflect.ValueOf(tree))
		}
	case reflect.Pointer:
		asTheCodecHolds(value.Elem())
	case reflect.Struct:
		for i := range value.NumField() {
			asTheCodecHolds(value.Field(i))
		}
	case reflect.Slice:
		if value.Type() == reflect.TypeFor[json.RawMessage]() && string(value.Bytes()) == "null" {
			value.SetZero()
		}
		for i := range value.Len() {
			asTheCodecHolds(value.Index(i))
		}
	}
}

// withoutNulls drops null members. It cannot tell a struct from a map, so values without structs
// are compared without it.
func withoutNulls(tree any) any {
	return rewrite(tree, func(node any) any {
		members, _ := node.(map[string]any)
		for name, member := range members {
			if member == nil {
				delete(members, name)
			}
		}
		return node
	})
}

// mayBeTooDeep errs on the safe side. One level of JSON takes up to two of the codec's.
func mayBeTooDeep(text string) bool {
	return strings.Count(text, "[")+strings.Count(text, "{") > deepest/3
}
