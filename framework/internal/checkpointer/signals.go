package checkpointer

import (
	"cmp"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/mca/mca/framework/internal/checkpointer/protocol"
	"github.com/mca/mca/framework/internal/config"
	"github.com/mca/mca/framework/internal/jobctl"
	"github.com/mca/mca/framework/internal/rte"
	"github.com/mca/mca/framework/stream"
	"github.com/mca/mca/params"
)

// A signal may reach the launcher, one rank or every process at once. Each rank
// passes on what it gets, and the coordinator merges them.

// burstTime is how far apart two ranks may get what is one signal.
const burstTime = time.Second

// stopRepeat is how often a rank passes on a stop signal.
const stopRepeat = 250 * time.Millisecond

// A signalState is what a rank knows of signals.
type signalState struct {
	caught   chan os.Signal
	latch    chan os.Signal // It keeps the first stop signal, for stopSignal to find.
	snapshot chan struct{}  // The control goroutine passes this on, so never while the oob is down.

	mu   sync.Mutex
	stop stopState
}

// A stopState is what the coordinator tells the ranks once a stop signal has come.
type stopState struct {
	Signal   syscall.Signal
	Snapshot int  // It is the latest that the run has saved or restored, or 0.
	Fresh    bool // That one became durable after the signal.
}

// A signalled is a rank's word of a signal.
type signalled struct {
	Stop   bool
	Signal syscall.Signal // A rehearsal stops without one.
}

func parseSignals(p params.Param[[]string], set *params.Set) (signals []os.Signal, err error) {
	for _, word := range p.Get(set) {
		number := jobctl.ParseSignal(word)
		if number == 0 {
			return nil, params.Errorf("%s has %q, which is no signal that can be caught; write, for example, USR1,USR2", p.Name, word)
		}
		signals = append(signals, number)
	}
	return signals, nil
}

func (c *Control) watchSignals() error {
	handle(c, stopTag, func(_ int, stop stopState) {
		c.signals.mu.Lock()
		defer c.signals.mu.Unlock()
		c.signals.stop = stop
	})
	snapshots, err := parseSignals(config.SnapshotSignals, c.params())
	if err != nil {
		return err
	}
	stops, err := parseSignals(config.StopSignals, c.params())
	if c.Dir() == "" {
		stops = nil // they end the job as they would any other
	}
	if err != nil || !c.rt.OwnProcess() || len(snapshots)+len(stops) == 0 {
		return err
	}
	c.signals.caught, c.signals.latch = make(chan os.Signal, 4), make(chan os.Signal, 1)
	signal.Notify(c.signals.caught, append(snapshots, stops...)...)
	if len(stops) > 0 {
		signal.Notify(c.signals.latch, stops...)
	}
	c.workers.Go(func() {
		for {
			select {
			case s := <-c.signals.caught:
				if number, ok := s.(syscall.Signal); ok && slices.Contains(stops, s) {
					c.stopOn(number)
					return
				}
				select {
				case c.signals.snapshot <- struct{}{}:
				default:
				}
			case <-c.ctx.Done():
				return
			}
		}
	})
	return nil
}

// ReleaseSignals gives the signals back to a process that goes on after its rank has closed.
// One that is about to exit keeps them caught, or a late one would kill it.
func (c *Control) ReleaseSignals() {
	release := func() {
		signal.Stop(c.signals.caught)
		signal.Stop(c.signals.latch)
	}
	if c.stopSignal() == 0 {
		release()
	} else { // Another copy of the same signal may be on its way.
		stream.NewWatchdog(burstTime, release)
	}
}

// stopSignal returns the stop signal that this rank has caught or been told of, or 0.
// If the program has seen one, so has this.
func (c *Control) stopSignal() syscall.Signal {
	signal.Stop(make(chan os.Signal)) // This waits for a signal that is being handed to its channels.
	c.signals.mu.Lock()
	defer c.signals.mu.Unlock()
	select {
	case s := <-c.signals.latch:
		if number, ok := s.(syscall.Signal); ok {
			c.signals.stop.Signal = cmp.Or(c.signals.stop.Signal, number)
		}
	default:
	}
	return c.signals.stop.Signal
}

