package abi

import (
	"errors"
	"strings"
	"time"

	"tholepin.dev/sdk/internal/host"
)

// Handles of the host's resources.
type (
	snapshot uint32
	plan     uint32
)

// validText mends what a Go string may hold and the contract's may not.
func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

func writeLog(level host.Level, message string) { environmentLog(uint32(level), validText(message)) }

func (snapshot) Log(level host.Level, message string) { writeLog(level, message) }

func (snapshot) Now() time.Time { return time.UnixMilli(int64(environmentNow())).UTC() }

func (snapshot) Random(length int) []byte {
	answer := receive(func(r *[6]uint32) { environmentRandom(uint32(length), r) })
	return takeBytes(answer[0], answer[1])
}

func (s snapshot) Controller() int { return int(snapshotController(s)) }

func (s snapshot) Object() string {
	return receiveString(func(r *[6]uint32) { snapshotObject(s, r) })
}

func (s snapshot) State() string {
	return receiveString(func(r *[6]uint32) { snapshotState(s, r) })
}

func (s snapshot) Previous() (string, bool) {
	return receiveOption(func(r *[6]uint32) { snapshotPrevious(s, r) })
}

func (s snapshot) Config() string {
	return receiveString(func(r *[6]uint32) { snapshotConfig(s, r) })
}

func (s snapshot) Children(kind string) []string {
	return receiveStrings(func(r *[6]uint32) { snapshotChildren(s, kind, r) })
}

func (s snapshot) Outdated(wanted, options string) bool { return snapshotOutdated(s, wanted, options) }

func (s snapshot) Get(reference, options string) (string, bool) {
	return receiveOption(func(r *[6]uint32) { snapshotGet(s, reference, options, r) })
}

func (s snapshot) List(kind, options string) []string {
	return receiveStrings(func(r *[6]uint32) { snapshotList(s, kind, options, r) })
}

func (s snapshot) LastFailure() (string, bool) {
	return receiveOption(func(r *[6]uint32) { snapshotLastFailure(s, r) })
}

func (s snapshot) Fetch(endpoint, request string, body []byte) (host.Response, error) {
	answer := receive(func(r *[6]uint32) { snapshotFetch(s, validText(endpoint), request, asList(body), r) })
	if isSecondCase(answer[0]) {
		return host.Response{}, errors.New(takeString(answer[1], answer[2]))
	}
	response := host.Response{Status: int(uint16(answer[1])), Body: takeBytes(answer[4], answer[5])}
	// A list of pairs of strings is laid out as a list of twice as many strings.
	texts := takeStrings(answer[2], answer[3]*2)
	for i := 0; i < len(texts); i += 2 {
		response.Headers = append(response.Headers, [2]string{texts[i], texts[i+1]})
	}
	return response, nil
}

func (s snapshot) FailedWrites() []string {
	return receiveStrings(func(r *[6]uint32) { snapshotFailedWrites(s, r) })
}

func (s snapshot) Token(request string) (string, bool) {
	return receiveOption(func(r *[6]uint32) { snapshotToken(s, request, r) })
}

func (s snapshot) ReviewAccess(request string) string {
	return receiveString(func(r *[6]uint32) { snapshotReviewAccess(s, request, r) })
}

func (s snapshot) PodLog(request string) (string, bool) {
	return receiveOption(func(r *[6]uint32) { snapshotPodLog(s, request, r) })
}

func (p plan) Create(object, options string) string {
	return receiveString(func(r *[6]uint32) { planCreate(p, object, options, r) })
}

func (p plan) Child(object, options string)           { planChild(p, object, options) }
func (p plan) Keep(reference string)                  { planKeep(p, reference) }
func (p plan) Prune(kind, options string)             { planPrune(p, kind, options) }
func (p plan) Orphan(reference string)                { planOrphan(p, reference) }
func (p plan) Apply(object, options string)           { planApply(p, object, options) }
func (p plan) Unapply(reference, options string)      { planUnapply(p, reference, options) }
func (p plan) Patch(reference, patch, options string) { planPatch(p, reference, patch, options) }
func (p plan) Delete(reference, options string)       { planDelete(p, reference, options) }
func (p plan) Status(value string)                    { planStatus(p, value) }
func (p plan) Condition(condition string)             { planCondition(p, condition) }
func (p plan) RemoveCondition(conditionType string)   { planRemoveCondition(p, validText(conditionType)) }
func (p plan) Event(event string)                     { planEvent(p, event) }
func (p plan) RequeueAfter(milliseconds uint64)       { planRequeueAfter(p, milliseconds) }
func (p plan) Retry(reason string)                    { planRetry(p, validText(reason)) }
func (p plan) Release()                               { planRelease(p) }
func (p plan) Evict(reference, options string)        { planEvict(p, reference, options) }

func (p plan) Count(name, labels string, value float64) {
	planCount(p, validText(name), labels, value)
}

func (p plan) SetGauge(name, labels string, value float64) {
	planSetGauge(p, validText(name), labels, value)
}

func (p plan) Observe(name, labels string, value float64) {
	planObserve(p, validText(name), labels, value)
}
