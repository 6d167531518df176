// Package protocol is the protocol that brings a job to a standstill at which a
// snapshot can be taken. Its two sides, [Coordinator] and [Seat], do no I/O and
// have no clock, so that tests can drive them through any schedule.
//
// A snapshot is taken only while every rank is parked at a safe point, and only
// the coordinator unparks. Such a state really occurred, so it is consistent.
// Failing to reach one costs an attempt, never the job. An attempt goes:
//
//	Ask      each rank says how many safe points it has entered   Counted
//	Target   all park at the highest count plus one               Parked
//	Quiesce  each runs its hooks and says what it has sent        Quiet
//	Drain    each takes in what it was sent, and copies its state Captured
//	Resume   the program goes on
//	Write    the store has a place, so each writes its copy       Written
//	End      once the manifest is published, or the attempt fails
//
// Write comes whenever the store answers, so it may be ahead of Drain or Resume.
// Under the free cut there is no Target: ranks park at their next safe point,
// and one that another is blocked on is released for a Step. For mpi.Checkpoint
// the ranks arrive by themselves, and Gather only calls off any other attempt.
package protocol

// A Goal is what an attempt is for. Goals that meet are merged.
type Goal struct {
	Snapshot bool
	Stop     bool // after the snapshot
	Reopen   bool // close the transports and open them again
}

// OrderKind names a message from the coordinator.
type OrderKind int

// The orders.
const (
	Ask OrderKind = iota
	Target
	Step
	Gather
	Quiesce
	Drain
	Resume
	Write
	End
)

// An Order goes from the coordinator to a rank.
type Order struct {
	Kind    OrderKind
	Attempt int
	Goal    Goal   // as far as it still holds
	Free    bool   // Ask: use the free cut
	Count   uint64 // Target: the safe point; Drain: the messages that the rank must have received
	Call    int    // the number of the mpi.Checkpoint call that the attempt serves, or 0
	Err     string // End: why there is no snapshot
}

// ReportKind names a message to the coordinator.
type ReportKind int

// The reports.
const (
	Counted ReportKind = iota
	Parked
	Blocked
	Arrived // in mpi.Checkpoint; it needs no attempt
	Left    // the rank will not take part: its program returned, or its context ended
	Quiet
	Captured
	Written
)

// AnyRank is what a receive from any source waits on.
const AnyRank = -1

// A Report goes from a rank to the coordinator.
type Report struct {
	Kind    ReportKind
	Attempt int
	Rank    int
	Count   uint64 // Counted, Parked: safe points entered
	Call    int    // Arrived, Left: as in Order
	Stop    bool   // Arrived: stop the job afterwards
	Err     string

	Starved     bool              // Parked: in SafeRecv, and a Step brought no message
	Waits       []Wait            // Blocked: what for; none if it is running again
	Sent        map[int]uint64    // Parked, Quiet: messages so far, by peer
	Collectives map[uint64]uint64 // Quiet: collectives so far, by communicator
}

// A Wait is a call that only another rank's program can end.
type Wait struct {
	Rank     int    // or AnyRank
	Received uint64 // messages from that rank so far
	Absorbed bool   // a send that ends once that rank parks
	What     string // for the user
}
