package shm

import (
	"context"
	"fmt"
	"sync/atomic"
	"unsafe"

	"github.com/mca/mca/framework/coll"
	"github.com/mca/mca/framework/shmem"
)

// A board is a communicator's shared memory. Every algorithm goes in rounds:
// write to slots, meet, read from slots. Rounds alternate between two banks of
// slots, and no rank can be two meetings ahead, so one meeting a round is enough.
type board struct {
	segment  *shmem.Segment
	slotSize int
	banks    [2]bank
	round    uint64 // It counts the meetings so far.
	call     signature
}

// A bank has these for each rank.
type bank struct {
	heads []*head
	words []*atomic.Uint64
	slots [][]byte
}

// A head is the cache line in front of a slot. A short call needs no other, so it costs one transfer between cores.
type head struct {
	word  atomic.Uint64
	call  signature // This is what its owner thinks the round is for.
	short [shortSize]byte
}

const shortSize = 48

// A signature turns ranks that disagree into an error rather than wrong results. It is size<<24 | root<<4 | kind.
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
	const headSize = int(unsafe.Sizeof(head{}))
	var plan shmem.Plan
	regions := make([]shmem.Region, 2*b.size)
	for i := range regions {
		regions[i] = plan.Reserve(headSize + b.slotSize)
	}
	segment, err := plan.CommitAll(ctx, b.Comm)
	if err != nil {
		return err
	}
	b.segment = segment
	for i, region := range regions {
		mem, bank := segment.Bytes(region), &b.banks[i%2]
		h := (*head)(unsafe.Pointer(&mem[0])) // Regions are aligned, and a head has no pointers.
		bank.heads, bank.words, bank.slots = append(bank.heads, h), append(bank.words, &h.word), append(bank.slots, mem[headSize:])
	}
	return nil
}

func (b *binding) Close() error {
	if b.segment == nil {
		return nil
	}
	return b.segment.Close()
}

// next is the bank of the next meeting, and last that of the one before.
func (b *board) next() *bank { return &b.banks[b.round&1] }
func (b *board) last() *bank { return &b.banks[(b.round-1)&1] }

// out is a rank's slot for the next meeting, and in is its slot from the last.
func (b *board) out(rank int) []byte { return b.next().slots[rank] }
func (b *board) in(rank int) []byte  { return b.last().slots[rank] }

// meet returns when all members have finished writing.
func (b *binding) meet(ctx context.Context) error {
	bank := b.next()
	bank.heads[b.rank].call = b.call
	b.round++
	if err := b.meeter.Meet(ctx, bank.words, b.round); err != nil {
		return err
	}
	for rank, h := range bank.heads {
		if h.call != b.call {
			return fmt.Errorf("ranks disagree: rank %d is in %v, and rank %d in %v", b.rank, b.call, rank, h.call)
		}
	}
	return nil
}
