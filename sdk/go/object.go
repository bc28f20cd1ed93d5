package tholepin

import "tholepin.dev/sdk/internal/codec"

// Object is an object of any kind as plain JSON. In one that was read, the values are
// map[string]any, []any, string, bool, nil, int64 and, for any other number, json.Number.
type Object map[string]any

// Lookup gives the value under a path of field names, or nil if there is none.
func (o Object) Lookup(path ...string) any {
	var value any = o
	for _, name := range path {
		switch members := value.(type) {
		case Object:
			value = members[name]
		case map[string]any:
			value = members[name]
		default:
			return nil
		}
	}
	return value
}

// Text gives the string under a path of field names, or "" if there is none.
func (o Object) Text(path ...string) string {
	text, _ := o.Lookup(path...).(string)
	return text
}

// Name gives metadata.name.
func (o Object) Name() string { return o.Text("metadata", "name") }

// Namespace gives metadata.namespace.
func (o Object) Namespace() string { return o.Text("metadata", "namespace") }

// Extra is the type of a struct field that keeps the JSON fields that the struct does not know,
// and the explicit zeros that it would leave out, and writes them back. Every generated struct has one.
//
//	Extra tholepin.Extra `json:"-"`
type Extra = codec.Extra

// Convert gives a deep copy of value as a T, by way of its JSON form. It turns an [Object] into a
// struct and back, and copies an object before a change.
func Convert[T any](value any) (T, error) {
	var converted T
	tree, err := codec.Tree(value)
	if err == nil {
		err = codec.Decoder{}.Fill(tree, &converted)
	}
	return converted, err
}

// Ref names an object. With no namespace, a namespaced one is in that of the reconciled object.
type Ref struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

// In gives the reference to the object of this name in another namespace.
func (r Ref) In(namespace string) Ref {
	r.Namespace = namespace
	return r
}
