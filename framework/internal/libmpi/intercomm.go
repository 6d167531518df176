package libmpi

import (
	"cmp"
	"slices"

	"github.com/mca/mca/checkpoint/codec"
	"github.com/mca/mca/framework/coll"
	"github.com/mca/mca/framework/internal/comm"
)

// contextIDs are enough for an intercommunicator. An intracommunicator takes the first.
type contextIDs struct{ peers, both, first, second uint64 }

func newContextIDs() contextIDs {
	next := world.local.NewContextID
	return contextIDs{next(), next(), next(), next()}
}

// connect gives a communicator that has its groups the means to communicate.
func (c *Comm) connect(ids contextIDs) {
	rank, local, build := c.group.rank, c.group.ranks, world.local.Make
	switch {
	case !c.isInter():
		c.peers = build(rank, local, ids.peers)
		c.local, c.both = c.peers, c.peers
		return
	case c.remoteStart() == 0:
		c.local = build(rank, local, ids.second)
		c.both = build(len(c.remote.ranks)+rank, slices.Concat(c.remote.ranks, local), ids.both)
	default:
		c.local = build(rank, local, ids.first)
		c.both = build(rank, slices.Concat(local, c.remote.ranks), ids.both)
	}
	c.peers = build(rank, c.remote.ranks, ids.peers)
}

// deriveInter gives the program an intercommunicator that was made from c.
func (c *Comm) deriveInter(local, remote *Group, ids contextIDs) Handle {
	child := c.child()
	child.group, child.remote = local, remote
	child.connect(ids)
	return child.handle
}

// A side is what a group's leader tells the other's, and then what it tells its own group of the other.
type side struct {
	size int // It is 0 if the leader has failed.
	ids  contextIDs
}

// IntercommCreate is MPI_Intercomm_create.
func IntercommCreate(c *Comm, leader int, peer Handle, remoteLeader, tag int) (newcomm Handle, err error) {
	if err := cmp.Or(c.requireIntra(), c.group.checkRank(leader)); err != nil {
		return 0, err
	}
	other := make([]side, 1)
	var remote []int
	var leaderErr error
	if c.group.rank == leader {
		other[0], remote, leaderErr = meetLeader(c.group, peer, remoteLeader, tag)
	}
	if err := cmp.Or(leaderErr, share(c.local, coll.Bcast, leader, nil, other)); err != nil {
		return 0, err
	}
	if other[0].size == 0 {
		return 0, errorf(errOther, "the local leader could not reach the remote one")
	}
	if remote == nil {
		remote = make([]int, other[0].size)
	}
	if err := share(c.local, coll.Bcast, leader, nil, remote); err != nil {
		return 0, err
	}
	remoteGroup := newGroup(remote)
	if len(c.group.filter(remoteGroup, true)) > 0 {
		return 0, errorf(errComm, "the local and remote groups overlap")
	}
	return c.deriveInter(c.group, remoteGroup, other[0].ids), nil
}

// IntercommCreateFromGroups is MPI_Intercomm_create_from_groups.
func IntercommCreateFromGroups(
	local *Group, leader int, remote Handle, remoteLeader int, tag string, info *Info, e *Errhandler,
) (newcomm Handle, err error) {
	if local.rank == leader {
		g, err := LookupGroup(remote)
		if err != nil {
			return 0, err
		}
		if err := g.checkRank(remoteLeader); err != nil {
			return 0, err
		}
		remoteLeader = g.ranks[remoteLeader]
	}
	own, err := CommCreateFromGroup(local, tag, info, e)
	if err != nil || own == CommNull {
		return own, err
	}
	newcomm, err = IntercommCreate(comms.find(own), leader, commWorld, remoteLeader, hashTag(tag))
	return newcomm, cmp.Or(err, CommFree(&own))
}

// meetLeader swaps groups with the remote leader, where none of the program's receives can interfere.
func meetLeader(local *Group, peer Handle, remoteLeader, tag int) (other side, remote []int, err error) {
	via, err := LookupComm(peer)
	if err != nil {
		return side{}, nil, err
	}
	if err := cmp.Or(via.peerGroup().checkRank(remoteLeader), checkTag(tag)); err != nil {
		return side{}, nil, err
	}
	if via.isInter() {
		remoteLeader += via.remoteStart()
	}
	me := via.both.Rank()
	if me == remoteLeader {
		return side{}, nil, errorf(errRank, "the local and remote leaders are the same process")
	}
	pair, err := via.both.Sub(ctx, []int{min(me, remoteLeader), max(me, remoteLeader)}, ^tag)
	if err != nil {
		return side{}, nil, err
	}
	defer pair.Close()
	mine, theirs := []side{{len(local.ranks), newContextIDs()}}, make([]side, 1)
	if err := swap(pair, mine, theirs); err != nil {
		return side{}, nil, err
	}
	if pair.Rank() == 0 {
		theirs[0].ids = mine[0].ids
	}
	remote = make([]int, theirs[0].size)
	if err := swap(pair, local.ranks, remote); err != nil {
		return side{}, nil, err
	}
	return theirs[0], remote, nil
}

func swap[T any](pair *comm.Comm, send, recv []T) error {
	_, err := pair.Sendrecv(ctx, codec.Bytes(send), 1-pair.Rank(), 0, codec.Bytes(recv), 1-pair.Rank(), 0, byteType)
	return err
}

// IntercommMerge is MPI_Intercomm_merge.
func IntercommMerge(c *Comm, high bool) (newcomm Handle, err error) {
	if err := c.requireInter(); err != nil {
		return 0, err
	}
	key := 0
	if high {
		key = 1
	}
	core, err := c.both.Split(ctx, 0, key)
	return c.derive(core, nil), err
}
