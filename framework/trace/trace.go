// Package trace declares the framework that shows where a job's time goes. It is to mca what PMPI is to MPI.
//
// Each rank records its calls, and a goroutine hands them to the modules in batches, off the path of a message.
// A rank holds only so many events. When the modules fall behind it drops events and counts them, so a module that
// needs exact figures reads them from [Totals].
package trace

import (
	"context"
	"time"

	"github.com/mca/mca/framework"
)

// Framework opens the components that are named, and by default none.
var Framework = &framework.Framework[Module]{
	Name:        "trace",
	Description: "hears the calls that a program makes",
	Rule:        framework.PickNamed,
	PluginKind:  "trace",
	Uniform:     true,
	Place:       true, // A restart must not overwrite the files of the run that it goes on from.
}

// Component is a trace component.
type Component = framework.Component[Module]

// A Module takes a rank's batches. Its methods are called by one goroutine at a time. It stays open while the rank's
// transports are reopened. One that is closed before its first batch, as mca info does, must leave nothing behind.
type Module interface {
	// Record must not change the batch, or keep it after it has returned. The first batch comes before the program
	// starts, and has no events. An error ends the job.
	Record(ctx context.Context, b *Batch) error
	Close() error
}

// A Scoper is a Module that wants other batches than its own rank's, with all their events.
type Scoper interface {
	Scope() Scope
}

// A Scope says which batches a module gets.
type Scope struct {
	// WholeJob gives one module the batches of all ranks, with their times on its own host's clock. That module runs
	// in mca run if the command has the component, and then outlasts failures and restarts. Otherwise it runs in rank 0.
	// If it fails after its first batches, the job goes on without it.
	WholeJob bool
	// TotalsOnly says that the module ignores events. If all modules do, the ranks record none.
	TotalsOnly bool
}

// A Batch is what one rank has to tell. Here and below, ranks are those of the world communicator.
type Batch struct {
	Job         string
	Run         int // It counts the runs that mca run started before this one, after a failure or to move the job.
	Rank, Ranks int
	Host        string
	Start, End  int64 // Tracing began at Start, and the batch was made at End. Both are Unix times in nanoseconds.

	Events []Event // These have ended since the batch before, in this order.
	Totals Totals  // These cover all the time from Start to End.

	Final   bool   // The rank's program has ended. A rank that is killed sends no such batch.
	Failure string // It says why, if the program failed.
}

// A Kind is a sort of event.
type Kind uint8

// These are the kinds of event.
const (
	Call    Kind = iota // It is a call that neither of the next two describes, such as a collective.
	Send                // It is a call that sent a message, or started to.
	Receive             // It is a call that ended with a message received.
	Region              // It is a part of the program that mpi.Region has named.
	Pause               // The runtime held the program. The name is Snapshot, Restore, Reconfigure or Parked.
)

var kindNames = [...]string{"call", "send", "receive", "region", "pause"}

func (k Kind) String() string {
	if int(k) >= len(kindNames) {
		return "unknown"
	}
	return kindNames[k]
}

// None is the Peer or the Tag of an event that has none.
const None = -1

// An Event is a span of one rank's time.
type Event struct {
	Kind       Kind
	Name       string // It is valid UTF-8, such as Send, Allreduce or a region's name.
	Start, End int64  // They are Unix times in nanoseconds.
	// Track keeps apart events that overlap, because they nest or belong to different goroutines.
	// Regions have tracks of their own. Both sets are numbered from 0.
	Track int

	Comm      uint64 // It is the same in all members of the communicator, and 0 for the world.
	Peer, Tag int    // The peer of a collective is its root.
	Bytes     int
	// Sequence numbers the messages that have the same sender, receiver, Comm and Tag, from 1. So it pairs a Send
	// with its Receive even when events are dropped. It is 0 if it is not known.
	Sequence uint64
}

// Totals are counted where the calls are made, and so are exact.
type Totals struct {
	Waiting time.Duration // For this long some call was under way, and the program was not paused.
	Paused  time.Duration // For this long the runtime held the program.
	Dropped uint64        // It counts the events that were left out of batches.

	Calls, Regions, Pauses []Total
	Peers                  []Peer // It lists the ranks that this one has dealt with, in ascending order.
}

// A Total sums the events that have one name.
type Total struct {
	Name         string
	Count, Bytes uint64
	Time         time.Duration
}

// A Peer sums a rank's dealings with another.
type Peer struct {
	Rank                    int
	Sent, SentBytes         uint64 // These count the program's point-to-point messages, and not those inside collectives.
	Received, ReceivedBytes uint64
	// OtherBytes counts what collectives and one-sided calls addressed to the peer, by whichever route it went.
	// A reduction addresses nobody.
	OtherBytes uint64
	Waiting    time.Duration // It is the time in point-to-point and one-sided calls that had this peer.
}
