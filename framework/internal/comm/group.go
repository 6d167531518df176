package comm

// These serve a caller that agrees on a new communicator by its own means.

// NewContextID returns an ID that no rank has used, for Make.
func (p *process) NewContextID() uint64 { return p.newContextID() }

// Make returns a communicator of the world ranks in group, which it keeps. It is local, and all members must
// pass the same ID.
//
// For messages between two disjoint groups, each side passes its rank in its own group, and the other group.
// Such a communicator does no collectives.
func (p *process) Make(rank int, group []int, contextID uint64) *Comm {
	return p.newComm(rank, len(group), group, contextID)
}
