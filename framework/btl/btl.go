// Package btl declares the byte transfer layer: the framework that moves a
// program's bytes between two ranks.
//
// A btl only carries frames, reliably and in order. Matching, flow control and
// the eager and rendezvous protocols are written once, above it. A transport
// that is a byte stream need not implement this interface at all: see
// stream.BTL.
package btl

import (
	"context"
	"sync/atomic"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/framework/memory"
	"github.com/mca/mca/framework/shmem"
)

// Framework opens every allowed component. Each peer uses the one of highest priority that reaches it.
var Framework = &framework.Framework[Module]{
	Name:        "btl",
	Description: "moves the program's bytes",
	Rule:        framework.PickMany,
	PluginKind:  "btl",
	Always:      []string{"self"},
	Synonyms:    map[string]string{"sm": "shm", "vader": "shm"},
	Uniform:     true,
}

// Component is a btl component.
type Component = framework.Component[Module]

// A Header is the fixed part of a frame. It means nothing to a btl.
type Header struct{ A, B, C uint64 }

// A Module is one rank's end of a transport.
//
// Its methods are never called concurrently, and none but Start and Close may
// block: they run on the program's goroutine, under the rank's lock.
type Module interface {
	// Start prepares the module on all ranks at once, and returns the address
	// that peers get from Host.Lookup.
	Start(ctx context.Context, host Host) (address []byte, err error)
	// Reach says why the module cannot carry frames to peer, or returns nil.
	// Both ranks must give the same answer.
	Reach(peer int) error
	// Limits is constant once Start has returned, and equal on all ranks.
	Limits() Limits
	// Send reports whether it has taken the whole frame and no longer needs the payload. If it has not, it
	// is given the same frame again before any other frame for that peer.
	Send(peer int, h Header, payload []byte) bool
	// Poll hands some of what has arrived to the Sink, and reports whether it
	// made any progress.
	Poll() bool
	// Arm is called before the rank sleeps. It returns a descriptor that becomes readable when a frame
	// arrives or a refused Send can go on, or -1 if the module calls Host.Wake instead. After arranging
	// that, it checks for work once more, and returns false for idle if it finds some.
	Arm() (fd int, idle bool)
	Close() error
}

// Limits are the sizes that suit a transport.
type Limits struct {
	// Eager is the largest message that is sent without waiting for its
	// receiver. It is at least 1 KiB.
	Eager int
	// A longer message is cut into fragments whose size lies within these bounds, so that sending and
	// receiving overlap. No payload exceeds MaxPiece, which is at least Eager.
	MinPiece, MaxPiece int
	// CopyAbove is the size above which a Copier may copy a message directly, even one within Eager. The
	// sender of such a message waits for the receiver's runtime, but not for a matching receive. A value
	// of 0 means Eager.
	CopyAbove int
	// Compare makes the runtime time direct copies against frames now and then, and use whichever is faster.
	Compare bool
}

// Host is what the rank offers a module.
type Host struct {
	bootstrap.Identity
	Sink Sink
	// Neighbours is the group of the ranks in Identity.Local. It may be used only during Start.
	Neighbours shmem.Group
	// Lookup fetches the address that Start returned on peer. It blocks, so
	// call it from a goroutine of the module's own.
	Lookup func(ctx context.Context, peer int) ([]byte, error)
	Memory *memory.Space
	// Wake makes a sleeping rank poll. It may be called from anywhere.
	Wake func()
}

// A Sink takes what a module receives. A module calls it only from within its
// own methods, and the Sink may call Send from within Deliver.
type Sink interface {
	// Deliver takes a frame. The payload is valid only during the call.
	Deliver(peer int, h Header, payload []byte)
	// Landing returns the receive buffer for the payload of the next frame from peer, or nil. A module
	// that gets a buffer must read the payload into it, and then pass that buffer to Deliver.
	Landing(peer int, h Header, size int) []byte
	// Lost reports that frames to or from peer can no longer be carried.
	Lost(peer int, err error)
}

// A Batcher is a Module whose Send is costly enough that small frames should be sent together.
type Batcher interface {
	// Batch is like Send, for a small frame that another will follow at once. It may hold the frame until
	// then. If it returns false, it has taken nothing.
	Batch(peer int, h Header, payload []byte) bool
}

// An Expecter is a Module so fast that passing a frame through the Sink would cost as much as carrying it.
type Expecter interface {
	// Expect polls up to the given number of times. If the next frame is from peer, has exactly the header
	// h and fits in buf, Expect may copy the payload there instead of delivering it.
	Expect(peer int, h Header, buf []byte, polls int) (size int, ok bool)
}

// A Filler is a Module that lets a payload be written in place, which saves scattered data a copy.
type Filler interface {
	// Fill is like Send, for a payload of the given size. It calls fill to write the payload only if it takes the
	// frame. After a refusal another frame may come first.
	Fill(peer int, h Header, size int, fill func(payload []byte)) bool
}

// A Counter is a Module that keeps statistics for the user to read.
type Counter interface {
	Counters() map[string]uint64
}

// A Copier is a Module that can reach into a peer's memory, so that a long
// message is copied once and needs no help from its sender.
type Copier interface {
	// Expose describes a pinned buffer so that peer can copy from or to it. It returns false if peer should not try.
	Expose(peer int, buf []byte) (Remote, bool)
	// CanCopy reports whether Read and Write should work on a buffer that peer exposed.
	CanCopy(peer int, r Remote) bool
	// Read and Write copy from and to the exposed buffer, starting at offset. After an error, the message
	// is sent in frames instead.
	Read(peer int, from Remote, offset int, dst []byte) error
	Write(peer int, to Remote, offset int, src []byte) error
	// Ticket returns a word of shared memory that belongs to rank, and that its peers can also change.
	Ticket(rank int) *atomic.Uint64
}

// A Remote names a buffer in a peer's memory, in terms that the Copier chooses.
type Remote [4]uint64
