package codec

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"net/netip"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"
)

// These tests hold the codec to encoding/json, except for what differences_test.go lists. A plain
// `go test` runs the seeds. To search for more, run `go test -fuzz FuzzDecode`, or FuzzEncode.

// verbatim keeps the JSON that it is given, and has its methods on the pointer.
type verbatim struct{ Text string }

func (v *verbatim) MarshalJSON() ([]byte, error) { return []byte(v.Text), nil }
func (v *verbatim) UnmarshalJSON(text []byte) error {
	if string(text) != "null" {
		v.Text = string(text)
	}
	return nil
}

// grade is a byte with a text form, so a slice of them is not base64.
type grade uint8

func (g grade) MarshalText() ([]byte, error) { return []byte("g" + strconv.Itoa(int(g))), nil }
func (g *grade) UnmarshalText(text []byte) error {
	number, err := strconv.ParseUint(strings.TrimPrefix(string(text), "g"), 10, 8)
	*g = grade(number)
	return err
}

// code has only JSON methods, which do not apply to the key of a map.
type code int

func (c code) MarshalJSON() ([]byte, error) { return json.Marshal([]int{int(c)}) }
func (c *code) UnmarshalJSON(text []byte) error {
	var list [1]int
	err := json.Unmarshal(text, &list)
	*c = code(list[0])
	return err
}

// shout is a string with a text form. As a key, encoding/json reads it by that form but writes it as it is.
type shout string

func (s shout) MarshalText() ([]byte, error) { return []byte(strings.ToUpper(string(s))), nil }
func (s *shout) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		return errors.New("nothing to shout")
	}
	*s = shout(strings.ToLower(string(text)))
	return nil
}

// limit is unset when it is negative.
type limit int

func (l limit) IsZero() bool { return l < 0 }

type scalars struct {
	Text         string      `json:"text"`
	Flag         bool        `json:"flag,omitempty"`
	Int          int64       `json:"int,omitzero"`
	Small        int8        `json:"small"`
	Uint         uint64      `json:"uint,omitempty"`
	Float        float64     `json:"float,omitempty"`
	Single       float32     `json:"single"`
	Number       json.Number `json:"number"`
	Pointer      **int       `json:"pointer,omitempty"`
	QuotedInt    *int64      `json:"quotedInt,string"`
	QuotedFloat  float64     `json:"quotedFloat,string"`
	QuotedFlag   bool        `json:"quotedFlag,string"`
	QuotedText   string      `json:"quotedText,omitempty,string"`
	QuotedNumber json.Number `json:"quotedNumber,string"`
	Dash         int         `json:"-,"`
	Skipped      int         `json:"-"`
	Late         int         `yaml:"early" json:"late"`
	Untagged     int
}

type lists struct {
	Bytes   []byte            `json:"bytes,omitzero"`
	Words   []string          `json:"words,omitempty"`
	Array   [2]uint8          `json:"array"`
	Items   []*lists          `json:"items"`
	Labels  map[string]string `json:"labels,omitempty"`
	Counts  map[string]*int   `json:"counts,omitzero"`
	ByInt   map[int8]string   `json:"byInt"`
	ByUint  map[uint]bool     `json:"byUint"`
	Loose   any               `json:"loose,omitempty"`
	Several []any             `json:"several"`
}

type custom struct {
	Raw      json.RawMessage    `json:"raw,omitempty"`
	Verbatim *verbatim          `json:"verbatim"`
	When     time.Time          `json:"when,omitzero"`
	Until    *time.Time         `json:"until,omitzero"`
	Address  netip.Addr         `json:"address,omitzero"`
	Code     code               `json:"code"`
	Grades   []grade            `json:"grades"`
	ByGrade  map[grade]int      `json:"byGrade"`
	ByCode   map[code]int       `json:"byCode"`
	ByShout  map[shout]shout    `json:"byShout"`
	ByPeer   map[netip.Addr]int `json:"byPeer"`
}

// tagged has options that yield to a type's own methods.
type tagged struct {
	Limit limit `json:"limit,omitzero"`
	Grade grade `json:"grade,string"`
}

type Left struct {
	Tied, Titled, Shadowed int
	Shared
}

type Right struct {
	Tied  int
	Other int `json:"Titled"`
	Shared
	*Right
}

