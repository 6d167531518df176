package control

import (
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/mca/mca/framework/internal/contact"
	"github.com/mca/mca/framework/internal/cut"
	"github.com/mca/mca/params"
)

// A signal may reach the launcher, one rank or every process at once. Each rank
// passes on what it gets, and the coordinator merges them.

// burstTime is how far apart two ranks may get what is one signal.
const burstTime = time.Second

func parseSignals(p params.Param[[]string], set *params.Set) (signals []os.Signal, err error) {
	for _, word := range p.Get(set) {
		number := contact.ParseSignal(word)
		if number == 0 {
			return nil, params.Errorf("%s has %q, which is no signal that can be caught; write, for example, USR1,USR2", p.Name, word)
		}
		signals = append(signals, number)
	}
	return signals, nil
}

func (c *Control) watchSignals() error {
	snapshots, err := parseSignals(snapshotSignals, c.params())
	if err != nil {
		return err
	}
	stops, err := parseSignals(stopSignals, c.params())
	if c.Dir() == "" {
		stops = nil // they end the job as they would any other
	}
	if err != nil || !c.rt.OwnProcess() || len(snapshots)+len(stops) == 0 {
		return err
	}
	// They stay caught to the end, or a late one would kill a rank that is exiting properly.
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, append(snapshots, stops...)...)
	c.workers.Go(func() {
		for {
			select {
			case s := <-signals:
				if number, ok := s.(syscall.Signal); ok && slices.Contains(stops, s) {
					c.stopOn(number)
					return
				}
				c.signal(false)
			case <-c.ctx.Done():
				return
			}
		}
	})
	return nil
}

func (c *Control) signal(stop bool) {
	_ = send(c, 0, signalTag, stop) // while the oob restarts it is lost; a stop is repeated
}

// stopOn sees to it that the rank ends within the grace period, one way or another.
func (c *Control) stopOn(s syscall.Signal) {
	c.mu.Lock()
	protected, finished := c.state != nil, c.finished
	c.mu.Unlock()
	name, limit := contact.SignalName(s), grace.Get(c.params())
	if !protected && !finished {
		c.rt.Halt(StatusStopped, "stopped by "+name+" before there was anything new to save; run the job again")
	}
	for deadline := time.After(limit); ; {
		c.signal(true)
		select {
		case <-time.After(time.Second):
		case <-c.ctx.Done():
			return
		case <-deadline:
			if c.Stopped() {
				c.rt.Halt(StatusStopped, c.StoppedMessage())
			}
			c.rt.Halt(128+int(s), fmt.Sprintf("stopped by %s with no new snapshot, since none could be taken within checkpoint_grace=%v", name, limit))
		}
	}
}

// StoppedMessage tells the user how to go on, with the flags that a restart needs and does not inherit.
func (c *Control) StoppedMessage() string {
	command := "mca restart "
	for _, e := range c.params().Entries() {
		if kind := e.Setting.Source.Kind; (kind == params.FromFlag || kind == params.FromParamFile) && (e.Name == "plugin_path" || e.Place && strings.HasPrefix(e.Name, "store")) {
			command += "--param " + e.Name + "=" + e.Value + " "
		}
	}
	return "stopped after a snapshot; to go on, run: " + command + c.Dir()
}

func (d *coordinator) signalled(rank int, stop bool) {
	switch {
	case stop:
		if !d.stopSignalled {
			d.stopSignalled = true
			d.insistOnStop()
			// In time to say who was waiting for whom.
			d.schedule(&d.lastChance, grace.Get(d.params())*9/10, func() { d.protocol.TimeOut(d.attempt, "most of checkpoint_grace") })
		}
	case time.Since(d.burstAt) < burstTime && !d.burst[rank]:
		d.burst[rank] = true
	default:
		if d.burst, d.burstAt = map[int]bool{rank: true}, time.Now(); d.Dir() != "" {
			d.protocol.Request(cut.Goal{Snapshot: true})
		} else if d.Protected() {
			d.log().Warn("a signal asked for a snapshot, but " + needDir)
		}
	}
}

// Protected reports whether the program has protected its variables.
func (c *Control) Protected() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.state != nil
}
