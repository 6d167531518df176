package libmpi

import (
	"cmp"
	"context"
	"hash/crc32"
	"reflect"
	"slices"

	"github.com/mca/mca/checkpoint/codec"
	"github.com/mca/mca/framework/coll"
	"github.com/mca/mca/framework/internal/comm"
)

// These calls make and free communicators.

const (
	commTypeShared   = 1 // MPI_COMM_TYPE_SHARED
	commTypeHWGuided = 2 // MPI_COMM_TYPE_HW_GUIDED
)

// share does a Bcast or an Allgather of the library's own values.
func share[T any](core *comm.Comm, kind coll.Kind, root int, send, recv []T) error {
	call, err := core.Begin(kind, root, reflect.TypeFor[T](), codec.SizeOf[T]())
	if err != nil {
		return err
	}
	defer core.End()
	call.Send, call.Recv = codec.Bytes(send), codec.Bytes(recv)
	call.Blocks.Size = len(call.Send)
	return core.Run(ctx, nil)
}

// duplicate returns a communicator with c's groups, topology and attributes. It cannot be used before connect.
func (c *Comm) duplicate() (*Comm, error) {
	dup := c.child()
	dup.group, dup.remote, dup.topology = c.group, c.remote, c.topology
	if err := c.copyAttributes(&dup.object); err != nil {
		dup.discard()
		return nil, err
	}
	return dup, nil
}

// agreeOnIDs returns context IDs for a communicator of all the core's members. It is collective.
func agreeOnIDs(core *comm.Comm) (contextIDs, error) {
	ids := []contextIDs{newContextIDs()}
	err := share(core, coll.Bcast, 0, nil, ids)
	return ids[0], err
}

// CommDup is MPI_Comm_dup.
func CommDup(c *Comm, newcomm *Handle) error {
	*newcomm = CommNull
	ids, err := agreeOnIDs(c.both)
	if err != nil {
		return err
	}
	dup, err := c.duplicate()
	if err != nil {
		return err
	}
	dup.connect(ids)
	*newcomm = dup.handle
	return nil
}

// CommDupWithInfo is MPI_Comm_dup_with_info.
func CommDupWithInfo(c *Comm, _ *Info, newcomm *Handle) error { return CommDup(c, newcomm) }

// CommIdup is MPI_Comm_idup.
func CommIdup(c *Comm, newcomm *Handle) (request Handle, err error) {
	*newcomm = CommNull
	fork, err := c.both.Fork()
	if err != nil {
		return 0, err
	}
	var ids contextIDs
	agreement, err := fork.Go(ctx, func(context.Context) (err error) {
		ids, err = agreeOnIDs(fork)
		return err
	})
	if err != nil {
		return 0, err
	}
	dup, err := c.duplicate()
	if err != nil {
		return 0, err
	}
	*newcomm = dup.handle
	return newRequest(&c.object, agreement, func(_ *Status, err error) error {
		if err == nil {
			dup.connect(ids)
		}
		return err
	}), nil
}

// CommIdupWithInfo is MPI_Comm_idup_with_info.
func CommIdupWithInfo(c *Comm, _ *Info, newcomm *Handle) (request Handle, err error) {
	return CommIdup(c, newcomm)
}

// A splitEntry is what one rank contributes to a split. A new communicator takes its first entry's IDs.
type splitEntry struct {
	color, key, worldRank int
	ids                   contextIDs
}

// CommSplit is MPI_Comm_split.
func CommSplit(c *Comm, color, key int) (newcomm Handle, err error) {
	if color < 0 && color != undefined {
		return 0, errorf(errArg, "the color is %d, which is negative and not MPI_UNDEFINED", color)
	}
	if !c.isInter() {
		core, err := c.local.Split(ctx, color, key)
		return c.derive(core, nil), err
	}
	mine, entries := []splitEntry{{color, key, process.ID.Rank, newContextIDs()}}, make([]splitEntry, c.both.Size())
	if err := share(c.both, coll.Allgather, 0, mine, entries); err != nil || color == undefined {
		return CommNull, err
	}
	entries = slices.DeleteFunc(entries, func(e splitEntry) bool { return e.color != color })
	slices.SortStableFunc(entries, func(a, b splitEntry) int { return cmp.Compare(a.key, b.key) })
	var local, remote []int
	for _, e := range entries {
		if c.group.rankOf(e.worldRank) != undefined {
			local = append(local, e.worldRank)
		} else {
			remote = append(remote, e.worldRank)
		}
	}
	if len(remote) == 0 {
		return CommNull, nil
	}
	return c.deriveInter(newGroup(local), newGroup(remote), entries[0].ids), nil
}

// CommSplitType is MPI_Comm_split_type. A host is the only part of the hardware that it knows.
func CommSplitType(c *Comm, splitType, key int, info *Info) (newcomm Handle, err error) {
	color := undefined
	resource, _ := info.get("mpi_hw_resource_type")
	if splitType == commTypeShared || splitType == commTypeHWGuided && resource == "mpi_shared_memory" {
		color = process.ID.Local[0]
	}
	return CommSplit(c, color, key)
}

// CommCreate is MPI_Comm_create.
func CommCreate(c *Comm, g *Group) (newcomm Handle, err error) {
	if _, err := c.group.ranksOf(g, "communicator"); err != nil {
		return 0, err
	}
	switch {
	case g.rank == undefined:
		return CommSplit(c, undefined, 0)
	case c.isInter():
		return CommSplit(c, 0, g.rank)
	}
	return CommSplit(c, g.ranks[0], g.rank) // The ranks may pass several disjoint groups.
}

// CommCreateGroup is MPI_Comm_create_group.
func CommCreateGroup(c *Comm, g *Group, tag int) (newcomm Handle, err error) {
	ranks, err := c.group.ranksOf(g, "communicator")
	if err := cmp.Or(c.requireIntra(), err, checkTag(tag)); err != nil || g.rank == undefined {
		return CommNull, err
	}
	core, err := c.local.Sub(ctx, ranks, tag)
	return c.derive(core, nil), err
}

// CommCreateFromGroup is MPI_Comm_create_from_group.
func CommCreateFromGroup(g *Group, tag string, _ *Info, e *Errhandler) (newcomm Handle, err error) {
	newcomm, err = CommCreateGroup(world, g, hashTag(tag))
	if err != nil || newcomm == CommNull {
		return newcomm, err
	}
	return newcomm, CommSetErrhandler(comms.find(newcomm), e)
}

func hashTag(tag string) int { return int(crc32.ChecksumIEEE([]byte(tag))) }

// CommFree is MPI_Comm_free, and also MPI_Comm_disconnect.
func CommFree(handle *Handle) error {
	c, err := LookupComm(*handle)
	if err != nil {
		return err
	}
	if handle.isPredefined() {
		return errorf(errComm, "%s cannot be freed", c.getName())
	}
	if err := c.deleteAttributes(); err != nil {
		return err
	}
	c.discard()
	*handle = CommNull
	return errorOn(&c.object, c.letGo())
}

func (c *Comm) discard() {
	c.dropErrhandler()
	comms.remove(c.handle)
}

// letGo ends the hold of the program's handle or of a persistent request. The last one closes the communicator.
func (c *Comm) letGo() error {
	if c.holds.Add(-1) >= 0 {
		return nil
	}
	if c.isInter() {
		return cmp.Or(c.peers.Close(), c.local.Close(), c.both.Close())
	}
	return c.local.Close()
}
