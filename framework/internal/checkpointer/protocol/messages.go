// Package protocol owns the protocol that brings a job to a standstill at which a
// snapshot can be taken. Its two sides, [Coordinator] and [Participant], do no I/O and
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
// freeze.go has the steps for a job that has no safe points.
package protocol

import (
	"errors"
	"syscall"
	"time"

	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/framework/internal/fault"
	"github.com/mca/mca/params"
)

// These are the oob tags of the messages in this file.
const (
	OrderTag   = "cut.order"
	ReportTag  = "cut.report"
	SignalTag  = "cut.signal"
	StopTag    = "cut.stop"
	BalanceTag = "cut.balance"
)

// ErrNoDir is either side's answer when a snapshot is asked of a job that has nowhere to put one.
var ErrNoDir = errors.New("checkpoint_dir is not set; start the job with --param checkpoint_dir=DIR")

// ErrNoSafePoints says why a program that cannot protect its variables has no snapshot.
var ErrNoSafePoints = errors.New("a program that has no safe points is saved whole, with --param crs=criu")

// A Goal is what an attempt is for. Goals that meet are merged.
type Goal struct {
	Snapshot bool
	Stop     bool // The job stops after the snapshot.
	Reopen   bool // The ranks close their transports and open them again.
}

// OrderKind names a message from the coordinator.
type OrderKind int

// These are the orders. The package's comment says what each does.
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
	Freeze
	Settle
	Seal
	Save
)

// An Order goes from the coordinator to a rank.
type Order struct {
	Kind    OrderKind
	Attempt int
	Goal    Goal   // It is as much of the goal as still holds.
	Free    bool   // For Ask, it picks the free cut.
	Count   uint64 // For Target, it is the safe point. For Drain and Settle, it counts the messages to be received.
	Call    int    // The attempt serves this call of mpi.Checkpoint, or none if it is 0.

	Place    snapshot.Place   // For Write, it is where the data goes.
	Err      *fault.Error     // For End, it says why the attempt failed.
	KeepData bool             // For End, it says that a manifest may yet name the failed attempt's data.
	Settings []params.Setting // For End and Save, they are given to the reopened transports.

	// For a frozen rank's End and Save, Begun says after how many collectives each communicator changes its algorithms.
	Begun    map[uint64]uint64
	Moving   bool     // For Save, it says that the job stops only to be moved.
	Requests []string // For Save, they are the IDs of the tools' requests.
}

// ReportKind names a message to the coordinator.
type ReportKind int

// These are the reports.
const (
	Counted ReportKind = iota
	Parked
	Blocked
	Arrived // The rank is in mpi.Checkpoint. This report needs no attempt.
	Left    // The rank will not take part, since its program has returned or its context has ended.
	Quiet
	Captured
	Written
	Settled
)

// AnyRank is what a receive from any source waits on.
const AnyRank = -1

// A Report goes from a rank to the coordinator.
type Report struct {
	Kind    ReportKind
	Attempt int
	Rank    int
	Count   uint64 // For Counted and Parked, it is how many safe points the rank has entered.
	Call    int    // For Arrived and Left, it is the number of the call of mpi.Checkpoint.
	Bare    bool   // For Counted, it says that the program has had no safe point and has not called mpi.Protect.
	Stop    bool   // For Arrived, it asks for a stop after the snapshot.
	Err     *fault.Error

	Starved     bool              // For Parked, it says that the rank is in SafeRecv, and a Step brought no message.
	Waits       []Wait            // For Blocked, they are the rank's calls. There are none if it is running again.
	Sent        map[int]uint64    // For Parked and Quiet, it counts the messages sent to each peer.
	Collectives map[uint64]uint64 // For Quiet, it counts the collectives on each communicator.
	Sizes       map[uint64]int    // For a frozen rank's Quiet, it has each communicator's size.
	Share       *snapshot.Share   // For Written, it is the rank's part of the manifest.
}

// A Wait is a call that only another rank's program can end.
type Wait struct {
	Rank     int    // It may be AnyRank.
	Received uint64 // So many messages have come from that rank.
	Absorbed bool   // The call is a send that ends once that rank parks.
	What     string // It describes the call to the user.
}

// BurstTime is how far apart two ranks may get what is one signal.
const BurstTime = time.Second

// A Signal is a rank's word to the coordinator that it has caught one.
type Signal struct {
	Stop   bool
	Number syscall.Signal // It is the stop signal, or 0 if an observer asks for the stop.
}

// A StopState is what the coordinator tells the ranks once a stop signal has come.
type StopState struct {
	Signal   syscall.Signal
	Snapshot int  // It is the latest that the run has saved or restored, or 0.
	Fresh    bool // That one became durable after the signal.
}

// A Balance is a rank's count of its messages between a restore and a safe point.
type Balance struct {
	Net     int  // It is the messages sent less those received.
	Waiting int  // So many saved messages were waiting to be received after the restore.
	AtSite  bool // The safe point is the snapshot's own, and not the first.
}
