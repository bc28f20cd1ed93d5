package codec

import (
	"encoding"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Parse reads JSON into a tree of map[string]any, []any, string, bool, nil, int64 and, for any
// other number, json.Number, which keeps its digits.
func Parse(text string) (any, error) { return parse(strings.TrimPrefix(text, "\uFEFF")) }

// parse is Parse for a part of a document, which cannot start with a byte order mark.
func parse(text string) (any, error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var tree any
	if err := decoder.Decode(&tree); err != nil {
		return nil, fmt.Errorf("not JSON: %w", err)
	}
	if _, err := decoder.Token(); err != io.EOF {
		return nil, errors.New("not JSON: more follows the first value")
	}
	return withIntegers(tree), nil
}

func withIntegers(tree any) any {
	switch tree := tree.(type) {
	case json.Number:
		if integer, err := tree.Int64(); err == nil {
			return integer
		}
	case []any:
		for i, item := range tree {
			tree[i] = withIntegers(item)
		}
	case map[string]any:
		for key, item := range tree {
			if _, isText := item.(string); !isText {
				tree[key] = withIntegers(item)
			}
		}
	}
	return tree
}

// FieldError says which part of a value does not fit, and why.
type FieldError struct {
	path string
	err  error
}

func (e *FieldError) Error() string { return strings.TrimPrefix(e.path, ".") + ": " + e.err.Error() }
func (e *FieldError) Unwrap() error { return e.err }

func under(step string, err error) error {
	if inner, ok := err.(*FieldError); ok {
		return &FieldError{step + inner.path, inner.err}
	}
	return &FieldError{step, err}
}

// Decoder fills Go values from trees. Fields that the tree leaves out keep their values.
type Decoder struct {
	// Strict refuses an unknown field where the struct has no Extra to keep it.
	Strict bool
}

// Unmarshal parses text into what target points to.
func (d Decoder) Unmarshal(text string, target any) error {
	tree, err := Parse(text)
	if err != nil {
		return err
	}
	return d.Fill(tree, target)
}

// Fill stores a tree from Parse in what target points to, which may then share parts of it.
func (d Decoder) Fill(tree, target any) error {
	pointer := reflect.ValueOf(target)
	if pointer.Kind() != reflect.Pointer || pointer.IsNil() {
		return fmt.Errorf("cannot decode into %T: pass a pointer to a value", target)
	}
	return d.fill(tree, pointer.Elem())
}

func (d Decoder) fill(tree any, target reflect.Value) error {
	if tree == nil {
		// An embedded struct of an unexported type cannot be set as a whole.
		if target.CanSet() {
			target.SetZero()
		}
		return nil
	}
	switch custom := methodsOf(target).(type) {
	case *json.Number:
		if text, ok := tree.(string); ok && isNumber(text) {
			tree = json.Number(text)
		}
		return fillNumber(tree, target)
	case json.Unmarshaler:
		text, err := json.Marshal(tree)
		if err != nil {
			return err
		}
		return custom.UnmarshalJSON(text)
	case encoding.TextUnmarshaler:
		if text, ok := tree.(string); ok {
			return custom.UnmarshalText([]byte(text))
		}
		return mismatch("a string", tree)
	}

	switch target.Kind() {
	case reflect.Pointer:
		if err := allocate(target); err != nil {
			return err
		}
		return d.fill(tree, target.Elem())
	case reflect.Interface:
		if target.NumMethod() > 0 {
			return fmt.Errorf("cannot decode into the interface %s", target.Type())
		}
		target.Set(reflect.ValueOf(tree))
		return nil
	case reflect.Struct, reflect.Map:
		members, ok := tree.(map[string]any)
		if !ok {
			return mismatch("an object", tree)
		}
		if target.Kind() == reflect.Map {
			return d.fillMap(members, target)
		}
		return d.fillStruct(members, target)
	case reflect.Slice, reflect.Array:
		return d.fillList(tree, target)
	case reflect.String:
		text, ok := tree.(string)
		if !ok {
			return mismatch("a string", tree)
		}
		target.SetString(text)
		return nil
	case reflect.Bool:
		truth, ok := tree.(bool)
		if !ok {
			return mismatch("true or false", tree)
		}
		target.SetBool(truth)
		return nil
	}
	return fillNumber(tree, target)
}

// eachMember fills from every member, and gives the error of the first by name. Maps have no order,
// and the outcome for one object must be the same on every call. So where two names can mean the
// same field or key, the caller pays for sorting them.
func eachMember(members map[string]any, sorted bool, fill func(name string, member any) error) error {
	var firstName string
	var firstErr error
	visit := func(name string, member any) {
		if err := fill(name, member); err != nil && (firstErr == nil || name < firstName) {
			firstName, firstErr = name, err
		}
	}
	if sorted {
		for _, name := range slices.Sorted(maps.Keys(members)) {
			visit(name, members[name])
		}
	} else {
		for name, member := range members {
			visit(name, member)
		}
	}
	if firstErr != nil {
		return under("."+firstName, firstErr)
	}
	return nil
}

func (d Decoder) fillStruct(members map[string]any, target reflect.Value) error {
	layout := layoutOf(target.Type())
	ignoresCase := layout.extra == nil
	return eachMember(members, ignoresCase, func(name string, member any) error {
		return d.fillMember(layout, name, member, target)
	})
}

func (d Decoder) fillMember(layout *layout, name string, member any, target reflect.Value) (err error) {
	known := layout.named(name)
	if known == nil && layout.extra == nil {
		// As encoding/json does, so that a field without a tag finds its lower-case name.
		for i := range layout.fields {
			if strings.EqualFold(layout.fields[i].name, name) {
				known = &layout.fields[i]
				break
			}
		}
	}
	switch {
	case known != nil:
		if text, ok := member.(string); ok && known.quoted {
			if member, err = parse(text); err != nil {
				return err
			}
		}
		value, err := reach(target, known.index)
		if err != nil {
			return err
		}
		if err := d.fill(member, value); err != nil {
			return err
		}
		if layout.extra != nil && member != nil && known.omits(value) {
			// The field cannot tell this zero from unset, and would not write it back.
			return keepExtra(target, layout, name, member)
		}
	case layout.extra != nil:
		return keepExtra(target, layout, name, member)
	case d.Strict && len(layout.fields) == 0:
		return errors.New("unknown field; none is expected")
	case d.Strict:
		names := make([]string, len(layout.fields))
		for i, expected := range layout.fields {
			names[i] = expected.name
		}
		return fmt.Errorf("unknown field; expected one of %s", strings.Join(names, ", "))
	}
	return nil
}

func keepExtra(target reflect.Value, layout *layout, name string, member any) error {
	field, err := reach(target, layout.extra)
	if err != nil {
		return err
	}
	extra := field.Addr().Interface().(*Extra)
	if *extra == nil {
		*extra = Extra{}
	}
	(*extra)[name] = member
	return nil
}

// reach finds a field, and makes the embedded structs on the way to it.
func reach(value reflect.Value, index []int) (reflect.Value, error) {
	for _, i := range index {
		if value.Kind() == reflect.Pointer {
			if err := allocate(value); err != nil {
				return value, err
			}
			value = value.Elem()
		}
		value = value.Field(i)
	}
	return value, nil
}

func allocate(pointer reflect.Value) error {
	if !pointer.IsNil() {
		return nil
	}
	if !pointer.CanSet() {
		return fmt.Errorf("cannot set the embedded %s: export its type, or embed it by value", pointer.Type())
	}
	pointer.Set(reflect.New(pointer.Type().Elem()))
	return nil
}

func (d Decoder) fillMap(members map[string]any, target reflect.Value) error {
	mapType := target.Type()
	if target.IsNil() {
		target.Set(reflect.MakeMapWithSize(mapType, len(members)))
	}
	parsesKeys := mapType.Key() != reflect.TypeFor[string]()
	return eachMember(members, parsesKeys, func(name string, member any) error {
		key, value := reflect.New(mapType.Key()).Elem(), reflect.New(mapType.Elem()).Elem()
		err := d.fillKey(name, key)
		if err == nil {
			err = d.fill(member, value)
		}
		target.SetMapIndex(key, value)
		return err
	})
}

// fillKey passes over UnmarshalJSON unless the key also has a text form, as encoding/json does.
func (d Decoder) fillKey(name string, key reflect.Value) error {
	switch _, hasText := methodsOf(key).(encoding.TextUnmarshaler); {
	case !hasText && key.Kind() == reflect.String:
		key.SetString(name)
		return nil
	case !hasText && (key.CanInt() || key.CanUint()):
		return fillNumber(json.Number(name), key)
	}
	return d.fill(name, key)
}

func (d Decoder) fillList(tree any, target reflect.Value) error {
	if text, ok := tree.(string); ok && isBytes(target.Type()) {
		bytes, err := base64.StdEncoding.DecodeString(text)
		target.SetBytes(bytes)
		return err
	}
	items, ok := tree.([]any)
	if !ok {
		return mismatch("a list", tree)
	}
	if target.Kind() == reflect.Slice {
		target.Set(reflect.MakeSlice(target.Type(), len(items), len(items)))
	} else if target.Len() != len(items) {
		return fmt.Errorf("expected %d items, found %d", target.Len(), len(items))
	}
	for i, item := range items {
		if err := d.fill(item, target.Index(i)); err != nil {
			return under("["+strconv.Itoa(i)+"]", err)
		}
	}
	return nil
}

func fillNumber(tree any, target reflect.Value) error {
	var digits string
	switch number := tree.(type) {
	case int64:
		digits = strconv.FormatInt(number, 10)
	case json.Number:
		digits = string(number)
	default:
		if target.CanInt() || target.CanUint() {
			return mismatch("an integer", tree)
		}
		return mismatch("a number", tree)
	}
	var err error
	switch {
	case target.Kind() == reflect.String:
		target.SetString(digits)
	case target.CanInt():
		var value int64
		value, err = strconv.ParseInt(digits, 10, target.Type().Bits())
		target.SetInt(value)
	case target.CanUint():
		var value uint64
		value, err = strconv.ParseUint(digits, 10, target.Type().Bits())
		target.SetUint(value)
	case target.CanFloat():
		var value float64
		value, err = strconv.ParseFloat(digits, target.Type().Bits())
		target.SetFloat(value)
	default:
		return fmt.Errorf("cannot decode into %s", target.Type())
	}
	if err != nil {
		return fmt.Errorf("%s does not fit %s", digits, target.Kind())
	}
	return nil
}

// mismatch names the type that was found and never the value, which may be a secret.
func mismatch(expected string, tree any) error {
	found := "a number"
	switch tree.(type) {
	case string:
		found = "a string"
	case bool:
		found = "a boolean"
	case []any:
		found = "a list"
	case map[string]any:
		found = "an object"
	}
	return fmt.Errorf("expected %s, found %s", expected, found)
}

func isBytes(listType reflect.Type) bool {
	return listType.Kind() == reflect.Slice && listType.Elem().Kind() == reflect.Uint8
}

func isNumber(text string) bool {
	_, err := json.Marshal(json.Number(text))
	return text != "" && err == nil
}
