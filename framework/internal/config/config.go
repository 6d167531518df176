// Package config owns how a rank is set up: the program's options, the resolving of its parameters, and the
// checkpointer's parameters. All of it is local to one rank. Package rte compares the result across ranks.
package config

import (
	"context"
	"io"
	"syscall"

	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/params"
)

// Config is how a program or a test sets up a rank. Each mpi.Option changes it.
type Config struct {
	Settings []params.Setting // The program itself has set these parameters.
	FreeCut  bool             // Ranks may be saved at different safe points.
	Observer Observer         // It is nil unless the program is being observed.

	NoSafePoints bool    // The program cannot have any, since it is not Go.
	Outside      Outside // It may be nil.

	// IgnoreSignal is set if the signals belong to a program that is not Go. The rank then catches none,
	// and calls this for those of checkpoints. It ignores one unless the program handles it, and reports which.
	IgnoreSignal func(syscall.Signal) (ignored bool)

	// A test replaces these to run several ranks in one process.
	Registry  *framework.Registry
	Bootstrap bootstrap.Module // If it is nil, the bootstrap framework selects one.
	Stderr    io.Writer
	Exit      func(status int) // It does not return.

	// StoreSettings returns the settings by which a checkpoint directory names the store of its snapshots.
	StoreSettings func(dir string) []params.Setting
	// Inherit returns the settings that a restart takes over from its snapshot, given all the others.
	// Only rank 0 calls it.
	Inherit func(context.Context, *framework.Registry, framework.Settings) ([]params.Setting, error)
}

// Outside is state that ranks share outside their processes, and that their images must bring back all the same.
// It does not change from Hold to Release. Record is called once all ranks hold it, and Restore before any releases it.
type Outside interface {
	Hold()
	Record()
	Restore() error
	Release()
}

// An Observer hears what one rank's program does. Its methods may be called from any goroutine, and must not call
// the runtime. While a rank has one, all its safe points take the slow path.
type Observer interface {
	// Protect is given the program's variables, before any of them is restored.
	Protect(state *snapshot.State)
	// SafePoint is called at each safe point after Protect, with the number of safe points so far.
	// If it returns true, the job stops with a snapshot.
	SafePoint(count uint64) (stop bool)
	// Output is told of each message that the program sends, and of each result that it gets from a collective.
	Output(what string, digest uint64)
	// Return is called when a program that has called Protect returns, with its number of safe points.
	Return(count uint64)
}