// endSignal is stopSignal, or else one such as SIGINT that only the launcher knows of.
// It is 0 for a job with no checkpoint directory, whose end is its program's to judge.
func (c *Control) endSignal() syscall.Signal {
	if s := c.stopSignal(); s != 0 || c.Dir() == "" {
		return s
	}
	return c.rt.EndSignal()
}

func (c *Control) signal(stop bool) {
	_ = send(c, 0, signalTag, signalled{stop, c.stopSignal()}) // A stop is repeated, in case the oob is down.
}

// stopOn sees to it that the rank ends within the grace period, one way or another.
func (c *Control) stopOn(s syscall.Signal) {
	c.mu.Lock()
	protected, finished := c.state != nil, c.finished
	c.mu.Unlock()
	if !protected && !finished {
		message := "stopped by " + jobctl.SignalName(s) + " before there was anything new to save; run the job again"
		c.rt.Halt(&rte.JobError{Status: StatusStopped, Message: message})
	}
	limit, expired := config.Grace.Get(c.params()), make(chan struct{})
	defer stream.NewWatchdog(limit, func() { close(expired) }).Stop()
	for {
		c.signal(true)
		select {
		case <-time.After(stopRepeat):
		case <-c.ctx.Done():
			return
		case <-expired:
			c.rt.Halt(c.outOfGrace(s, limit))
		}
	}
}

func (c *Control) outOfGrace(s syscall.Signal, limit time.Duration) *rte.JobError {
	if c.Stopped() {
		return &rte.JobError{Status: StatusStopped, Message: c.StoppedMessage()}
	}
	c.signals.mu.Lock()
	stop := c.signals.stop
	c.signals.mu.Unlock()
	stop.Signal = s
	if stop.Fresh {
		return c.cutShort(stop, fmt.Sprint("no later one could be taken within checkpoint_grace=", limit))
	}
	return c.cutShort(stop, fmt.Sprint("none could be taken within checkpoint_grace=", limit))
}

// StoppedMessage tells the user how to go on, with the flags that a restart needs and does not inherit.
func (c *Control) StoppedMessage() string {
	return "stopped after a snapshot; to go on, run: " + c.restartCommand()
}

func (c *Control) restartCommand() string {
	command := "mca restart "
	for _, e := range c.params().Entries() {
		if kind := e.Setting.Source.Kind; (kind == params.FromFlag || kind == params.FromParamFile) && (e.Name == "plugin_path" || e.Place && strings.HasPrefix(e.Name, "store")) {
			command += "--param " + e.Name + "=" + e.Value + " "
		}
	}
	return command + c.Dir()
}

func (d *coordinator) signalled(rank int, s signalled) {
	switch {
	case s.Stop:
		if !d.stopSignalled {
			d.stopSignalled, d.stopSignal = true, s.Signal
			d.log().Debug("a stop signal has come", "to", rank)
			d.tellStop()
			d.insistOnStop()
			d.watch(&d.lastChance, config.Grace.Get(d.params())*9/10, d.explainDelay)
		}
	case time.Since(d.burstAt) < burstTime && !d.burst[rank]:
		d.burst[rank] = true
	default:
		if d.burst, d.burstAt = map[int]bool{rank: true}, time.Now(); d.Dir() != "" {
			d.requestDue(protocol.Goal{Snapshot: true})
		} else if d.Protected() {
			d.log().Warn("a signal asked for a snapshot, but " + needDir)
		}
	}
}

func (d *coordinator) stopState() stopState {
	d.told.Lock()
	defer d.told.Unlock()
	stop := stopState{Signal: d.stopSignal, Snapshot: d.told.Saved, Fresh: d.savedSinceSignal}
	if d.told.Protected {
		stop.Snapshot = cmp.Or(stop.Snapshot, d.told.From)
	}
	return stop
}

// tellStop lets any rank whose grace runs out say truly what has been saved.
func (d *coordinator) tellStop() {
	if d.stopSignal == 0 {
		return
	}
	stop := d.stopState()
	for rank := range d.rt.ID.Size {
		_ = send(d.Control, rank, stopTag, stop) // It is sent again after the oob has been down.
	}
}

// Protected reports whether the program has protected its variables.
func (c *Control) Protected() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.state != nil
}
