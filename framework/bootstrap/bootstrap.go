// Package bootstrap declares the framework that tells a process who it is in a
// job, and lets the ranks trade a few bytes before they can reach each other.
package bootstrap

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"github.com/mca/mca/framework"
)

// Framework picks the one component that understands how the process was started.
var Framework = &framework.Framework[Module]{
	Name:        "bootstrap",
	Description: "tells a rank who it is and who shares its host",
	Rule:        framework.PickOne,
	PluginKind:  "bootstrap",
	Place:       true,
}

// Component is a bootstrap component.
type Component = framework.Component[Module]

// A Module is one rank's channel to whatever started the job. Its methods are
// called by one goroutine at a time, except that Abort may be called at any time.
type Module interface {
	// Join enters the job. It is called once, first.
	Join(ctx context.Context) (Identity, error)
	// Put publishes a value under a key of this rank's, which is at most 32
	// letters, digits, dots and dashes, and is put only once. Keys such as
	// "oob.1" and "oob.2" are a series, of which a module need keep only the last two.
	Put(ctx context.Context, key string, value []byte) error
	// Fence returns once all ranks have called it. Every value put before is then visible.
	Fence(ctx context.Context) error
	// Get returns what a rank put, or ErrNotFound.
	Get(ctx context.Context, rank int, key string) ([]byte, error)
	// Abort reports that this rank failed, and asks for the job to be ended.
	Abort(f Failure) error
	// Close leaves the job. Unless Abort came first, the rank has finished.
	Close() error
}

// ErrNotFound is Get's error for a key that was not put.
var ErrNotFound = errors.New("no such key")

// A Lifeline is a Module whose launcher watches over the rank, and shows the
// user what it passes to Abort.
type Lifeline interface {
	// Ended is closed when the launcher ends the job or is gone.
	Ended() <-chan struct{}
}

// A Reporter is a Module whose launcher follows the job's progress, so as to start it again.
type Reporter interface {
	// Report passes on rank 0's news, for job.Keeper to read. It may be called at any time.
	Report(news []byte) error
}

// MaxRanks is the most that a job can have.
const MaxRanks = 1 << 20

// Identity is a rank's place in a job.
type Identity struct {
	Job        string
	Rank, Size int
	Local      []int  // the ranks on this host, ascending, Rank among them
	Secret     Secret // known to the job's members alone
	Epoch      int    // rises at each restart, so that an old connection is refused
	Launcher   int    // pid of the process that started this host's ranks, or 0
}

// OneHost reports whether the whole job runs on this host.
func (id Identity) OneHost() bool { return len(id.Local) == id.Size }

// LocalIndex returns rank's position in Local, and whether it is there.
func (id Identity) LocalIndex(rank int) (int, bool) { return slices.BinarySearch(id.Local, rank) }

// A Secret authenticates a job's connections. It prints as a placeholder, so
// that it stays out of logs.
type Secret []byte

// NewSecret returns a random secret.
func NewSecret() Secret {
	s := make(Secret, 32)
	rand.Read(s)
	return s
}

func (Secret) String() string { return "(secret)" }

// A Failure is a rank's account of why it cannot go on.
type Failure struct {
	Status  int    // the exit status that the job should have
	Message string // one line
	Detail  string // such as a panic's stack
	// Consequence marks a failure that another rank's caused. The launcher
	// shows it only if it never learns the cause.
	Consequence bool
	// JobWide marks a mistake that is no one rank's, such as a bad parameter.
	JobWide bool
	// Crash marks a failure that the program did not choose, so that another try may succeed.
	Crash bool
}
