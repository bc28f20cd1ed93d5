package metav1

import (
	"encoding/json"
	"time"
)

// Time is a moment, which Kubernetes keeps to the second. The zero one is unset.
type Time struct{ time.Time }

// MicroTime is a moment, which Kubernetes keeps to the microsecond. The zero one is unset.
type MicroTime struct{ time.Time }

// MarshalJSON writes RFC 3339, in UTC.
func (t Time) MarshalJSON() ([]byte, error) { return quote(t.Time, time.RFC3339) }

// MarshalJSON writes RFC 3339 with six decimals, in UTC.
func (t MicroTime) MarshalJSON() ([]byte, error) {
	return quote(t.Time, "2006-01-02T15:04:05.000000Z07:00")
}

func quote(moment time.Time, layout string) ([]byte, error) {
	if moment.IsZero() {
		return []byte("null"), nil
	}
	return json.Marshal(moment.UTC().Format(layout))
}
