package tholepin

import (
	"fmt"
	"path"
	"reflect"

	"tholepin.dev/sdk/internal/codec"
	"tholepin.dev/sdk/internal/crash"
)

// This file turns the author's values into the contract's JSON and back. One that does not fit
// ends the call with a permanent failure that names the field.

func read[T any](text string) *T {
	tree, err := codec.Parse(text)
	if err != nil {
		panic(ended{Transient("the host's answer is %w", err)})
	}
	return readTree[T](tree)
}

func readTree[T any](tree any) *T {
	object := new(T)
	if err := (codec.Decoder{}).Fill(tree, object); err != nil {
		members, _ := tree.(map[string]any)
		found := referenceTo(members)
		panic(ended{Permanent("%s %s does not fit the type %T: %w",
			found.Kind, path.Join(found.Namespace, found.Name), *object, err).WithReason("InvalidObject")})
	}
	return object
}

func readOption[T any](text string, exists bool) *T {
	if !exists {
		return nil
	}
	return read[T](text)
}

func readAll[T any](texts []string) []*T {
	objects := make([]*T, len(texts))
	for i, text := range texts {
		objects[i] = read[T](text)
	}
	return objects
}

func invalidPlan(format string, arguments ...any) ended {
	return ended{Permanent(format, arguments...).WithReason("InvalidPlan")}
}

func write(value any) string {
	text, err := codec.Marshal(value)
	if err != nil {
		panic(invalidPlan("cannot write a %T as JSON: %w", value, err))
	}
	return text
}

// members gives a webhook's object as a tree that shares nothing with it.
func members[T any](object *T) (map[string]any, error) {
	tree, err := codec.Tree(object)
	if err != nil {
		return nil, fmt.Errorf("cannot write a %T as JSON: %w", *object, err)
	}
	found, ok := tree.(map[string]any)
	if !ok {
		return nil, fmt.Errorf("expected an object, but the %T is nil or is not a struct or a map", *object)
	}
	return found, nil
}

// declaredKinds are a controller's kinds. They say which kind a struct is, so that its author
// need not, and so that it follows an API group that comes from the config.
type declaredKinds Kinds

// object gives a value as a tree with apiVersion and kind.
func (d declaredKinds) object(value any) Object {
	tree, err := codec.Tree(value)
	if err != nil {
		panic(invalidPlan("cannot write a %T as JSON: %w", value, err))
	}
	members, ok := tree.(map[string]any)
	if !ok {
		panic(invalidPlan("expected an object, but the %T is nil or is not a struct or a map", value))
	}
	if named := referenceTo(members); named.APIVersion == "" || named.Kind == "" {
		kind := d.kindOf(reflect.TypeOf(value))
		members["apiVersion"], members["kind"] = kind.APIVersion, kind.Kind
	}
	return members
}

func (d declaredKinds) kindOf(goType reflect.Type) kindName {
	for goType.Kind() == reflect.Pointer {
		goType = goType.Elem()
	}
	if goType.Kind() == reflect.Map {
		panic(invalidPlan("an object given as a map needs apiVersion and kind"))
	}
	var found kindName
	for _, kind := range d {
		entry := kind.entry()
		if entry.goType != goType {
			continue
		}
		named := kindName{entry.APIVersion, entry.Kind}
		if found.Kind != "" && found != named {
			panic(invalidPlan("%s is the type of several kinds: set the object's apiVersion and kind", goType))
		}
		found = named
	}
	if found.Kind == "" {
		panic(invalidPlan("mistake%s: the controller declares no kind of the type %s: add it to Owns or Writes, "+
			"or set the object's apiVersion and kind if a pattern covers it", crash.At(), goType))
	}
	return found
}

func (d declaredKinds) objectText(value any) string { return printTree(d.object(value)) }

// reference takes a Ref or an object.
func (d declaredKinds) reference(target any) Ref {
	if reference, ok := target.(*Ref); ok && reference != nil {
		return *reference
	}
	if reference, ok := target.(Ref); ok {
		return reference
	}
	return referenceTo(d.object(target))
}

func referenceTo(object Object) Ref {
	return Ref{object.Text("apiVersion"), object.Text("kind"), object.Namespace(), object.Name()}
}

func printTree(tree map[string]any) string {
	text, err := codec.Print(tree)
	if err != nil {
		panic(invalidPlan("cannot write an object as JSON: %w", err))
	}
	return text
}
