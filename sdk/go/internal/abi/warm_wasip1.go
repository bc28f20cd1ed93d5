//go:build tholepin_warm

package abi

import (
	"reflect"
	"runtime"
	"runtime/debug"
	"unsafe"

	"tholepin.dev/sdk/internal/host"
)

// `tholepin build` runs the module's start-up, calls freeze and saves the memory. In the saved module, thaw
// takes the place of the start-up.
//
// Go has no way to seed its runtime again, so this file names the runtime's own variables, which needs the
// linker flag -checklinkname=0. The build checks through sample that the seed has its effect.

//go:linkname globalRand runtime.globalRand
var globalRand struct {
	lock   uintptr
	_      [32]byte
	buffer [32]uint64
	seed   [4]uint64
}

//go:linkname m0 runtime.m0
var m0 byte

//go:linkname mrandinit runtime.mrandinit
func mrandinit(thread *byte)

//go:linkname runtimeRand runtime.rand
func runtimeRand() uint64

//go:linkname typelinks reflect.typelinks
func typelinks() (sections []unsafe.Pointer, offsets [][]int32)

//go:linkname toType reflect.toType
func toType(described unsafe.Pointer) reflect.Type

func programTypes() (types []reflect.Type) {
	sections, offsets := typelinks()
	for i, section := range sections {
		for _, offset := range offsets[i] {
			types = append(types, toType(unsafe.Add(section, offset)))
		}
	}
	return types
}

// growStack leaves a stack that few calls outgrow. Moving one is slow in WebAssembly.
//
//go:noinline
func growStack(at int) byte {
	var frame [48 << 10]byte
	frame[at] = 1
	return frame[at/2]
}

//go:wasmimport wasi_snapshot_preview1 random_get
func randomGet(buffer *uint64, length uint32) uint32

//go:wasmexport tholepin_freeze
func freeze() {
	host.Freezing(programTypes())
	// Otherwise every call would collect the start-up's garbage, and run the goroutines that follow that.
	debug.FreeOSMemory()
	runtime.Gosched()
	growStack(0)
	isAdapterReady = false
}

//go:wasmexport tholepin_thaw
func thaw() {
	const length = unsafe.Sizeof(globalRand.buffer) + unsafe.Sizeof(globalRand.seed)
	if randomGet(&globalRand.buffer[0], uint32(length)) != 0 {
		environmentCrash("the host gave no random bytes")
	}
	isAdapterReady = true
	mrandinit(&m0)
	host.Thawed()
}

//go:wasmexport tholepin_sample
func sample() uint64 { return runtimeRand() }
