package controllerruntime

import (
	"runtime"
	"strings"
)

const noBackground = "Nothing runs between a plugin's calls: do that work in Reconcile, and repeat it with RequeueAfter"

// goroutines is how many there were at some moment.
type goroutines int

func countGoroutines() goroutines { return goroutines(runtime.NumGoroutine()) }

// outlived names the function that started a goroutine since then which is still there, or is empty.
func (before goroutines) outlived() string {
	// One that has reported its result may have yet to return.
	for range 16 {
		if countGoroutines() <= before {
			return ""
		}
		runtime.Gosched()
	}
	stacks := make([]byte, 1<<20)
	stacks = stacks[:runtime.Stack(stacks, true)]
	const marker = "\ncreated by "
	last := strings.LastIndex(string(stacks), marker)
	if last < 0 {
		return "an unknown place"
	}
	function, _, _ := strings.Cut(string(stacks[last+len(marker):]), " ")
	return function
}
