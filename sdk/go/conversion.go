package tholepin

import (
	"fmt"
	"path"
	"reflect"

	"tholepin.dev/sdk/internal/codec"
)

// Conversion turns the objects of a CRD that the plugin brings from one version into another. The
// host chains conversions, and every version must lead to every other.
type Conversion[From, To any] struct {
	// From and To are two versions of one kind.
	From Kind[From]
	To   Kind[To]

	// Convert fills in to, which starts with only a copy of the metadata. Of that, it may change the
	// labels and annotations. A round trip must lose nothing, so keep what To cannot hold in an
	// annotation. It can read nothing, and has no clock. An error fails the whole request.
	Convert func(from *From, to *To) error
}

// AnyConversion is a [Conversion] between any types.
type AnyConversion interface {
	manifest() (conversionManifest, error)
	kinds() declaredKinds
	convert(object string) (string, error)
}

// Conversions lists a plugin's conversions.
type Conversions []AnyConversion

type conversionManifest struct {
	Kind string `json:"kind"`
	From string `json:"from"`
	To   string `json:"to"`
}

func (c Conversion[From, To]) manifest() (conversionManifest, error) {
	switch {
	case c.From.Kind == "" || c.To.Kind == "":
		return conversionManifest{}, fmt.Errorf("%T lacks a kind: set From and To", c)
	case c.From.Kind != c.To.Kind:
		return conversionManifest{}, fmt.Errorf("cannot convert %s to %s: set From and To to versions of one kind", c.From.Kind, c.To.Kind)
	case c.Convert == nil:
		return conversionManifest{}, fmt.Errorf("the conversion of %s to %s has no function: set Convert", c.To.Kind, c.To.APIVersion)
	}
	return conversionManifest{c.From.Kind, c.From.APIVersion, c.To.APIVersion}, nil
}

func (c Conversion[From, To]) kinds() declaredKinds { return declaredKinds{c.From, c.To} }

func (c Conversion[From, To]) convert(text string) (string, error) {
	object := *read[Object](text)
	named := referenceTo(object)
	converted, err := c.convertObject(object)
	if err != nil {
		return "", fmt.Errorf("%s %s: %w", named.Kind, path.Join(named.Namespace, named.Name), err)
	}
	return codec.Print(converted)
}

func (c Conversion[From, To]) convertObject(object map[string]any) (map[string]any, error) {
	to, err := Convert[To](Object{"apiVersion": c.To.APIVersion, "kind": c.To.Kind, "metadata": object["metadata"]})
	if err != nil {
		return nil, fmt.Errorf("its metadata does not fit the type %T: %w", to, err)
	}
	before, err := members(&to)
	if err != nil {
		return nil, err
	}
	var from From
	if err := (codec.Decoder{}).Fill(object, &from); err != nil {
		return nil, fmt.Errorf("it does not fit the type %T: %w", from, err)
	}
	if err := c.Convert(&from, &to); err != nil {
		return nil, err
	}
	after, err := members(&to)
	// The host then keeps the labels and annotations, even if To has no fields for them.
	if reflect.DeepEqual(before["metadata"], after["metadata"]) {
		delete(after, "metadata")
	}
	return after, err
}

// convert puts each result in its object's place, so that a long list is never in memory twice.
func (c Conversions) convert(entry int, objects []string) (err error) {
	for i, object := range objects {
		if objects[i], err = c[entry].convert(object); err != nil {
			return err
		}
	}
	return nil
}
