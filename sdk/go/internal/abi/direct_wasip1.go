package abi

import "tholepin.dev/sdk/internal/host"

// The linker drops all of this from a module that does not use direct mode.

//go:wasmimport tholepin:controller/direct@1.1.0 request
func directRequest(self snapshot, request, body string, results *[6]uint32)

//go:wasmimport tholepin:controller/direct@1.1.0 describe-kind
func directDescribeKind(self snapshot, kind string, results *[6]uint32)

//go:wasmimport tholepin:controller/direct@1.1.0 record-event
func directRecordEvent(self snapshot, regarding, event string)

//go:wasmimport tholepin:controller/direct@1.1.0 note-index
func directNoteIndex(self snapshot, reference, index, values string)

type direct snapshot

// DirectOf gives the direct mode of the call that has this snapshot.
func DirectOf(seen host.Snapshot) host.Direct { return direct(seen.(snapshot)) }

func (d direct) Request(request string, body []byte) (int, string) {
	text := validText(asList(body))
	answer := receive(func(r *[6]uint32) { directRequest(snapshot(d), request, text, r) })
	return int(uint16(answer[0])), takeString(answer[1], answer[2])
}

func (d direct) DescribeKind(kind string) (string, bool) {
	return receiveOption(func(r *[6]uint32) { directDescribeKind(snapshot(d), kind, r) })
}

func (d direct) RecordEvent(regarding, event string) {
	directRecordEvent(snapshot(d), regarding, event)
}

func (d direct) NoteIndex(reference, index, values string) {
	directNoteIndex(snapshot(d), reference, validText(index), values)
}

// Route is the body of the export route.
func Route(changesAt, changesLength, handle uint32) *[6]uint32 {
	defer reportPanic()
	resumeCollector()
	answer, failure := host.Registered.Route(takeString(changesAt, changesLength), snapshot(handle))
	snapshotDrop(snapshot(handle))
	if failure != nil {
		return returnFailure(failure)
	}
	return returnString(false, answer)
}
