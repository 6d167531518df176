package comm

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	"github.com/mca/mca/checkpoint/codec"
	"github.com/mca/mca/framework/coll"
	"github.com/mca/mca/framework/internal/tracer"
)

// newContextID returns an ID that no rank has used. It contains this rank's number, so the members of a new
// communicator only need to be told it, and never negotiate.
func (p *process) newContextID() uint64 {
	version := uint64(p.rt.NewestColl().Number) & versionMask
	return uint64(p.contextIDs.Add(1)&(1<<31-1))<<25 | version<<versionShift | uint64(p.rt.ID.Rank)<<1
}

// A splitEntry is what one rank contributes to a new communicator, which takes its first member's context ID.
type splitEntry struct {
	color, key, rank int
	contextID        uint64
}

var splitEntryType = reflect.TypeFor[splitEntry]()

// Dup returns a communicator of the same ranks. It is collective.
func (c *Comm) Dup(ctx context.Context) (*Comm, error) {
	entries := []splitEntry{{contextID: c.newContextID()}}
	if err := c.exchangeEntries(ctx, dupCall, coll.Bcast, nil, entries); err != nil {
		return nil, err
	}
	return c.newComm(c.rank, c.size, c.group, entries[0].contextID), nil
}

// Split returns a communicator of the ranks that pass the same color, ordered by key and then by their present
// rank. A negative color gets nil. It is collective.
func (c *Comm) Split(ctx context.Context, color, key int) (*Comm, error) {
	mine, entries := []splitEntry{{color, key, c.rank, c.newContextID()}}, make([]splitEntry, c.size)
	if err := c.exchangeEntries(ctx, splitCall, coll.Allgather, codec.Bytes(mine), entries); err != nil || color < 0 {
		return nil, err
	}
	entries = slices.DeleteFunc(entries, func(e splitEntry) bool { return e.color != color })
	slices.SortStableFunc(entries, func(a, b splitEntry) int { return cmp.Compare(a.key, b.key) })
	group := make([]int, len(entries))
	for i, e := range entries {
		group[i] = c.WorldRank(e.rank)
	}
	return c.newComm(slices.Index(group, c.WorldRank(c.rank)), len(group), group, entries[0].contextID), nil
}

func (c *Comm) exchangeEntries(
	ctx context.Context, as tracer.Call, kind coll.Kind, send []byte, recv []splitEntry,
) error {
	call, err := c.Begin(kind, 0, splitEntryType, codec.SizeOf[splitEntry]())
	if err != nil {
		return err
	}
	defer c.End()
	call.Send, call.Recv, call.Blocks.Size = send, codec.Bytes(recv), len(send)
	call.traceAs = as
	return c.Run(ctx, nil)
}