type Shared struct{ Twice int }
type private struct{ Promoted int }
type privatePointer struct{ Behind int }
type privateNamed struct{ Inner int }

type embedding struct {
	Left
	*Right
	private
	*privatePointer
	privateNamed `json:"named"`
	Note         `json:"note"`
	Shadowed     string
	Lower        int `json:"case"`
	Upper        int `json:"CASE"`
}

var documents = []string{
	`null`, `true`, `[]`, `{}`, ``, `{} {}`, `{}]`, `[1,]`, `01`, "\uFEFF{}", "\uFEFF\uFEFF{}", " [ 1 ,\t{ } ]\n",
	`[0,-0,1.0,1e3,1E400,9223372036854775807,9223372036854775808,-9223372036854775809]`,
	`{"a":null,"a":[null,{"b":null}]}`,
	`{"text":"\"\\\/\b\f\n\r\t\u0000<&>\u2028\ud83d\ude00\ud800"}`, "{\"text\":\"\xff\xc3\",\"\xfe\":1}",
	`{"flag":true,"int":-1,"small":127,"uint":18446744073709551615,"float":1e-7,"single":0.1,"pointer":0}`,
	`{"small":128}`, `{"uint":-1}`, `{"int":1.0}`, `{"single":1e39}`, `{"number":1.50}`, `{"number":"x"}`,
	`{"quotedInt":"12","quotedFloat":"1.5","quotedFlag":"true","quotedText":"\"a\"","quotedNumber":"1e2"}`,
	`{"quotedInt":"null"}`, `{"quotedText":"1"}`, `{"-":1,"Skipped":2,"late":3,"untagged":4,"ſmall":5}`,
	`{"bytes":"AAE=","words":["a",null],"array":[1,2],"items":[null,{"bytes":[1,2]}],"labels":{"a":null}}`,
	`{"bytes":"","words":[],"counts":{"a":null,"b":0},"byInt":{"-1":"a"},"byUint":{"7":true}}`, `{"bytes":"A"}`,
	`{"loose":{"a":[1,1.0,null]},"several":[1,"a",null]}`, `{"byInt":{"128":""}}`,
	`{"raw":{"b": 1,"a":"<"},"verbatim":[1.0],"when":"2026-01-01T00:00:00.5+01:00","address":"::1","code":[3]}`,
	`{"raw":null,"verbatim":null,"when":null,"address":null}`, `{"address":1}`,
	`{"byGrade":{"g1":1},"byPeer":{"10.0.0.1":1}}`,
	`{"Shadowed":"a","Promoted":1,"note":{"text":"a"},"case":1}`, `{"named":null}`,

	// The codec once differed on each of these.
	`{"number":"12"}`,
	`{"text":"a","TEXT":"b","Text":"c"}`,
	`{"byInt":{"1":"a","01":"b","+1":"c"}}`,
	`{"grades":["g1"]}`,
	`{"byCode":{"1":2}}`,
	`{"byShout":{"a":"b"}}`,
	`{"when":"0001-01-01T01:00:00+01:00","until":"0001-01-01T00:00:00Z"}`,
	`{"Case":1}`,
	`{"Tied":1}`, `{"Titled":1}`, `{"Twice":1}`,
	`{"Behind":1}`, `{"named":{"Inner":1}}`,
}

// FuzzDecode reads a text into each type with both, and writes what was read with both.
func FuzzDecode(f *testing.F) {
	for _, text := range documents {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		want, valid := canonical(text)
		var got any
		if err := (Decoder{}).Unmarshal(text, &got); (err == nil) != valid || !reflect.DeepEqual(got, want) {
			t.Fatalf("read %#v (%v), want %#v (valid: %t)", got, err, want, valid)
		}
		if !valid || mayBeTooDeep(text) {
			return
		}
		compareEncoding(t, got, asItIs)
		compareDecoding[scalars](t, text, want)
		compareDecoding[lists](t, text, want)
		compareDecoding[custom](t, text, want)
		compareDecoding[embedding](t, text, want)
	})
}

