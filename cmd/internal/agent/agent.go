package agent

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/hashicorp/yamux"

	"github.com/mca/mca/cmd/internal/agent/proc"
	mcaboot "github.com/mca/mca/components/bootstrap/mca"
	"github.com/mca/mca/framework/stream"
)

// grace is how long ranks have between losing their lifelines and SIGKILL.
const grace = 700 * time.Millisecond

type agent struct {
	request StartRequest
	family  *proc.Family
	imaging *imaging // It is nil unless the run's snapshots are images.

	sending sync.Mutex
	events  *cbor.Encoder

	mu         sync.Mutex
	processes  map[int]*proc.Process // The keys are ranks.
	ending     bool
	stopSignal syscall.Signal // Ranks that start after it was sent must get it too.
	suspended  bool           // Ranks that start meanwhile must be stopped too.
	saving     bool           // The crs module is at work, and would lose track of a rank that stopped or continued.
	postponed  syscall.Signal // It is the latest SIGSTOP or SIGCONT that came meanwhile.
	running    sync.WaitGroup
}

// Serve runs an agent until the launcher hangs up, and leaves no rank alive.
func Serve() error {
	// Batch systems signal every process of a job, and it is the ranks that
	// must answer. The signals are caught, because the ranks would inherit ignoring them.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT,
		syscall.SIGPIPE)
	if err := greet(os.Stdout); err != nil {
		return err
	}
	session, err := yamux.Server(Pipe{os.Stdin, os.Stdout, []io.Closer{os.Stdin, os.Stdout}}, Multiplexing())
	if err != nil {
		return err
	}
	control, err := session.Accept()
	if err != nil {
		return nil // A launcher that gave up says why itself.
	}
	a := &agent{events: cbor.NewEncoder(control), processes: map[int]*proc.Process{}}
	commands := Decoding.NewDecoder(control)
	if commands.Decode(&a.request) != nil {
		return nil // A launcher that gave up says why itself.
	}
	if a.request.Images == nil {
		a.family = proc.NewFamily(nil)
		a.running.Go(func() { a.startAll(session) })
	} else {
		a.imaging = newImaging(a, session)
		a.family = proc.NewFamily(a.imaging.tree)
		a.running.Go(a.imaging.serve)
		defer a.imaging.removeFolder()
	}
	defer a.family.KillOrphans()
	received := make(chan Command)
	go func() {
		defer close(received)
		for c := (Command{}); commands.Decode(&c) == nil; c = (Command{}) {
			received <- c
		}
	}()
	if !a.commandLoop(received) {
		a.kill()
		return errors.New("the launcher fell silent, so its ranks were killed")
	}
	a.end((*proc.Process).Kill)
	a.running.Wait()
	return nil
}

// commandLoop carries out commands until the launcher hangs up. It returns false if the launcher falls silent instead.
func (a *agent) commandLoop(commands <-chan Command) bool {
	suspended := false // The launcher suspends itself after its ranks, and is then expected to be silent.
	for {
		var watchdog *stream.Watchdog
		silent := make(chan struct{})
		if a.request.SilenceLimit > 0 && !suspended {
			watchdog = stream.NewWatchdog(a.request.SilenceLimit, func() { close(silent) })
		}
		select {
		case <-silent:
			return false
		case c, open := <-commands:
			watchdog.Stop()
			switch {
			case !open:
				return true
			case c.Heartbeat:
				go a.send(Event{Heartbeat: true}) // A write to a cut connection must not block this loop.
			case c.Image != nil:
				a.imaging.steps <- *c.Image
			case c.Kill:
				a.kill()
			case c.End:
				a.end((*proc.Process).KillIfRunning)
			default:
				suspended = c.Signal == syscall.SIGSTOP
				a.signal(c)
			}
		}
	}
}

func (a *agent) shareCPUs() []proc.CPUShare {
	shares, contended := proc.ShareCPUs(len(a.request.Ranks), a.request.CPUsPerRank, a.request.BindToCore)
	if contended {
		a.send(Event{Warning: "another job is bound to some of the same cores, so both will be slow; " +
			"use fewer ranks, or leave out --bind-to"})
	}
	return shares
}

