package agent

import (
	"encoding/gob"
	"errors"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/mca/mca/framework/stream"
)

// grace is how long ranks have between losing their lifelines and SIGKILL.
const grace = 700 * time.Millisecond

type agent struct {
	orders Orders

	sending sync.Mutex
	events  *gob.Encoder // gob, because arguments and paths need not be UTF-8

	mu        sync.Mutex
	processes []*process
	ending    bool
	stop      syscall.Signal // that ranks yet to start must get too
	running   sync.WaitGroup
}

// Serve runs an agent until the launcher hangs up, and leaves no rank alive.
func Serve() error {
	// Batch systems signal every process of a job, and it is the ranks that
	// must answer. Catching, unlike ignoring, is not inherited.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGPIPE)
	if err := greet(os.Stdout); err != nil {
		return err
	}
	session, err := yamux.Server(Pipe{os.Stdin, os.Stdout, []io.Closer{os.Stdin, os.Stdout}}, Multiplexing())
	if err != nil {
		return err
	}
	control, err := session.Accept()
	if err != nil {
		return nil //nolint:nilerr // a launcher that gave up says why itself
	}
	a := &agent{events: gob.NewEncoder(control)}
	commands := gob.NewDecoder(control)
	if commands.Decode(&a.orders) != nil {
		return nil //nolint:nilerr // as above
	}
	a.running.Go(func() { a.startAll(session) })
	heard := make(chan Command)
	go func() {
		defer close(heard)
		for c := (Command{}); commands.Decode(&c) == nil; c = (Command{}) {
			heard <- c
		}
	}()
	if !a.obey(heard) {
		a.kill()
		return errors.New("the launcher fell silent, so its ranks were killed")
	}
	a.end()
	a.running.Wait()
	return nil
}

// obey carries out commands until the launcher hangs up. It returns false if that falls silent instead.
func (a *agent) obey(commands <-chan Command) bool {
	beat := time.Tick(a.orders.Patience / Beats)
	for silent, suspended := 0, false; silent <= Beats || suspended; {
		select {
		case <-beat:
			silent++
		case c, open := <-commands:
			switch silent = 0; {
			case !open:
				return true
			case c.Beat:
				go a.send(Event{Beat: true}) // a cut connection must not stop the count
			case c.Kill:
				a.kill()
			case c.End:
				a.end()
			default:
				suspended = c.Signal == syscall.SIGSTOP
				a.signal(c)
			}
		}
	}
	return false
}

func (a *agent) startAll(session *yamux.Session) {
	shares := share(len(a.orders.Ranks), a.orders.CPUsPerRank, a.orders.BindToCore)
	for i, rank := range a.orders.Ranks {
		streams, err := NextStreams(rank.Number, session.Accept)
		if err != nil {
			return
		}
		p := &process{rank: rank, streams: streams}
		a.mu.Lock()
		event := Event{Rank: rank.Number, Ended: true, Killed: true}
		if !a.ending {
			event = p.start(a.orders, i, shares[i])
		}
		if !event.Ended {
			if a.processes = append(a.processes, p); a.stop != 0 {
				p.signal(a.stop)
			}
		}
		a.mu.Unlock()
		if a.send(event); event.Ended {
			p.closeStreams()
		} else {
			a.running.Go(func() { p.wait(a.send) })
		}
	}
}

func (a *agent) send(e Event) {
	a.sending.Lock()
	defer a.sending.Unlock()
	_ = a.events.Encode(e) // if the launcher has gone, Serve's read ends too
}

// stopAll lets no more ranks start, and does something to those that have.
func (a *agent) stopAll(do func(*process)) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.ending = true
	for _, p := range a.processes {
		do(p)
	}
}

func (a *agent) signal(c Command) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if c.Signal == syscall.SIGTERM || c.Signal == syscall.SIGINT || c.Signal == syscall.SIGHUP {
		a.stop = c.Signal
	}
	for _, p := range a.processes {
		// A pid is believed only if it is in the rank's group.
		if pid := c.Pids[p.rank.Number]; pid > 0 && p.holds(pid) {
			_ = syscall.Kill(pid, c.Signal) // it may just have ended
		} else {
			p.signal(c.Signal)
		}
	}
}

func (a *agent) kill() { a.stopAll((*process).kill) }

func (a *agent) end() {
	a.stopAll((*process).hangUp)
	stream.NewWatchdog(grace, a.kill)
}
