package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
)

// This file rewrites the sections of a module from Go's linker, which it trusts to be well-formed.

const (
	customSection    = 0
	memorySection    = 5
	globalSection    = 6
	exportSection    = 7
	dataSection      = 11
	dataCountSection = 12

	globalExport = 3
	i32Const     = 0x41
	end          = 0x0b

	header = "\x00asm\x01\x00\x00\x00"
	page   = 64 << 10
	// A run of zeros this long is left out of the data.
	gap = 4 << 10
)

type section struct {
	id   byte
	body []byte
}

type module []section

// state is an instance's memory and the values of its globals.
type state struct {
	memory  []byte
	globals []uint64
}

type export struct {
	name  string
	sort  byte
	index uint64
}

// reader takes values off the front of a section.
type reader []byte

func (r *reader) number() uint64 {
	value, length := binary.Uvarint(*r)
	*r = (*r)[length:]
	return value
}

func (r *reader) take(length uint64) []byte {
	taken := (*r)[:length]
	*r = (*r)[length:]
	return taken
}

func appendSized(to, content []byte) []byte {
	return append(binary.AppendUvarint(to, uint64(len(content))), content...)
}

func appendSigned(to []byte, value int64) []byte {
	for ; value < -0x40 || value >= 0x40; value >>= 7 {
		to = append(to, byte(value)|0x80)
	}
	return append(to, byte(value)&0x7f)
}

func parse(text []byte) (m module) {
	for rest := reader(text[len(header):]); len(rest) > 0; {
		id := rest.take(1)[0]
		m = append(m, section{id, rest.take(rest.number())})
	}
	return m
}

func (m module) bytes() []byte {
	text := []byte(header)
	for _, section := range m {
		text = appendSized(append(text, section.id), section.body)
	}
	return text
}

func (m module) body(id byte) reader {
	return m[slices.IndexFunc(m, func(it section) bool { return it.id == id })].body
}

// with gives a copy in which one section has another body.
func (m module) with(id byte, body []byte) module {
	changed := slices.Clone(m)
	changed[slices.IndexFunc(m, func(it section) bool { return it.id == id })].body = body
	return changed
}

func (m module) exports() []export {
	body := m.body(exportSection)
	all := make([]export, body.number())
	for i := range all {
		all[i] = export{string(body.take(body.number())), body.take(1)[0], body.number()}
	}
	return all
}

func (m module) withExports(all []export) module {
	body := binary.AppendUvarint(nil, uint64(len(all)))
	for _, export := range all {
		body = binary.AppendUvarint(append(appendSized(body, []byte(export.name)), export.sort), export.index)
	}
	return m.with(exportSection, body)
}

func (m module) countGlobals() int {
	body := m.body(globalSection)
	return int(body.number())
}

func globalName(index int) string { return fmt.Sprint("global ", index) }

// exposed gives the module with each global exported, so that it can be read.
func (m module) exposed() module {
	all := m.exports()
	for index := range m.countGlobals() {
		all = append(all, export{globalName(index), globalExport, uint64(index)})
	}
	return m.withExports(all)
}

// released gives the module without what only this command uses. With a state, it starts in that.
func (m module) released(saved *state) module {
	m = slices.DeleteFunc(slices.Clone(m), func(it section) bool {
		return it.id == dataCountSection || (it.id == customSection && bytes.HasPrefix(it.body, []byte("\x04name")))
	})
	var exports []export
	for _, export := range m.exports() {
		switch {
		case saved != nil && export.name == thaw:
			export.name = initialize
		case saved != nil && export.name == initialize, strings.HasPrefix(export.name, "tholepin_"):
			continue
		}
		exports = append(exports, export)
	}
	if m = m.withExports(exports); saved == nil {
		return m
	}
	// One memory, with a minimum and no maximum.
	memory := binary.AppendUvarint([]byte{1, 0}, uint64(len(saved.memory)/page))
	return m.with(memorySection, memory).with(globalSection, m.globalsAt(saved.globals)).with(dataSection, segments(saved.memory))
}

// globalsAt gives the global section with these initial values. Go's globals are integers.
func (m module) globalsAt(values []uint64) []byte {
	old := m.body(globalSection)
	body := binary.AppendUvarint(nil, old.number())
	for _, value := range values {
		// Its type, whether it is mutable, and the instruction of its constant.
		head := old.take(3)
		old.number()
		old.take(1)
		signed := int64(value)
		if head[2] == i32Const {
			signed = int64(int32(value))
		}
		body = append(appendSigned(append(body, head...), signed), end)
	}
	return body
}

// segments gives the data section that fills a memory of zeros with these contents.
func segments(memory []byte) []byte {
	var body []byte
	count, zeros := uint64(0), make([]byte, gap)
	for start := 0; start < len(memory); start += gap {
		stop := start
		for stop < len(memory) && !bytes.Equal(memory[stop:stop+gap], zeros) {
			stop += gap
		}
		if stop > start {
			body = append(appendSigned(append(body, 0, i32Const), int64(int32(start))), end)
			body, count, start = appendSized(body, memory[start:stop]), count+1, stop
		}
	}
	return append(binary.AppendUvarint(nil, count), body...)
}
