package criu

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// Each of CRIU's files that is read here is two magic numbers, and then protobuf messages that each follow their
// length. go-criu has types for them, but setting those up would slow the start of every rank.

const magicSize = 8

// A message is the fields of a protobuf message.
type message []field

type field struct {
	number protowire.Number
	raw    []byte // It is the whole field, with its tag.
}

// parse returns the fields of a message, as far as they are whole.
func parse(data []byte) (m message) {
	for number, _, n := protowire.ConsumeField(data); n > 0; number, _, n = protowire.ConsumeField(data) {
		m, data = append(m, field{number, data[:n]}), data[n:]
	}
	return m
}

// values returns what follows the tag of each field that has the number.
func (m message) values(number protowire.Number) (values [][]byte) {
	for _, f := range m {
		if f.number == number {
			values = append(values, f.raw[protowire.SizeTag(number):])
		}
	}
	return values
}

// uint returns a field that is a number, or 0.
func (m message) uint(number protowire.Number) uint64 {
	n, _ := protowire.ConsumeVarint(slices.Concat(m.values(number)...))
	return n
}

// bytes returns a field that is a string or a message, or nil.
func (m message) bytes(number protowire.Number) []byte {
	b, _ := protowire.ConsumeBytes(slices.Concat(m.values(number)...))
	return b
}

// without encodes the message without some fields.
func (m message) without(numbers ...protowire.Number) (data []byte) {
	for _, f := range m {
		if !slices.Contains(numbers, f.number) {
			data = append(data, f.raw...)
		}
	}
	return data
}

func appendBytes(data []byte, number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(data, number, protowire.BytesType), value)
}

// readEntries returns a file's magic numbers and its messages.
func readEntries(path string) (magic []byte, entries []message, err error) {
	data, err := os.ReadFile(path)
	n := min(magicSize, len(data))
	for magic, data = data[:n:n], data[n:]; len(data) > 0; data = data[n:] {
		if len(data) < 4 || int(binary.NativeEndian.Uint32(data)) > len(data)-4 {
			return nil, nil, fmt.Errorf("CRIU's %s is cut short", filepath.Base(path))
		}
		n = 4 + int(binary.NativeEndian.Uint32(data))
		entries = append(entries, parse(data[4:n]))
	}
	return magic, entries, err
}

func appendEntry(file, entry []byte) []byte {
	return append(binary.NativeEndian.AppendUint32(file, uint32(len(entry))), entry...)
}
