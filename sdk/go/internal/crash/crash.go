// Package crash words a panic or a mistake so that it names the plugin author's file and line.
package crash

import (
	"fmt"
	"path"
	"runtime"
	"runtime/debug"
	"strings"
)

// Describe gives the panic's value and the innermost place in the author's module that led to it,
// then that place's callers there. It must run in a deferred call, while the panicking frames exist.
func Describe(value any) string {
	places := authorsPlaces()
	if len(places) == 0 {
		return fmt.Sprintf("panic: %v", value)
	}
	return fmt.Sprintf("panic at %s: %v", places[0], value) + callers(places[1:])
}

// At gives " at " and the innermost place in the author's module that led to this call, or nothing.
func At() string {
	if places := authorsPlaces(); len(places) > 0 {
		return " at " + places[0]
	}
	return ""
}

func authorsPlaces() []string {
	module := "main"
	if build, ok := debug.ReadBuildInfo(); ok {
		module = build.Main.Path
	}
	counters := make([]uintptr, 128)
	frames := runtime.CallersFrames(counters[:runtime.Callers(2, counters)])

	const mostPlaces = 5
	var places []string
	for more := true; more && len(places) < mostPlaces; {
		var frame runtime.Frame
		frame, more = frames.Next()
		if file, ok := authorsFile(frame, module); ok {
			places = append(places, fmt.Sprintf("%s:%d", file, frame.Line))
		}
	}
	return places
}

func callers(places []string) string {
	if len(places) == 0 {
		return ""
	}
	return " (called from " + strings.Join(places, ", ") + ")"
}

// authorsFile gives the frame's file as a path within the module, if it is in there.
func authorsFile(frame runtime.Frame, module string) (string, bool) {
	// Built with -trimpath, a file's name starts with its module's path.
	if file, ok := strings.CutPrefix(frame.File, module+"/"); ok {
		return file, true
	}
	for _, prefix := range []string{"main.", module + ".", module + "/"} {
		if strings.HasPrefix(frame.Function, prefix) {
			return path.Base(frame.File), true
		}
	}
	return "", false
}
