// Package self is the btl from a rank to itself. It is the smallest complete btl, and a good one to read first.
package self

import (
	"context"
	"errors"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/btl"
)

// Component is the self btl component.
var Component = btl.Component{
	Name:        "self",
	Description: "from a rank to itself",
	Priority:    100,
	Open:        func(context.Context, framework.Settings) (btl.Module, error) { return &module{}, nil },
}

func init() { btl.Framework.Register(Component) }

// capacity is how many bytes may wait for a Poll before Send refuses more.
const capacity = 128 << 10

// A batch holds frames, with their payloads stored end to end in bytes.
type batch struct {
	frames []frame
	bytes  []byte
}

type frame struct {
	header btl.Header
	size   int
}

type module struct {
	host btl.Host
	// Deliver may call Send, so Poll reads one batch while Send fills the other.
	filling, spare batch
}

func (m *module) Start(_ context.Context, host btl.Host) ([]byte, error) {
	m.host = host
	return nil, nil
}

func (m *module) Reach(peer int) error {
	if peer != m.host.Rank {
		return errors.New("it reaches only the rank itself")
	}
	return nil
}

func (*module) Limits() btl.Limits {
	return btl.Limits{Eager: 64 << 10, MinPiece: 64 << 10, MaxPiece: 64 << 10}
}

func (m *module) Send(_ int, h btl.Header, payload []byte) bool {
	b := &m.filling
	if len(b.bytes)+32*len(b.frames) >= capacity {
		return false
	}
	b.frames, b.bytes = append(b.frames, frame{h, len(payload)}), append(b.bytes, payload...)
	m.host.Wake()
	return true
}

func (m *module) Poll() bool {
	if len(m.filling.frames) == 0 {
		return false
	}
	b := m.filling
	m.filling, m.spare = m.spare, batch{b.frames[:0], b.bytes[:0]}
	for _, f := range b.frames {
		m.host.Sink.Deliver(m.host.Rank, f.header, b.bytes[:f.size])
		b.bytes = b.bytes[f.size:]
	}
	return true
}

func (m *module) Arm() (fd int, idle bool) { return -1, len(m.filling.frames) == 0 }

func (*module) Close() error { return nil }
