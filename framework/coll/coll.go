// Package coll declares the framework of collective algorithms.
//
// Every reduction combines n ranks in one tree: the first p, where p is the
// largest power of two below n, then the rest, then the two. So the bits of a
// result depend on the inputs and on n, and never on the component, the
// algorithm or timing.
package coll

import (
	"context"
	"sync/atomic"

	"github.com/mca/mca/framework"
)

// Framework opens every allowed component. Each call goes to the best that suits it.
var Framework = &framework.Framework[Module]{
	Name:        "coll",
	Description: "collective algorithms",
	Rule:        framework.PickMany,
	Uniform:     true,
}

// Component is a coll component.
type Component = framework.Component[Module]

// A Module serves the communicators of one rank.
type Module interface {
	// Bind returns the module's state for a communicator. It does not communicate.
	Bind(c Comm) Binding
	Close() error
}

// A Binding runs one communicator's collectives, one at a time. It is not used
// for a communicator of one rank.
type Binding interface {
	// Fit says how well the module suits a call. All members must come to the
	// same answer, and may communicate to do so.
	Fit(ctx context.Context, call *Call) (Fit, error)
	Run(ctx context.Context, call *Call) error
	Close() error
}

// A SliceSender is a Binding that can send blocks which lie apart. If all of a communicator's bindings are
// SliceSenders, Scatterv and Alltoallv need not copy what they send into one buffer.
type SliceSender interface {
	// RunSlices is Run for a Scatter or an Alltoall with Offsets, in which send[r] is the block for rank r. The
	// call's Send is nil, as it was in Fit. In a Scatter only the root calls it, and the other ranks call Run.
	RunSlices(ctx context.Context, call *Call, send [][]byte) error
}

// A Scheduler is a Module that can do every collective without blocking. The runtime has it run the call against
// a Recorder, and then carries out the recorded steps in order, while the program goes on. Without a Scheduler each
// non-blocking collective takes a goroutine and a Binding of its own.
type Scheduler interface {
	// BindRecorder returns a Binding whose Run touches the data only through r and the call's Op, which records
	// too. Its scratch memory stays in use until its next Run or its Close. Its Fit is never called.
	BindRecorder(r Recorder) Binding
}

// A Recorder is a Comm that only notes its transfers, to be done later. Its Allgather fails.
type Recorder interface {
	Comm
	// Copy notes that src is to be copied to dst.
	Copy(dst, src []byte)
}

// Fit is how well a component suits a call. The call goes to the best fit, and
// among equals to the highest priority.
type Fit int

// These are the degrees of Fit, worst first.
const (
	Unable Fit = iota
	Able
	Good
	Forced // A parameter asks for this component.
)

// AnySource lets Comm.Recv take a message from any member.
const AnySource = -1

// Comm is a communicator as an algorithm sees it. Messages between two members
// arrive in order, and never match those of another call or of the program.
type Comm interface {
	Rank() int
	Size() int
	// OneHost reports whether all members run on this host.
	OneHost() bool
	// Transport names the btl that reaches a member.
	Transport(rank int) string
	Send(ctx context.Context, buf []byte, dest int) error
	// Recv fails unless the message fills buf exactly.
	Recv(ctx context.Context, buf []byte, source int) error
	// Exchange is a Send and a Recv at the same time.
	Exchange(ctx context.Context, send []byte, dest int, recv []byte, source int) error
	// Allgather returns every member's value, for setting up. With it a Comm is a shmem.Group.
	Allgather(ctx context.Context, mine []byte) ([][]byte, error)
}

// A Meeter is a Comm whose members, if they share memory, can wait for each other without messages.
type Meeter interface {
	// Meet returns when all members have called it for the round, and their earlier writes are
	// visible. words has one word of shared memory for each member, which starts as zero and which
	// only Meet touches. Rounds count from 1, and two in a row must use different words.
	Meet(ctx context.Context, words []*atomic.Uint64, round uint64) error
}
