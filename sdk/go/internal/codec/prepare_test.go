package codec

import (
	"reflect"
	"testing"
)

type untouchable struct{ Field string }

func (untouchable) MarshalJSON() ([]byte, error) { panic("it was written") }
func (*untouchable) UnmarshalJSON([]byte) error  { panic("it was read") }

func TestPrepareStudiesTaggedStructsAndWhatTheyHold(t *testing.T) {
	type untagged struct{ Field string }
	type tagged struct {
		Self  *tagged                  `json:"self"`
		Items map[string][]untouchable `json:"items"`
	}

	Prepare([]reflect.Type{reflect.TypeFor[*tagged](), reflect.TypeFor[*untagged](), reflect.TypeFor[[]int]()})

	for goType, expected := range map[reflect.Type]bool{
		reflect.TypeFor[tagged](): true, reflect.TypeFor[untouchable](): true, reflect.TypeFor[untagged](): false,
	} {
		if _, isKnown := layouts.Load(goType); isKnown != expected {
			t.Errorf("%v has a layout: %v", goType, isKnown)
		}
	}
}
