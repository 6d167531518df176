package shm

import (
	"context"
	"fmt"
	"sync/atomic"
	"unsafe"

	"github.com/mca/mca/framework/coll"
	"github.com/mca/mca/framework/shmem"
)

// A board is a communicator's shared memory. Every algorithm goes in rounds, in which the ranks write to slots, meet,
// and read from slots. A meeting is a barrier in shared memory. Rounds alternate between two banks of slots, and no
// rank can be two meetings ahead, so one meeting in each round is enough.
type board struct {
	segment  *shmem.Segment
	slotSize int
	banks    [2]bank
	round    uint64    // It counts the meetings so far.
	call     signature // It describes the call that is running.
}

// A bank has a header and a slot for each rank. words points into the headers, as Meet needs.
type bank struct {
	headers []*header
	words   []*atomic.Uint64
	slots   [][]byte
}

// A header is the cache line in front of a slot. A short call uses no other line, so it costs one transfer between
// cores.
type header struct {
	word  atomic.Uint64
	call  signature // It is the call that the header's owner is in.
	short [shortSize]byte
}

const shortSize = 48

// A signature describes a call as size<<24 | root<<4 | kind. Ranks compare signatures, so that if they disagree
// they get an error rather than wrong results.
type signature uint64

func signatureOf(c *coll.Call) signature {
	size := c.Blocks.Size
	if c.Kind == coll.Bcast {
		size = len(c.Recv)
	} else if c.Op != nil {
		size = len(c.Send)
	}
	return signature(size)<<24 | signature(c.Root)<<4 | signature(c.Kind)
}

func (s signature) String() string {
	return fmt.Sprintf("%v of %d bytes with root %d", coll.Kind(s&15), uint64(s>>24), uint64(s>>4&(1<<20-1)))
}

// open makes the segment. All members get the same error.
func (b *binding) open(ctx context.Context) error {
	const headerSize = int(unsafe.Sizeof(header{}))
	var plan shmem.Plan
	regions := make([]shmem.Region, 2*b.size)
	for i := range regions {
		regions[i] = plan.Reserve(headerSize + b.slotSize)
	}
	segment, err := plan.CommitAll(ctx, b.Comm)
	if err != nil {
		return err
	}
	b.segment = segment
	for i, region := range regions {
		mem, bank := segment.Bytes(region), &b.banks[i%2]
		h := (*header)(unsafe.Pointer(&mem[0])) // Regions are aligned, and a header has no pointers.
		bank.headers = append(bank.headers, h)
		bank.words = append(bank.words, &h.word)
		bank.slots = append(bank.slots, mem[headerSize:])
	}
	return nil
}

func (b *binding) Close() error {
	if b.segment == nil {
		return nil
	}
	return b.segment.Close()
}

// next returns the bank of the next meeting, and last returns that of the previous one.
func (b *board) next() *bank { return &b.banks[b.round&1] }
func (b *board) last() *bank { return &b.banks[(b.round-1)&1] }

// out returns a rank's slot for the next meeting, and in returns its slot from the previous one.
func (b *board) out(rank int) []byte { return b.next().slots[rank] }
func (b *board) in(rank int) []byte  { return b.last().slots[rank] }

// meet returns when all members have finished writing.
func (b *binding) meet(ctx context.Context) error {
	bank := b.next()
	bank.headers[b.rank].call = b.call
	b.round++
	if err := b.meeter.Meet(ctx, bank.words, b.round); err != nil {
		return err
	}
	for rank, h := range bank.headers {
		if h.call != b.call {
			return fmt.Errorf("ranks disagree: rank %d is in %v, and rank %d in %v", b.rank, b.call, rank, h.call)
		}
	}
	return nil
}
