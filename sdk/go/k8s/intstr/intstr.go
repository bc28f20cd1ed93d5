// Package intstr has the type of fields that take a number or a name, such as a port.
package intstr

import (
	"encoding/json"
	"errors"
	"strconv"
)

// IntOrString is StrVal, or IntVal if that is empty.
type IntOrString struct {
	IntVal int64
	StrVal string
}

// FromInt32 holds a number.
func FromInt32(value int32) IntOrString { return IntOrString{IntVal: int64(value)} }

// FromString holds a name or a percentage.
func FromString(value string) IntOrString { return IntOrString{StrVal: value} }

func (v IntOrString) String() string {
	if v.StrVal != "" {
		return v.StrVal
	}
	return strconv.FormatInt(v.IntVal, 10)
}

// MarshalJSON writes a string or an integer.
func (v IntOrString) MarshalJSON() ([]byte, error) {
	if v.StrVal != "" {
		return json.Marshal(v.StrVal)
	}
	return json.Marshal(v.IntVal)
}

// UnmarshalJSON reads a string or an integer.
func (v *IntOrString) UnmarshalJSON(text []byte) error {
	*v = IntOrString{}
	if json.Unmarshal(text, &v.IntVal) != nil && json.Unmarshal(text, &v.StrVal) != nil {
		return errors.New("expected an integer or a string")
	}
	return nil
}
