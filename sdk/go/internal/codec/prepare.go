package codec

import (
	"encoding"
	"encoding/json"
	"reflect"
)

// Prepare does ahead what the first use of these types would do. It calls none of their methods.
func Prepare(types []reflect.Type) {
	seen := map[reflect.Type]bool{}
	for _, candidate := range types {
		if candidate.Kind() == reflect.Pointer && hasJSONTag(candidate.Elem()) {
			prepare(candidate.Elem(), seen)
		}
	}
	// This has encoding/json meet each sort of value that a tree holds.
	if tree, err := Parse(`{"a":[1,1.5,"b",true,null,{}]}`); err == nil {
		_, _ = Marshal(tree)
	}
}

func hasJSONTag(candidate reflect.Type) bool {
	for i := 0; candidate.Kind() == reflect.Struct && i < candidate.NumField(); i++ {
		if jsonTag(candidate.Field(i).Tag) != "" {
			return true
		}
	}
	return false
}

func prepare(goType reflect.Type, seen map[reflect.Type]bool) {
	if seen[goType] {
		return
	}
	seen[goType] = true
	// The runtime keeps the answer to each of these questions.
	methods := methodsOf(reflect.New(goType).Elem())
	_, _ = methods.(json.Marshaler)
	_, _ = methods.(json.Unmarshaler)
	_, _ = methods.(encoding.TextMarshaler)
	_, _ = methods.(encoding.TextUnmarshaler)
	_, _ = methods.(interface{ IsZero() bool })
	switch goType.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		prepare(goType.Elem(), seen)
	case reflect.Struct:
		for _, field := range layoutOf(goType).fields {
			prepare(goType.FieldByIndex(field.index).Type, seen)
		}
	}
}
