package libmpi

import (
	"cmp"
	"sync/atomic"

	"github.com/mca/mca/framework/internal/comm"
)

// A Comm is a communicator or an intercommunicator.
type Comm struct {
	object
	group  *Group
	remote *Group // It is nil except in an intercommunicator.

	// These three are the same, except in an intercommunicator.
	peers *comm.Comm // It carries the program's messages, to and from the remote group.
	local *comm.Comm // It does collectives within the local group.
	both  *comm.Comm // It joins the two groups, the one with the lower first world rank first.

	holds    atomic.Int32 // It counts the persistent requests, less one once the program has freed the handle.
	topology topology     // It is nil if there is none.
}

var (
	comms = table[Comm]{noun: "communicator", null: CommNull, class: errComm}

	world = &Comm{object: object{handle: commWorld, name: "MPI_COMM_WORLD"}}
	self  = &Comm{object: object{handle: commSelf, name: "MPI_COMM_SELF"}}
)

func predefineComms(core *comm.Comm) {
	world.bind(core)
	self.bind(core.Make(0, []int{core.Rank()}, core.NewContextID()))
	comms.define(commWorld, world)
	comms.define(commSelf, self)
}

// LookupComm returns a handle's communicator. Nearly every call needs it, so it saves the call to table.lookup.
func LookupComm(h Handle) (*Comm, error) {
	switch c := comms.find(h); {
	case c == nil:
		return nil, comms.badHandle(h)
	case c.peers == nil:
		return nil, errorf(errComm, "the communicator's MPI_Comm_idup has not completed")
	default:
		return c, nil
	}
}

// bind makes c an intracommunicator of the core's members.
func (c *Comm) bind(core *comm.Comm) {
	ranks := make([]int, core.Size())
	for rank := range ranks {
		ranks[rank] = core.WorldRank(rank)
	}
	c.group, c.peers, c.local, c.both = newGroup(ranks), core, core, core
}

// child returns a communicator that has a handle and c's error handler, and no members yet.
func (c *Comm) child() *Comm {
	child := new(Comm)
	child.setErrhandler(c.getErrhandler())
	child.handle = comms.add(child)
	return child
}

// derive gives the program an intracommunicator that was made from c. For a nil core it gives MPI_COMM_NULL.
func (c *Comm) derive(core *comm.Comm, t topology) Handle {
	if core == nil {
		return CommNull
	}
	child := c.child()
	child.bind(core)
	child.topology = t
	return child.handle
}

func (c *Comm) isInter() bool { return c.remote != nil }

// peerGroup returns the group that the ranks of peers and roots are in.
func (c *Comm) peerGroup() *Group { return cmp.Or(c.remote, c.group) }

func (c *Comm) requireIntra() error {
	if c.isInter() {
		return errorf(errComm, "the communicator is an intercommunicator")
	}
	return nil
}

func (c *Comm) requireInter() error {
	if !c.isInter() {
		return errorf(errComm, "the communicator is no intercommunicator")
	}
	return nil
}

// remoteStart returns where the remote group starts in both.
func (c *Comm) remoteStart() int {
	if c.remote.ranks[0] < c.group.ranks[0] {
		return 0
	}
	return len(c.group.ranks)
}

// CommRank is MPI_Comm_rank.
func CommRank(c *Comm) (rank int) { return c.group.rank }

// CommSize is MPI_Comm_size.
func CommSize(c *Comm) (size int) { return len(c.group.ranks) }

// CommGroup is MPI_Comm_group.
func CommGroup(c *Comm) (group Handle) { return c.group.publish() }

// CommTestInter is MPI_Comm_test_inter.
func CommTestInter(c *Comm) (flag bool) { return c.isInter() }

// CommRemoteSize is MPI_Comm_remote_size.
func CommRemoteSize(c *Comm) (size int, err error) {
	if err := c.requireInter(); err != nil {
		return 0, err
	}
	return len(c.remote.ranks), nil
}

// CommRemoteGroup is MPI_Comm_remote_group.
func CommRemoteGroup(c *Comm) (group Handle, err error) {
	if err := c.requireInter(); err != nil {
		return 0, err
	}
	return c.remote.publish(), nil
}

// CommCompare is MPI_Comm_compare.
func CommCompare(a, b *Comm) (result int) {
	switch {
	case a == b:
		return ident
	case a.isInter() != b.isInter():
		return unequal
	}
	return max(congruent, GroupCompare(a.group, b.group), GroupCompare(a.peerGroup(), b.peerGroup()))
}

// CommSetName is MPI_Comm_set_name.
func CommSetName(c *Comm, name string) { c.setName(name) }

// CommGetName is MPI_Comm_get_name.
func CommGetName(c *Comm) (name string) { return c.getName() }

// CommGetParent is MPI_Comm_get_parent. No process is ever spawned.
func CommGetParent() (parent Handle) { return CommNull }

// CommSetInfo is MPI_Comm_set_info. No hint changes what a communicator does.
func CommSetInfo(*Comm, *Info) {}

// CommGetInfo is MPI_Comm_get_info, which gives the hints that are in use.
func CommGetInfo(*Comm) (info Handle) { return infos.add(new(Info)) }