// FuzzEncode writes values that no JSON text gives, such as invalid UTF-8, NaN and a Marshaler's bad output.
func FuzzEncode(f *testing.F) {
	f.Add("", int64(0), 0.0)
	f.Add("\xff<\u2028\"\x00", int64(math.MinInt64), 1e21)
	f.Add(`{"b": [1.0], "a": null}`, int64(math.MaxInt64), math.Copysign(0, -1))
	f.Add("1e400", int64(255), math.NaN())
	f.Add("1 2", int64(1), math.MaxFloat64)
	// The codec once differed on each of these.
	f.Add("+1", int64(1), 1e-7)
	f.Add("\uFEFF1", int64(-1), 0.1)
	f.Fuzz(func(t *testing.T, text string, integer int64, float float64) {
		if mayBeTooDeep(text) {
			return
		}
		small := int(integer)
		for _, value := range []any{
			text, []byte(text), json.Number(text), json.RawMessage(text), &verbatim{text},
			integer, uint64(integer), float, float32(float), time.Unix(integer, 0).UTC(),
			map[string]any{text: []any{nil, text}, "\xfe": nil},
			map[shout]shout{shout(text): shout(text)}, map[code]grade{code(integer): grade(integer)},
		} {
			compareEncoding(t, value, asItIs)
		}
		for _, value := range []any{
			&scalars{Text: text, Int: integer, Uint: uint64(integer), Pointer: new(&small), QuotedInt: &integer, QuotedText: text},
			&scalars{Float: float, Single: float32(float)},
			&scalars{Number: json.Number(text)},
			&lists{Bytes: []byte(text), Words: strings.Fields(text), Labels: map[string]string{text: text}, Loose: float},
			&custom{When: time.Unix(integer, 0).UTC(), Grades: []grade{grade(integer)}},
			&tagged{Limit: limit(integer | 1), Grade: grade(integer)},
			&embedding{Left: Left{1, 2, 3, Shared{4}}, Right: &Right{Tied: 5, Other: small}, privatePointer: &privatePointer{small}},
		} {
			compareEncoding(t, value, withoutNulls)
		}
	})
}

func compareDecoding[T any](t *testing.T, text string, tree any) {
	t.Helper()
	var ours, theirs T
	ourErr := Decoder{}.Unmarshal(text, &ours)
	// Go visits a map in another order each time, and that must not show.
	for range 3 {
		var again T
		if err := (Decoder{}).Unmarshal(text, &again); (err == nil) != (ourErr == nil) || err == nil && !reflect.DeepEqual(again, ours) {
			t.Fatalf("%T: read %+v (%v), and then %+v (%v)", ours, ours, ourErr, again, err)
		}
	}
	if mayDecodeDifferently(tree) {
		return
	}
	printed, _ := json.Marshal(tree)
	decoder := json.NewDecoder(bytes.NewReader(printed))
	decoder.UseNumber()
	theirErr := decoder.Decode(&theirs)
	asTheCodecHolds(reflect.ValueOf(&theirs))
	if (ourErr == nil) != (theirErr == nil) || ourErr == nil && !reflect.DeepEqual(ours, theirs) {
		t.Errorf("%T from %s\n  ours %+v (%v)\ntheirs %+v (%v)", ours, text, ours, ourErr, theirs, theirErr)
	} else if ourErr == nil {
		compareEncoding(t, &ours, withoutNulls)
	}
}

func compareEncoding(t *testing.T, value any, adjust func(any) any) {
	t.Helper()
	ours, ourErr := Marshal(value)
	theirs, theirErr := json.Marshal(value)
	ourTree, valid := canonical(ours)
	theirTree, _ := canonical(string(theirs))
	if (ourErr == nil) != (theirErr == nil) || valid != (ourErr == nil) || !reflect.DeepEqual(adjust(ourTree), adjust(theirTree)) {
		t.Errorf("%T\n  ours %s (%v)\ntheirs %s (%v)", value, ours, ourErr, theirs, theirErr)
	}
}

func asItIs(tree any) any { return tree }

// rewrite replaces each node of a tree, from the leaves up.
func rewrite(tree any, change func(any) any) any {
	switch tree := tree.(type) {
	case []any:
		for i, item := range tree {
			tree[i] = rewrite(item, change)
		}
	case map[string]any:
		for name, member := range tree {
			tree[name] = rewrite(member, change)
		}
	}
	return change(tree)
}
