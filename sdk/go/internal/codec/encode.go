package codec

import (
	"encoding"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strconv"
)

// Marshal prints a value as Tree sees it.
func Marshal(value any) (string, error) {
	tree, err := Tree(value)
	if err != nil {
		return "", err
	}
	return Print(tree)
}

// Print writes a tree as JSON, with its keys in order.
func Print(tree any) (string, error) {
	text, err := json.Marshal(tree)
	return string(text), err
}

// Tree turns a value into a tree like those of Parse, which shares nothing with it.
//
// Beyond what encoding/json leaves out, so is a struct's field that would be null, and a zero
// struct under omitempty: an apply would otherwise claim fields that the author never set.
func Tree(value any) (any, error) { return encode(reflect.ValueOf(value), 0) }

const deepest = 1000

var errCycle = errors.New("the value contains itself")

func encode(value reflect.Value, depth int) (any, error) {
	if !value.IsValid() || isNil(value) {
		return nil, nil
	}
	if depth++; depth > deepest {
		return nil, errCycle
	}
	if value.Kind() == reflect.Pointer || value.Kind() == reflect.Interface {
		return encode(value.Elem(), depth)
	}
	switch custom := methodsOf(value).(type) {
	case *json.Number:
		text, err := json.Marshal(*custom)
		return withIntegers(json.Number(text)), err
	case json.Marshaler:
		text, err := custom.MarshalJSON()
		if err != nil {
			return nil, err
		}
		return parse(string(text))
	case encoding.TextMarshaler:
		text, err := custom.MarshalText()
		return string(text), err
	}

	switch kind := value.Kind(); {
	case kind == reflect.String:
		return value.String(), nil
	case kind == reflect.Bool:
		return value.Bool(), nil
	case value.CanInt():
		return value.Int(), nil
	case value.CanUint():
		return withIntegers(json.Number(strconv.FormatUint(value.Uint(), 10))), nil
	case value.CanFloat():
		text, err := json.Marshal(value.Interface())
		return withIntegers(json.Number(text)), err
	case kind == reflect.Struct:
		return encodeStruct(value, depth)
	case kind == reflect.Map:
		return encodeMap(value, depth)
	case isBytes(value.Type()) && !marshalsItself(value.Type().Elem()):
		return base64.StdEncoding.EncodeToString(value.Bytes()), nil
	case kind == reflect.Slice || kind == reflect.Array:
		items := make([]any, value.Len())
		for i := range items {
			var err error
			if items[i], err = encode(value.Index(i), depth); err != nil {
				return nil, inside("["+strconv.Itoa(i)+"]", err)
			}
		}
		return items, nil
	}
	return nil, fmt.Errorf("JSON cannot hold a %s", value.Type())
}

// inside is under, but spares a cycle's error its thousand steps.
func inside(step string, err error) error {
	if err == errCycle {
		return err
	}
	return under(step, err)
}

func encodeMap(value reflect.Value, depth int) (map[string]any, error) {
	members := make(map[string]any, value.Len())
	for entry := value.MapRange(); entry.Next(); {
		key, err := encodeKey(entry.Key(), depth)
		if err != nil {
			return nil, err
		}
		var name string
		switch key := key.(type) {
		case string:
			name = key
		case int64, json.Number:
			name = fmt.Sprint(key)
		default:
			return nil, fmt.Errorf("JSON cannot hold a %s", value.Type())
		}
		if members[name], err = encode(entry.Value(), depth); err != nil {
			return nil, inside("."+name, err)
		}
	}
	return members, nil
}

// encodeKey follows encoding/json: a string is written as it is, and MarshalJSON is only for values.
func encodeKey(key reflect.Value, depth int) (any, error) {
	if key.Kind() == reflect.String {
		return key.String(), nil
	}
	switch custom, hasText := methodsOf(key).(encoding.TextMarshaler); {
	case hasText:
		text, err := custom.MarshalText()
		return string(text), err
	case key.CanInt():
		return key.Int(), nil
	case key.CanUint():
		return strconv.FormatUint(key.Uint(), 10), nil
	}
	return encode(key, depth)
}

func encodeStruct(value reflect.Value, depth int) (members map[string]any, err error) {
	layout := layoutOf(value.Type())
	members = map[string]any{}
	if layout.extra != nil {
		if extra, unreachable := value.FieldByIndexErr(layout.extra); unreachable == nil && extra.Len() > 0 {
			if members, err = encodeMap(extra, depth); err != nil {
				return nil, err
			}
		}
	}
	for i := range layout.fields {
		field := &layout.fields[i]
		member, unreachable := value.FieldByIndexErr(field.index)
		if unreachable != nil || field.omits(member) {
			continue
		}
		tree, err := encode(member, depth)
		if err == nil && tree != nil && field.quoted {
			tree, err = Print(tree)
		}
		if err != nil {
			return nil, inside("."+field.name, err)
		}
		if tree != nil {
			members[field.name] = tree
		}
	}
	return members, nil
}

func (f *field) omits(value reflect.Value) bool {
	if kind := value.Kind(); f.omitEmpty && (kind == reflect.Slice || kind == reflect.Map) {
		return value.Len() == 0
	}
	return (f.omitEmpty || f.omitZero) && value.IsZero() || f.omitZero && saysItIsZero(value)
}

// saysItIsZero asks the IsZero method of a value that is not nil, if it has one.
func saysItIsZero(value reflect.Value) bool {
	if value.Kind() == reflect.Pointer {
		value = value.Elem()
	}
	custom, ok := methodsOf(value).(interface{ IsZero() bool })
	return ok && custom.IsZero()
}

func isNil(value reflect.Value) bool {
	switch value.Kind() {
	case reflect.Pointer, reflect.Interface, reflect.Map, reflect.Slice:
		return value.IsNil()
	}
	return false
}
