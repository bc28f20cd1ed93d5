package codec

import (
	"encoding"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
)

var pathName = strings.NewReplacer(`\`, `\\`, `.`, `\.`, `[`, `\[`, `*`, `\*`)

// Paths lists the JSON fields that a type can hold, as dotted paths. It is nil for a type that can hold any.
func Paths(valueType reflect.Type) []string {
	return pathsWithin(valueType, nil)
}

func pathsWithin(valueType reflect.Type, outer []reflect.Type) []string {
	if slices.Contains(outer, valueType) {
		return nil
	}
	outer = append(slices.Clip(outer), valueType)
	pointer := reflect.PointerTo(valueType)
	if pointer.Implements(reflect.TypeFor[json.Unmarshaler]()) || pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) {
		return nil
	}
	if kind := valueType.Kind(); kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Array {
		return pathsWithin(valueType.Elem(), outer)
	}
	if valueType.Kind() != reflect.Struct || layoutOf(valueType).extra != nil {
		return nil
	}
	paths := []string{}
	for _, field := range layoutOf(valueType).fields {
		// Without a tag, a field takes its name in any case, so its name in JSON is not known.
		if !field.tagged {
			return nil
		}
		name, inner := pathName.Replace(field.name), pathsWithin(valueType.FieldByIndex(field.index).Type, outer)
		if len(inner) == 0 {
			paths = append(paths, name)
		}
		for _, path := range inner {
			paths = append(paths, name+"."+path)
		}
	}
	return paths
}
