package p2p

import (
	"context"
	"slices"

	"github.com/mca/mca/framework/btl"
)

// Under mpi_check a label that names a message's type travels ahead of it, in a
// frame of its own. So the message itself, its path and its place in a snapshot
// are the same with and without the check. A label finds its message by envelope
// and checksum, since receives may be waited for in any order.

type labelKey struct {
	Envelope
	checksum uint64
}

// SendLabel labels the message with that envelope and checksum, which is about to be sent.
// A label is cut short if it does not fit in a frame.
func (e *Engine) SendLabel(ctx context.Context, dest int, v Envelope, checksum uint64, label string) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	p, err := e.peerSlow(ctx, dest)
	if err == nil {
		label = label[:min(len(label), p.limits.MaxPiece)]
		e.sendFrame(p, frame{header: headerOf(v, kindLabel, checksum), payload: []byte(label)})
	}
	return err
}

func (e *Engine) onLabel(_ *peer, h btl.Header, label []byte) bool {
	if e.labels == nil {
		e.labels = map[labelKey][]string{}
	}
	key := labelKey{envelopeOf(h), h.C}
	e.labels[key] = append(e.labels[key], string(label))
	return true
}

// TakeLabel returns the label of a message that was received. Among those of equal messages it
// prefers one that is expected. A message from a snapshot has none.
func (e *Engine) TakeLabel(v Envelope, checksum uint64, expected func(label string) bool) (label string, ok bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	key := labelKey{v, checksum}
	labels := e.labels[key]
	if len(labels) == 0 {
		return "", false
	}
	i := max(slices.IndexFunc(labels, expected), 0)
	label, labels[i] = labels[i], labels[0]
	e.labels[key] = labels[1:]
	if len(labels) == 1 {
		delete(e.labels, key)
	}
	return label, true
}
