// Package resource has the type of amounts such as 250m of CPU or 1Gi of memory.
package resource

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Quantity is an amount as Kubernetes writes it. It is sent as it is spelt.
type Quantity string

// UnmarshalJSON reads a string or a number.
func (q *Quantity) UnmarshalJSON(text []byte) error {
	if json.Unmarshal(text, (*string)(q)) != nil && json.Unmarshal(text, (*json.Number)(q)) != nil {
		return errors.New("expected a quantity, such as 250m or 1Gi")
	}
	return nil
}

// Float64 gives the amount in whole units, such as cores or bytes, to 15 digits.
func (q Quantity) Float64() (float64, error) {
	digits, scale := string(q), 1.0
	for i, suffix := range []string{"Ki", "Mi", "Gi", "Ti", "Pi", "Ei"} {
		if number, ok := strings.CutSuffix(string(q), suffix); ok {
			digits, scale = number, float64(uint64(1)<<(10*(i+1)))
		}
	}
	for i, suffix := range []string{"n", "u", "m", "", "k", "M", "G", "T", "P", "E"} {
		if number, ok := strings.CutSuffix(string(q), suffix); ok && suffix != "" {
			digits = number + "e" + strconv.Itoa(3*i-9)
		}
	}
	amount, err := strconv.ParseFloat(digits, 64)
	if err != nil || strings.Trim(digits, "0123456789+-.eE") != "" {
		return 0, fmt.Errorf("%q is not a quantity, such as 250m or 1Gi", string(q))
	}
	return amount * scale, nil
}
