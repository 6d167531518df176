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
	arrivals *atomic.Uint64
	banks    [2][]slot
	round    int // meetings so far
	call     signature
}

type slot struct {
	call *signature // what its owner thinks the round is for
	data []byte
}

// A signature turns ranks that disagree into an error rather than wrong results.
type signature struct{ kind, root, size int }

// open makes the segment on first use. All members get the same error.
func (b *binding) open(ctx context.Context) error {
	if b.segment != nil {
		return nil
	}
	const headerSize = 64
	var plan shmem.Plan
	counter := plan.Reserve(8)
	regions := make([]shmem.Region, 2*b.size)
	for i := range regions {
		regions[i] = plan.Reserve(headerSize + b.slotSize)
	}
	segment, err := plan.CommitAll(ctx, b.Comm)
	if err != nil {
		return err
	}
	// Regions are aligned, and these types have no pointers.
	b.segment, b.arrivals = segment, (*atomic.Uint64)(unsafe.Pointer(&segment.Bytes(counter)[0]))
	for i, region := range regions {
		mem := segment.Bytes(region)
		b.banks[i%2] = append(b.banks[i%2], slot{(*signature)(unsafe.Pointer(&mem[0])), mem[headerSize:]})
	}
	return nil
}

func (b *binding) Close() error {
	if b.segment == nil {
		return nil
	}
	return b.segment.Close()
}

func (b *board) describe(c *coll.Call) {
	b.call = signature{int(c.Kind), c.Root, c.Blocks.Size}
	if c.Kind == coll.Bcast {
		b.call.size = len(c.Recv)
	} else if c.Op != nil {
		b.call.size = len(c.Send)
	}
}

// out is a rank's slot for the next meeting, and in is its slot from the last.
func (b *board) out(rank int) []byte { return b.banks[b.round&1][rank].data }
func (b *board) in(rank int) []byte  { return b.banks[(b.round-1)&1][rank].data }

// meet returns when all members have finished writing. They count themselves
// in shared memory, but wait for a message from the last: that way a waiter
// keeps other transfers moving, and sleeps and is cancelled as in any receive.
func (b *binding) meet(ctx context.Context) (err error) {
	bank := b.banks[b.round&1]
	if mine := bank[b.rank].call; *mine != b.call { // a line that is only read stays in every cache
		*mine = b.call
	}
	b.round++
	switch {
	case b.size == 2:
		err = b.Exchange(ctx, nil, 1-b.rank, nil, 1-b.rank)
	case b.arrivals.Add(1)%uint64(b.size) != 0:
		err = b.Recv(ctx, nil, coll.AnySource)
	default:
		for step := 1; step < b.size && err == nil; step++ {
			err = b.Send(ctx, nil, (b.rank+step)%b.size)
		}
	}
	for rank := 0; rank < b.size && err == nil; rank++ {
		if theirs := *bank[rank].call; theirs != b.call {
			err = fmt.Errorf("ranks disagree: rank %d is in %v, and rank %d in %v", b.rank, b.call, rank, theirs)
		}
	}
	return err
}

func (s signature) String() string {
	return fmt.Sprintf("%v of %d bytes with root %d", coll.Kind(s.kind), s.size, s.root)
}
