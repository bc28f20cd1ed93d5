package tholepin

import (
	"errors"
	"fmt"
	"time"

	"tholepin.dev/sdk/internal/host"
)

// Failure is an error that tells the host how to go on. It is found through any wrapping.
type Failure struct {
	Err error
	// Reason is one word in CamelCase, for the Warning event and the failure condition.
	Reason string
	// Permanent makes the host wait for a change in what the call read.
	Permanent bool
	// RetryAfter, if set, takes the place of backoff.
	RetryAfter time.Duration
}

// Permanent is a failure that only a change in what the call read can mend. It formats as
// fmt.Errorf does.
func Permanent(format string, arguments ...any) *Failure {
	return &Failure{Err: fmt.Errorf(format, arguments...), Permanent: true}
}

// Transient is a failure that is retried, as any ordinary error is. It formats as fmt.Errorf does.
func Transient(format string, arguments ...any) *Failure {
	return &Failure{Err: fmt.Errorf(format, arguments...)}
}

// WithReason gives a copy with this Reason.
func (f *Failure) WithReason(reason string) *Failure {
	changed := *f
	changed.Reason = reason
	return &changed
}

// WithRetryAfter gives a copy with this RetryAfter.
func (f *Failure) WithRetryAfter(delay time.Duration) *Failure {
	changed := *f
	changed.RetryAfter = delay
	return &changed
}

func (f *Failure) Error() string {
	if f.Err == nil {
		return f.Reason
	}
	return f.Err.Error()
}

func (f *Failure) Unwrap() error { return f.Err }

func failureOf(err error) *host.Failure {
	if err == nil {
		return nil
	}
	var chosen options
	if failure, ok := errors.AsType[*Failure](err); ok {
		if failure.Reason != "" {
			chosen.set("reason", failure.Reason)
		}
		if failure.Permanent {
			chosen.set("permanent", true)
		} else if failure.RetryAfter > 0 {
			chosen.set("retryAfterMs", milliseconds(failure.RetryAfter))
		}
	}
	return &host.Failure{Err: err, Options: chosen.text()}
}

// milliseconds rounds up, so that a short wait never becomes none.
func milliseconds(duration time.Duration) uint64 {
	return (uint64(max(duration, 0)) + uint64(time.Millisecond) - 1) / uint64(time.Millisecond)
}

// ended is the panic by which a wrong read or action ends the call.
type ended struct{ *Failure }

func catchEnd(call func() error) (err error) {
	defer func() {
		switch value := recover().(type) {
		case nil:
		case ended:
			err = value.Failure
		default:
			// The frames of the first panic are still on the stack, so its place is not lost.
			panic(value)
		}
	}()
	return call()
}
