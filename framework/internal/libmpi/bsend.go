package libmpi

import (
	"cmp"
	"slices"
	"sync"

	"github.com/mca/mca/framework/internal/comm"
	"github.com/mca/mca/framework/internal/p2p"
)

const bsendOverhead = 96 // MPI_BSEND_OVERHEAD

// A sendBuffer is the memory that the program has attached for buffered sends. It only sets their limit.
// The copies are on Go's heap, so the space is never fragmented.
type sendBuffer struct {
	mu       sync.Mutex
	attached bool
	address  Pointer
	size     int
	used     int
	sends    []bufferedSend
}

type bufferedSend struct {
	transfer p2p.Handle
	size     int
}

var bsends sendBuffer

// BufferAttach is MPI_Buffer_attach.
func BufferAttach(address Pointer, size int) error {
	b := &bsends
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case size < 0:
		return errorf(errArg, "the size is %d, which is negative", size)
	case b.attached:
		return errorf(errBuffer, "a buffer is attached already")
	}
	b.attached, b.address, b.size = true, address, size
	return nil
}

// BufferDetach is MPI_Buffer_detach.
func BufferDetach() (address Pointer, size int, err error) {
	b := &bsends
	b.mu.Lock()
	address, size, sends := b.address, b.size, b.sends
	b.attached, b.address, b.size, b.used, b.sends = false, 0, 0, 0, nil
	b.mu.Unlock()
	for _, s := range sends {
		_, sendErr := s.transfer.Wait()
		err = cmp.Or(err, sendErr)
	}
	return address, size, err
}

// reclaim gives back the space of a send if it is done, and reports whether it was.
func (b *sendBuffer) reclaim(s bufferedSend) bool {
	if !reap(s.transfer) {
		return false
	}
	b.used -= s.size
	return true
}

// send starts a buffered send. For the program it is then complete.
func (b *sendBuffer) send(to route, buf Buffer) error {
	if to.peer == comm.NoRank {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.sends) > 0 && b.reclaim(b.sends[0]) {
		b.sends = b.sends[1:]
	}
	size := buf.size() + bsendOverhead
	if b.used+size > b.size && len(b.sends) > 0 {
		b.sends[0].transfer.Test()
		b.sends = slices.DeleteFunc(b.sends, b.reclaim)
	}
	if b.used+size > b.size {
		return errorf(errBuffer, "the message needs %d bytes, and the attached buffer has %d free", size, b.size-b.used)
	}
	transfer, err := to.startCopy(buf)
	if err == nil {
		b.used, b.sends = b.used+size, append(b.sends, bufferedSend{transfer, size})
	}
	return err
}

// Bsend is MPI_Bsend.
func Bsend(buf Buffer, dest, tag int, c *Comm) error {
	to, err := c.to(dest, tag)
	if err != nil {
		return err
	}
	return bsends.send(to, buf)
}

// Ibsend is MPI_Ibsend.
func Ibsend(buf Buffer, dest, tag int, c *Comm) (request Handle, err error) {
	return c.started(operation{role: sending}, Bsend(buf, dest, tag, c))
}
