// Package p2p owns point-to-point messaging above the btls: matching, flow
// control, the eager and rendezvous protocols, and waiting.
//
// One lock guards a rank's engine and its btl modules. Whoever calls does the
// work: a sender writes the frame itself, and a waiter polls the modules itself.
//
//	send.go      a message leaves, whole or as an offer
//	peer.go      frames queue for a btl that is busy
//	deliver.go   frames arrive
//	posted.go    receives wait for their messages
//	match.go     messages meet receives
//	transfer.go  a long message moves once it is matched, in frames
//	direct.go    or straight from buffer to buffer
//	chooser.go   whichever is faster
//	meet.go      ranks that share memory wait for each other
//	wait.go      a caller spins, yields, then parks
//	rest.go      the engine comes to rest for a checkpoint
//	label.go     a message's type goes ahead of it, for mpi_check
//	attend.go    a goroutine polls and sleeps when no caller does
package p2p

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/framework/btl"
	"github.com/mca/mca/framework/internal/hw"
	"github.com/mca/mca/params"
)

// Any is the wildcard for a source or a tag.
const Any = -1

// An Envelope is what messages are matched on.
type Envelope struct {
	Context     uint64 // the communicator; below 1<<56, and odd for its collectives
	Source, Tag int32  // Source is a rank in that communicator
}

// Status describes a message that was received or probed.
type Status struct {
	Source, Tag int32
	Size        int // as sent, in bytes
	Lost        int // of those, to a buffer that was too short
}

// ErrTruncated marks a message that was longer than the buffer that received it.
var ErrTruncated = errors.New("message truncated")

// A PeerError says that a call failed because of another rank.
type PeerError struct {
	Rank int // in the world communicator
	Err  error
}

func (e *PeerError) Error() string { return fmt.Sprintf("rank %d: %v", e.Rank, e.Err) }
func (e *PeerError) Unwrap() error { return e.Err }

var spinTime = params.Duration(params.Spec{
	Name: "mpi_spin", Default: "3ms", Max: "1h", Level: params.Tuner,
	Help: "How long a waiting rank polls before it sleeps. Waking up costs tens of microseconds.",
})

func init() { framework.Default.Declare(spinTime.Spec) }

// An Engine is one rank's end of all its channels. It is safe for concurrent use.
type Engine struct {
	rank    int
	log     hclog.Logger
	sleeper *sleeper
	kick    chan struct{} // ends the attendant's nap
	asleep  atomic.Bool   // the attendant is in the sleeper

	mu      hw.Lock
	failure error // once set, every call fails with it
	pool

	modules []framework.Selected[btl.Module] // nil while detached
	skipped []string
	peers   []*peer // by world rank, made on first use
	busy    []*peer // those with something to send

	matcher
	transfers
	waiting
	processor
	resting
	meetings []*request
	labels   map[labelKey][]string

	finished    bool // the program has returned
	warnedAlone bool // that all other programs have
}

// New returns a rank's engine. It needs Attach before use.
func New(id bootstrap.Identity, log hclog.Logger) (*Engine, error) {
	s, err := newSleeper()
	if err != nil {
		return nil, err
	}
	return &Engine{processor: newProcessor(id), rank: id.Rank, log: log, sleeper: s, kick: make(chan struct{}, 1), peers: make([]*peer, id.Size)}, nil
}

// Attach puts started modules to work.
func (e *Engine) Attach(modules *framework.Selection[btl.Module], set *params.Set) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.modules, e.skipped = modules.Modules, modules.Skipped
	e.spinTime = spinTime.Get(set)
	if float64(e.together) > cpuQuota() {
		e.spinTime = min(e.spinTime, e.pollTime) // spinning would use up the others' time
		e.log.Debug("hardly spinning", "cpu_quota", cpuQuota())
	}
	if err := e.reroute(); err != nil {
		e.modules = nil
		return err
	}
	e.attendant.Go(e.attend)
	return nil
}

// Detach takes the modules out of use, so that they can be closed.
func (e *Engine) Detach() {
	e.mu.Lock()
	e.modules, e.busy = nil, nil
	e.summon()
	e.mu.Unlock()
	e.attendant.Wait()
}

// abandoned keeps the collector from reusing buffers that a peer may still be writing.
var abandoned sync.Map

// Fail ends every pending call, and every later one, with err.
func (e *Engine) Fail(err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.fail(err)
}

func (e *Engine) fail(err error) {
	if e.failure != nil {
		return
	}
	// The modules are never polled again, since they may point into the buffers that this gives back.
	e.failure = err
	if e.gate != nil {
		close(e.gate)
		e.gate = nil
	}
	for _, r := range e.requests {
		if r.state != done {
			if r.direct && r.pinned {
				abandoned.Store(&r.buf[0], nil)
			}
			e.complete(r, err)
		}
	}
	e.meetings = nil
}

// Close fails whatever is pending and ends the engine.
func (e *Engine) Close() error {
	e.Fail(errors.New("the job has ended"))
	e.Detach()
	return e.sleeper.close()
}

// Transport returns the name of the btl that reaches a rank, or "" if none does.
func (e *Engine) Transport(rank int) string {
	e.mu.Lock()
	defer e.mu.Unlock()
	if p, err := e.peer(rank); err == nil {
		return p.transport
	}
	return ""
}

// Using reports whether a pending transfer has a buffer that wanted picks out.
func (e *Engine) Using(wanted func(buf []byte) bool) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.ContainsFunc(e.pending(), func(r *request) bool { return wanted(r.buf) })
}

// Counters returns the modules' counters, named btl_<component>_<counter>.
func (e *Engine) Counters() map[string]uint64 {
	e.mu.Lock()
	defer e.mu.Unlock()
	all := map[string]uint64{}
	for _, m := range e.modules {
		if c, ok := m.Module.(btl.Counter); ok {
			for name, value := range c.Counters() {
				all["btl_"+m.Name+"_"+name] = value
			}
		}
	}
	return all
}
