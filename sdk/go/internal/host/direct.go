package host

import "reflect"

// Direct is what a controller in direct mode can use beside its snapshot.
type Direct interface {
	Request(request string, body []byte) (status int, reply string)
	DescribeKind(kind string) (string, bool)
	RecordEvent(regarding, event string)
	NoteIndex(reference, index, values string)
}

// DirectOf gives the direct mode of a call. It is set in a module that links package routing.
var DirectOf func(Snapshot) Direct

// Freezing runs before a module is saved warm. It gets the pointer, slice and map types of the whole program.
var Freezing = func([]reflect.Type) {}

// Thawed runs at the start of each call of a warm module, once the random numbers are fresh.
var Thawed = func() {}
