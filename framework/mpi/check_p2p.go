package mpi

import (
	"context"
	"encoding/binary"
	"fmt"
	"reflect"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/mca/mca/checkpoint/codec"
	"github.com/mca/mca/framework/internal/p2p"
)

// A label is a type's signature, in signatureSize bytes, and then its name.
const signatureSize = 8

var byteSignature = labelOf[byte]()[:signatureSize]

func labelOf[T any]() string {
	t := reflect.TypeFor[T]()
	signature, name := codec.Signature(t), t.String()
	if t == reflect.TypeFor[encoded]() {
		signature, name = 0, "an encoded value"
	}
	return string(binary.BigEndian.AppendUint64(nil, signature)) + name
}

// observeSend shows mpi_check and mpitest a send whose arguments are good.
func observeSend[T any](ctx context.Context, c *Comm, buf []T, dest, tag int) error {
	data := codec.Bytes(buf)
	// Under the free cut, who sends what may be a matter of timing.
	if c.rehearsed && !c.rt.Config.FreeCut {
		what := fmt.Sprintf("the message to rank %d with tag %d", c.world(dest), tag)
		c.rt.Config.Observer.Output(what, codec.HashMemory(reflect.TypeFor[T](), data))
	}
	if !c.checked || len(data) == 0 {
		return nil
	}
	return c.engine.SendLabel(ctx, c.world(dest), c.envelope(c.rank, tag), xxh3.Hash(data), labelOf[T]())
}

// checkReceived returns the outcome of a receive into buf, which under mpi_check fails if another
// type was sent. Bytes draw only a warning, since a program may mean to pack or forward them.
func checkReceived[T any](c *Comm, buf []T, s p2p.Status, err error) (p2p.Status, error) {
	if !c.checked || err != nil || s.Size == 0 {
		return s, err
	}
	wanted := labelOf[T]()
	matches := func(label string) bool { return strings.HasPrefix(label, wanted[:signatureSize]) }
	checksum := xxh3.Hash(codec.Bytes(buf)[:s.Size])
	sent, ok := c.engine.TakeLabel(c.envelope(int(s.Source), int(s.Tag)), checksum, matches)
	if !ok || len(sent) < signatureSize || matches(sent) {
		return s, nil
	}
	sentName, wantedName := sent[signatureSize:], wanted[signatureSize:]
	if strings.HasPrefix(sent, byteSignature) || matches(byteSignature) {
		c.warnOnce("a message was received as another type than it was sent", "sent", sentName, "received", wantedName)
		return s, nil
	}
	return s, fmt.Errorf("the types differ: rank %d sent %s with tag %d, and rank %d receives %s",
		s.Source, sentName, s.Tag, c.rank, wantedName)
}

// warnOnce logs a warning unless the rank has logged the same one.
func (p *process) warnOnce(message string, args ...any) {
	if _, repeated := p.warned.LoadOrStore(fmt.Sprint(message, args), nil); !repeated {
		p.rt.Settings().Log.Warn(message, args...)
	}
}