// spec describes the host's local'th rank.
func (a *agent) spec(local int, cpus proc.CPUShare) proc.Spec {
	rank := a.request.Ranks[local]
	env := append(slices.Concat(os.Environ(), a.request.Inherited, rank.Env, a.request.Env),
		fmt.Sprint("MCA_RANK=", rank.Number), fmt.Sprint("MCA_LOCAL_RANK=", local),
		fmt.Sprint("MCA_LOCAL_SIZE=", len(a.request.Ranks)), mcaboot.EnvFD+"=3")
	return proc.Spec{
		Argv: rank.Argv, Env: env, Dir: a.request.Dir, Path: a.request.Path, CPUs: cpus, Terminals: a.request.Terminals,
		Warn: func(text string) { a.send(Event{Warning: fmt.Sprint("rank ", rank.Number, " ", text)}) },
	}
}

func (a *agent) startAll(session *yamux.Session) {
	shares := a.shareCPUs()
	for local, rank := range a.request.Ranks {
		streams, err := NextStreams(rank, session.Accept)
		if err != nil {
			return
		}
		p, event := a.start(rank.Number, a.spec(local, shares[local]), streams)
		a.send(event)
		if event.Ended {
			streams.Close()
		} else {
			a.follow(rank.Number, p)
		}
	}
}

// follow reports a rank's end, when that comes.
func (a *agent) follow(rank int, p *proc.Process) {
	a.running.Go(func() {
		p.Wait(func(exit proc.Exit) { a.send(Event{Rank: rank, Ended: true, Exit: exit}) })
	})
}

// start starts one rank, unless the run is ending. The event says how that went.
func (a *agent) start(rank int, spec proc.Spec, streams proc.Streams) (*proc.Process, Event) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.ending {
		return nil, Event{Rank: rank, Ended: true, Exit: proc.Exit{Killed: true}}
	}
	p, exit := a.family.Start(spec, streams)
	if p == nil {
		return nil, Event{Rank: rank, Ended: true, Exit: exit}
	}
	a.processes[rank] = p
	if a.stopSignal != 0 {
		p.Signal(a.stopSignal)
	}
	if a.suspended {
		p.Signal(syscall.SIGSTOP)
	}
	return p, Event{Rank: rank, Pid: p.Pid()}
}

func (a *agent) send(e Event) {
	a.sending.Lock()
	defer a.sending.Unlock()
	_ = a.events.Encode(e) // If the launcher has gone, Serve's read fails too.
}

// stopAll lets no more ranks start, and calls do for each that has started.
func (a *agent) stopAll(do func(*proc.Process)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.ending = true
	if a.imaging != nil {
		a.imaging.cancel()
	}
	for _, p := range a.processes {
		do(p)
	}
}

func (a *agent) signal(c Command) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if c.Signal == syscall.SIGTERM || c.Signal == syscall.SIGINT || c.Signal == syscall.SIGHUP {
		a.stopSignal = c.Signal
	}
	if c.Signal == syscall.SIGSTOP || c.Signal == syscall.SIGCONT {
		a.suspended = c.Signal == syscall.SIGSTOP
		if a.saving {
			a.postponed = c.Signal
			return
		}
	}
	for rank, p := range a.processes {
		p.Resize(c.Terminals)
		p.SignalMember(c.Pids[rank], c.Signal)
	}
}

// postponeSuspension keeps SIGSTOP and SIGCONT from the ranks until the result is called.
func (a *agent) postponeSuspension() (end func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.saving = true
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		for _, p := range a.processes {
			p.Signal(a.postponed) // Signal 0 is none.
		}
		a.saving, a.postponed = false, 0
	}
}

func (a *agent) kill() { a.stopAll((*proc.Process).Kill) }

// end closes the ranks' lifelines, and calls kill for each rank a little later.
func (a *agent) end(kill func(*proc.Process)) {
	a.stopAll((*proc.Process).HangUp)
	stream.NewWatchdog(grace, func() { a.stopAll(kill) })
}
