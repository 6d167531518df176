package coordinator

import (
	"cmp"
	"syscall"
	"time"

	"github.com/mca/mca/framework/internal/checkpointer/protocol"
	"github.com/mca/mca/framework/internal/config"
)

// signals merges what the ranks pass on, since one signal may reach one rank or every rank at once.
type signals struct {
	stopAsked   bool           // A rank has asked for a stop.
	stopSignal  syscall.Signal // It is 0 if an observer asked, and not a signal.
	savedSince  bool           // A snapshot has become durable since then.
	graceEnding timer

	burst      map[int]bool // These ranks have passed on the latest snapshot signal.
	burstStart time.Time
}

// Signal takes a signal that a rank has passed on.
func (c *Coordinator) Signal(rank int, signal protocol.Signal) {
	switch s := &c.signals; {
	case signal.Stop && s.stopAsked:
	case signal.Stop:
		s.stopAsked, s.stopSignal = true, signal.Number
		c.env.Log().Debug("a stop signal has come", "to", rank)
		c.announceStop()
		c.insistOnStop()
		s.graceEnding.set(c.env.Clock.AfterRunning, config.Grace.Get(c.env.Params())*9/10, c.explainDelay)
	case c.since(s.burstStart) < protocol.BurstTime && !s.burst[rank]:
		s.burst[rank] = true
	default:
		s.burst, s.burstStart = map[int]bool{rank: true}, c.env.Clock.Now()
		if c.hasDir() {
			c.requestDue(protocol.Goal{Snapshot: true})
		} else if c.env.Launcher.Progress().Protected {
			c.env.Log().Warn("a signal asked for a snapshot, but " + protocol.ErrNoDir.Error())
		}
	}
}

// StopState says what has been saved, for the message with which a signalled job ends.
func (c *Coordinator) StopState() protocol.StopState {
	progress := c.env.Launcher.Progress()
	stop := protocol.StopState{Signal: c.signals.stopSignal, Snapshot: progress.Saved, Fresh: c.signals.savedSince}
	if progress.Protected {
		stop.Snapshot = cmp.Or(stop.Snapshot, progress.From)
	}
	return stop
}

// announceStop lets any rank whose grace period runs out say truly what has been saved.
func (c *Coordinator) announceStop() {
	if c.signals.stopSignal == 0 {
		return
	}
	stop := c.StopState()
	for rank := range c.env.Ranks {
		c.env.Transport.Stop(rank, stop)
	}
}

// explainDelay says what holds up a stop, while there is still time to.
func (c *Coordinator) explainDelay() {
	switch delay := c.protocol.Delay(); {
	case c.returned != nil:
		c.env.Log().Warn("checkpoint_grace is nearly over: " + c.returned.Message)
	case delay != "":
		c.env.Log().Warn("checkpoint_grace is nearly over: " + delay)
	case !c.Idle() && c.attempt.shares != nil:
		c.env.Log().Warn("checkpoint_grace is nearly over, and the store has not finished with the snapshot")
	}
}
