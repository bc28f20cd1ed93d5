package abi

import (
	"encoding/binary"
	"runtime/debug"
	"sync"
	"unsafe"
)

// The host puts its answers in memory that it gets from cabi_realloc, and traps a guest that calls
// out while it is in there. Go's allocator and collector both read the clock, which is such a
// call. So the collector is off whenever the host may allocate, and the WASI adapter answers for
// the monotonic clock from memory.

const wasmPage = 64 << 10

var (
	// The adapter asks for a page of stack and a page of state on the runtime's first system
	// call, before there is a heap.
	early     [3 * wasmPage]byte
	earlyUsed uint32
	// It asks again in each call of a warm module, which is saved without it.
	isAdapterReady bool

	// What the host has allocated and this package has not yet taken, by address.
	lent map[uint32][]byte

	// Where the host leaves a result that is more than one number, and where it finds ours.
	results [6]uint32

	gcPercent int
	// Pausing the collector can yield to another goroutine, which must not pause or resume it too.
	receiving sync.Mutex
)

func init() {
	// The config arrives in allocated memory before any export can run.
	pauseCollector()
	lent, isAdapterReady = map[uint32][]byte{}, true
}

func pauseCollector()  { gcPercent = debug.SetGCPercent(-1) }
func resumeCollector() { debug.SetGCPercent(gcPercent) }

//go:wasmimport wasi_snapshot_preview1 adapter_monotonic_clock_set_paused
func setClockPaused(paused bool)

//go:wasmexport cabi_realloc
func realloc(old, _, align, size uint32) uint32 {
	if size == 0 {
		return align
	}
	if !isAdapterReady {
		base := address(&early[0])
		start := (base + earlyUsed + align - 1) &^ (align - 1)
		earlyUsed = start - base + size
		return address(&early[start-base : earlyUsed][0])
	}
	setClockPaused(true)
	// Go aligns a block whose size is a multiple of eight, and the contract asks for no more.
	block := make([]byte, (size+7)&^7)
	copy(block, lent[old])
	lent[address(&block[0])] = block
	setClockPaused(false)
	return address(&block[0])
}

func address[T any](pointer *T) uint32 { return uint32(uintptr(unsafe.Pointer(pointer))) }

// receive runs an import that allocates its answer, and gives the words that describe it.
func receive(call func(results *[6]uint32)) [6]uint32 {
	receiving.Lock()
	defer receiving.Unlock()
	pauseCollector()
	call(&results)
	answer := results
	resumeCollector()
	return answer
}

func takeBytes(at, length uint32) []byte {
	block := lent[at]
	delete(lent, at)
	return block[:length]
}

func takeString(at, length uint32) string {
	block := takeBytes(at, length)
	return unsafe.String(unsafe.SliceData(block), len(block))
}

func takeStrings(at, count uint32) []string {
	table := takeBytes(at, count*8)
	texts := make([]string, count)
	for i := range texts {
		entry := table[i*8:]
		texts[i] = takeString(binary.LittleEndian.Uint32(entry), binary.LittleEndian.Uint32(entry[4:]))
	}
	return texts
}

// The host defines only the first byte of the word that tells the cases of a variant apart.
func isSecondCase(word uint32) bool { return uint8(word) == 1 }

func receiveString(call func(*[6]uint32)) string {
	answer := receive(call)
	return takeString(answer[0], answer[1])
}

func receiveStrings(call func(*[6]uint32)) []string {
	answer := receive(call)
	return takeStrings(answer[0], answer[1])
}

func receiveOption(call func(*[6]uint32)) (string, bool) {
	answer := receive(call)
	if !isSecondCase(answer[0]) {
		return "", false
	}
	return takeString(answer[1], answer[2]), true
}

// returned keeps the text of an export's result alive until the host has read it.
var returned string

func returnString(failed bool, text string) *[6]uint32 {
	returned = text
	return returnResult(failed, address(unsafe.StringData(returned)), uint32(len(returned)))
}

// returnedList does the same for a list: its texts, and the table of their addresses and lengths.
var returnedList struct {
	texts []string
	table []uint32
}

func returnStrings(texts []string) *[6]uint32 {
	table := make([]uint32, 0, 2*len(texts))
	for _, text := range texts {
		table = append(table, address(unsafe.StringData(text)), uint32(len(text)))
	}
	returnedList.texts, returnedList.table = texts, table
	return returnResult(false, address(unsafe.SliceData(table)), uint32(len(texts)))
}

func returnResult(failed bool, first, second uint32) *[6]uint32 {
	results = [6]uint32{0, first, second}
	if failed {
		results[0] = 1
	}
	return &results
}

// asList passes bytes as a string, since both cross as an address and a length.
func asList(bytes []byte) string { return unsafe.String(unsafe.SliceData(bytes), len(bytes)) }
