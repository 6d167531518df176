package comm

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

// Encoded is a byte of an encoded value, which mpi_check tells from the program's own bytes.
type Encoded byte

// Under mpi_check a label goes ahead of each message. It has the signature of the message's element type, in
// signatureSize bytes, and then the type's name.
const signatureSize = 8

var byteSignature = labelOf(reflect.TypeFor[byte]())[:signatureSize]

func labelOf(elem reflect.Type) string {
	signature, name := codec.Signature(elem), elem.String()
	if elem == reflect.TypeFor[Encoded]() {
		signature, name = 0, "an encoded value"
	}
	return string(binary.BigEndian.AppendUint64(nil, signature)) + name
}

// observeSend shows a valid send to the rank's observer, and sends its label under mpi_check.
func (c *Comm) observeSend(ctx context.Context, buf []byte, elem reflect.Type, dest, tag int) error {
	// Under the free cut, who sends what may be a matter of timing.
	if observer := c.rt.Config.Observer; observer != nil && !c.rt.Config.FreeCut {
		what := fmt.Sprintf("the message to rank %d with tag %d", c.WorldRank(dest), tag)
		observer.Output(what, codec.HashMemory(elem, buf))
	}
	if !c.checking || len(buf) == 0 {
		return nil
	}
	return c.engine.SendLabel(ctx, c.WorldRank(dest), c.envelope(c.rank, tag), xxh3.Hash(buf), labelOf(elem))
}

// CheckType takes the outcome of a receive into buf and returns its error. Under mpi_check, that is also an error
// if another type was sent. Bytes draw only a warning, since a program may mean to pack or forward them.
func (c *Comm) CheckType(buf []byte, elem reflect.Type, s p2p.Status, err error) error {
	if !c.checking || err != nil || s.Size == 0 {
		return err
	}
	wanted := labelOf(elem)
	matches := func(label string) bool { return strings.HasPrefix(label, wanted[:signatureSize]) }
	sent, ok := c.engine.TakeLabel(c.envelope(int(s.Source), int(s.Tag)), xxh3.Hash(buf[:s.Size]), matches)
	if !ok || len(sent) < signatureSize || matches(sent) {
		return nil
	}
	sentName, wantedName := sent[signatureSize:], wanted[signatureSize:]
	if strings.HasPrefix(sent, byteSignature) || matches(byteSignature) {
		c.WarnOnce("a message was received as another type than it was sent", "sent", sentName, "received", wantedName)
		return nil
	}
	return fmt.Errorf("the types differ: rank %d sent %s with tag %d, and rank %d receives %s",
		s.Source, sentName, s.Tag, c.rank, wantedName)
}
