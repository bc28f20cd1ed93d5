// Package codec converts between Go values and JSON, by the tags and interfaces of encoding/json.
//
// That package still parses and prints, but does not map onto structs. On first meeting a type it
// prepares every type within reach, which is hundreds for a Pod, and a plugin would pay for that
// on each call unless its start-up did. This one looks only at the types that a value really holds. It also keeps unknown
// fields and large integers, and leaves out what is unset.
package codec

import (
	"cmp"
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// Extra is the type of a struct field that collects the JSON fields that no other one takes.
type Extra map[string]any

type field struct {
	name      string
	index     []int
	omitEmpty bool
	omitZero  bool
	quoted    bool
	tagged    bool // Its name comes from its tag.
	tied      bool // Another field has as good a claim to its name.
}

// layout is how a struct looks in JSON, with its embedded structs flattened.
type layout struct {
	fields []field
	extra  []int
}

var layouts sync.Map

func layoutOf(structType reflect.Type) *layout {
	if known, ok := layouts.Load(structType); ok {
		return known.(*layout)
	}
	made := &layout{fields: make([]field, 0, structType.NumField())}
	made.add(structType, nil, nil)
	made.fields = slices.DeleteFunc(made.fields, func(f field) bool { return f.tied })
	layouts.Store(structType, made)
	return made
}

// add takes the fields of a struct that lies at path, inside the given embedding structs.
func (l *layout) add(structType reflect.Type, path []int, within []reflect.Type) {
	for i := range structType.NumField() {
		declared := structType.Field(i)
		index := declared.Index
		if len(path) > 0 {
			index = slices.Concat(path, index)
		}
		tag := jsonTag(declared.Tag)
		name, options, _ := strings.Cut(tag, ",")
		inner := declared.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		switch {
		case declared.Type == reflect.TypeFor[Extra]() && declared.IsExported():
			if l.extra == nil || len(index) < len(l.extra) {
				l.extra = index
			}
		case tag == "-":
		case declared.Anonymous && name == "" && inner.Kind() == reflect.Struct:
			if !slices.Contains(within, inner) {
				l.add(inner, index, append(slices.Clip(within), structType))
			}
		case declared.IsExported() || declared.Anonymous && inner.Kind() == reflect.Struct:
			added := field{name: cmp.Or(name, declared.Name), index: index, tagged: name != ""}
			for option := range strings.SplitSeq(options, ",") {
				added.omitEmpty = added.omitEmpty || option == "omitempty"
				added.omitZero = added.omitZero || option == "omitzero"
				added.quoted = added.quoted || option == "string" && isScalar(inner.Kind()) && !marshalsItself(inner)
			}
			l.put(added)
		}
	}
}

// jsonTag is tag.Get("json"), but quicker for the usual tag, which starts with that key.
func jsonTag(tag reflect.StructTag) string {
	if rest, ok := strings.CutPrefix(string(tag), `json:"`); ok {
		if end := strings.IndexByte(rest, '"'); end >= 0 {
			return rest[:end]
		}
	}
	return tag.Get("json")
}

// methodsOf gives a pointer to the value, to look for methods on, or nil if its type can have none.
// Making the pointer's type is slow when the program does not already hold it.
func methodsOf(value reflect.Value) any {
	if value.Kind() != reflect.Struct && value.Type().PkgPath() == "" || !value.CanInterface() {
		return nil
	}
	if !value.CanAddr() {
		copied := reflect.New(value.Type())
		copied.Elem().Set(value)
		return copied.Interface()
	}
	return value.Addr().Interface()
}

// put adds a field. Of two with one name, the less deeply embedded wins, and then the tagged one.
// In a tie, neither is read or written.
func (l *layout) put(added field) {
	switch other := l.named(added.name); {
	case other == nil:
		l.fields = append(l.fields, added)
	case len(added.index) == len(other.index) && added.tagged == other.tagged:
		other.tied = true
	case len(added.index) < len(other.index) || len(added.index) == len(other.index) && added.tagged:
		// The order of declaration decides which field takes a name in another case.
		l.fields = append(slices.DeleteFunc(l.fields, func(f field) bool { return f.name == added.name }), added)
	}
}

func (l *layout) named(name string) *field {
	for i := range l.fields {
		if l.fields[i].name == name {
			return &l.fields[i]
		}
	}
	return nil
}

func isScalar(kind reflect.Kind) bool {
	return kind == reflect.String || reflect.Bool <= kind && kind <= reflect.Float64
}

func marshalsItself(valueType reflect.Type) bool {
	if valueType.PkgPath() == "" {
		return false
	}
	pointer := reflect.PointerTo(valueType)
	return pointer.Implements(reflect.TypeFor[json.Marshaler]()) || pointer.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}
