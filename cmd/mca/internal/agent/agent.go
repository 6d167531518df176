package agent

import (
	"encoding/gob"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/yamux"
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
	session, err := yamux.Server(Pipe{os.Stdin, os.Stdout}, Multiplexing())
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
	for c := (Command{}); commands.Decode(&c) == nil; c = (Command{}) {
		if c.End {
			a.end()
		} else {
			a.signal(c)
		}
	}
	a.end()
	a.running.Wait()
	return nil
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

func (a *agent) each(do func(*process)) {
	a.mu.Lock()
	defer a.mu.Unlock()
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

func (a *agent) end() {
	a.mu.Lock()
	a.ending = true
	a.mu.Unlock()
	a.each((*process).hangUp)
	time.AfterFunc(grace, func() { a.each((*process).kill) })
}
