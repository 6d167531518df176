package protocol

import (
	"fmt"
	"slices"

	"github.com/mca/mca/framework/internal/fault"
)

// Effects is what a Coordinator does to the world. No method may call back into it.
type Effects interface {
	Send(rank int, o Order)
	// Begin says that an attempt has started. TimeOut may follow.
	Begin(attempt int)
	// Commit says that all ranks are parked, and that from now on requests wait for the next attempt.
	// If the goal has a snapshot of variables, Placed must follow.
	Commit(goal Goal)
	// Save says that the ranks are being told to have their images taken. Reopened must follow, unless they stop.
	Save(goal Goal)
	// Publish asks for the manifest, now that all data is durable. Published must follow.
	Publish()
	// Finish says how the attempt ended, as the ranks are told. If end.Goal.Reopen is set, Reopened must follow.
	Finish(end Order)
}

type phase int

const (
	idle phase = iota
	counting
	parking
	freezing
	settling
	quiescing
	draining
	writing
	saving
	publishing
	reopening
)

// A Coordinator runs one attempt at a time. It is not safe for concurrent use.
type Coordinator struct {
	effects Effects
	size    int
	free    bool
	async   bool
	images  bool

	wanted  Goal         // Requests that no attempt has taken on ask for this.
	arrived map[int]bool // These ranks are in the latest call of mpi.Checkpoint.
	call    int          // It is that call's number.
	decided int          // It is the number of the latest call that has been answered.
	stopped bool

	attempt int
	phase   phase
	progress
}

// progress is the state of one attempt.
type progress struct {
	goal        Goal
	call        int
	waiting     int // The phase waits for this many more reports.
	written     int
	target      uint64
	parked      map[int]Report
	blocked     map[int][]Wait // The free cut removes those that it has acted on.
	waits       map[int][]Wait // Each rank last reported these.
	arrivedOnce map[int]bool   // These have parked, and may since have been released for a step.
	moved       bool           // A rank's waits have changed since Stalled last looked.
	turn        int            // The search for a rank to release starts after this one.
	expect      map[int]uint64
	collectives map[uint64]Report // It has the first report on each communicator.

	bare    int // So many ranks have shown no sign of safe points.
	frozen  bool
	members map[uint64]membership
}

// NewCoordinator returns the coordinator of a job. free picks the free cut.
func NewCoordinator(size int, free bool, effects Effects) *Coordinator {
	return &Coordinator{effects: effects, size: size, free: free, async: true, arrived: map[int]bool{}}
}

// SetAsync says whether ranks may go on while their snapshot is written.
func (c *Coordinator) SetAsync(async bool) { c.async = async }

// Idle reports whether no attempt is under way.
func (c *Coordinator) Idle() bool { return c.phase == idle }

func (g Goal) with(o Goal) Goal {
	return Goal{g.Snapshot || o.Snapshot, g.Stop || o.Stop, g.Reopen || o.Reopen}
}

// Request asks for a goal. It joins the attempt under way, unless that has committed.
func (c *Coordinator) Request(g Goal) {
	if c.phase == counting || c.phase == parking {
		c.goal = c.goal.with(g)
		return
	}
	c.wanted = c.wanted.with(g)
	c.next()
}

// next starts an attempt, if one is wanted and can be.
func (c *Coordinator) next() {
	explicit := c.call > c.decided
	if c.phase != idle || c.stopped || !explicit && c.wanted == (Goal{}) {
		return
	}
	c.attempt++
	c.progress = progress{
		goal: c.wanted, parked: map[int]Report{}, arrivedOnce: map[int]bool{},
		blocked: map[int][]Wait{}, waits: map[int][]Wait{},
	}
	c.wanted = Goal{}
	c.effects.Begin(c.attempt)
	if !explicit {
		c.enter(counting, Order{Kind: Ask, Free: c.free})
		return
	}
	c.goal.Snapshot, c.progress.call = true, c.call
	c.enter(parking, Order{Kind: Gather})
	c.checkParked()
}

func (c *Coordinator) order(rank int, o Order) {
	o.Attempt, o.Goal, o.Call = c.attempt, c.goal, c.progress.call
	c.effects.Send(rank, o)
}

func (c *Coordinator) enter(p phase, o Order) {
	c.phase, c.waiting = p, c.size
	for rank := range c.size {
		if o.Kind == Drain || o.Kind == Settle {
			o.Count = c.expect[rank]
		}
		c.order(rank, o)
	}
}

// last counts a report, and says whether it was the phase's last.
func (c *Coordinator) last() bool {
	c.waiting--
	return c.waiting == 0
}

// Report takes a rank's report.
func (c *Coordinator) Report(r Report) {
	switch current := r.Attempt == c.attempt; {
	case r.Kind == Arrived:
		c.arrive(r)
	case r.Kind == Left && r.Call > c.decided && r.Call != c.progress.call:
		c.decided = r.Call // A rank has left the call before its attempt could begin.
		for rank := range c.arrived {
			c.refuse(rank, r.Call, r.Err)
		}
	case r.Kind == Left && c.phase > idle && c.phase < writing && (current || r.Call == c.progress.call && r.Call > 0):
		c.fail(r)
	case !current || c.phase == idle || c.phase > writing || r.Kind == Left:
	case r.Err != nil:
		c.fail(r)
	default:
		c.advance(r)
	}
}

func (c *Coordinator) advance(r Report) {
	switch r.Kind {
	case Counted:
		c.target = max(c.target, r.Count+1)
		if r.Bare {
			c.bare++
		}
		if c.last() {
			c.counted()
		}
	case Parked:
		delete(c.blocked, r.Rank)
		delete(c.waits, r.Rank)
		c.parked[r.Rank], c.arrivedOnce[r.Rank] = r, true
		c.checkParked()
	case Blocked:
		c.moved = c.moved || len(c.waits[r.Rank]) > 0 && !slices.Equal(c.waits[r.Rank], r.Waits)
		c.waits[r.Rank] = r.Waits
		c.blocked[r.Rank] = r.Waits
		if len(r.Waits) == 0 {
			delete(c.blocked, r.Rank)
		}
		c.checkParked()
	case Quiet:
		if c.frozen {
			c.frozenQuiet(r)
		} else {
			c.quiet(r)
		}
	case Settled:
		if c.last() {
			c.seal()
		}
	case Captured:
		if c.last() {
			c.captured()
		}
	default:
		c.written++
		if c.written == c.size {
			c.phase = publishing
			c.effects.Publish()
		}
	}
}

func (c *Coordinator) counted() {
	c.phase = parking
	switch {
	case c.mustFreeze():
		c.freeze()
	case !c.free:
		c.enter(parking, Order{Kind: Target, Count: c.target})
	case c.bare > 0: // These ranks wait to hear that they will not be frozen. Any safe point meets this target.
		c.enter(parking, Order{Kind: Target})
	}
	c.checkParked()
}

func (c *Coordinator) arrive(r Report) {
	if r.Call <= c.decided {
		c.refuse(r.Rank, r.Call, failure("the attempt had been given up before this rank arrived"))
		return
	}
	if r.Call > c.call {
		c.call, c.arrived = r.Call, map[int]bool{}
	}
	c.arrived[r.Rank] = true
	if (c.phase == counting || c.phase == parking) && c.progress.call == 0 { // The call absorbs the attempt.
		c.wanted, c.phase = c.wanted.with(c.goal), idle
	}
	if r.Stop {
		c.Request(Goal{Stop: true})
	}
	c.next()
	c.checkParked()
}

// refuse ends one rank's mpi.Checkpoint, outside any attempt.
func (c *Coordinator) refuse(rank, call int, why *fault.Error) {
	c.effects.Send(rank, Order{Kind: End, Call: call, Err: why})
}

func (c *Coordinator) checkParked() {
	switch {
	case c.phase != parking:
	case c.images && len(c.arrived) == c.size:
		c.freeze()
	case len(c.parked) == c.size || c.progress.call > 0 && len(c.arrived) == c.size:
		c.expect, c.collectives = map[int]uint64{}, map[uint64]Report{}
		c.effects.Commit(c.goal)
		c.enter(quiescing, Order{Kind: Quiesce})
	case c.free && c.progress.call == 0:
		c.unblock()
	}
}

func (c *Coordinator) quiet(r Report) {
	for peer, n := range r.Sent {
		c.expect[peer] += n
	}
	for comm, n := range r.Collectives {
		if first, ok := c.collectives[comm]; !ok {
			c.collectives[comm] = r
		} else if first.Collectives[comm] != n {
			c.end(failure("at their safe points rank %d had done %d collectives on a communicator "+
				"and rank %d had done %d", first.Rank, first.Collectives[comm], r.Rank, n))
			return
		}
	}
	if c.last() {
		c.enter(draining, Order{Kind: Drain})
	}
}

func (c *Coordinator) captured() {
	c.phase = writing
	switch {
	case !c.goal.Snapshot:
		c.end(nil)
	case c.frozen:
		c.save()
	case c.async && !c.goal.Stop && !c.goal.Reopen && c.progress.call == 0:
		c.enter(writing, Order{Kind: Resume})
	}
}

// Placed says that the store has a place for an attempt's snapshot, or why it has none.
func (c *Coordinator) Placed(attempt int, problem error) {
	switch {
	case attempt != c.attempt || c.phase < quiescing || c.phase > writing:
	case problem != nil:
		c.end(fault.Of(0, problem))
	default:
		for rank := range c.size {
			c.order(rank, Order{Kind: Write})
		}
	}
}

// Published takes the outcome of Effects.Publish: why there is no snapshot, or nil.
func (c *Coordinator) Published(problem error) { c.end(fault.Of(0, problem)) }

// Reopened says that the ranks have been through their restart.
func (c *Coordinator) Reopened() {
	if c.phase == saving {
		c.phase = publishing
		c.effects.Publish()
		return
	}
	c.phase = idle
	c.next()
}

// failure returns a failure that the coordinator itself has found.
func failure(format string, args ...any) *fault.Error {
	return &fault.Error{Kind: fault.Failed, Message: fmt.Sprintf(format, args...)}
}

func (c *Coordinator) fail(r Report) {
	c.end(&fault.Error{Kind: r.Err.Kind, Rank: r.Rank, Message: fmt.Sprintf("rank %d: %v", r.Rank, r.Err)})
}

func (c *Coordinator) end(problem *fault.Error) {
	c.goal.Stop = c.goal.Stop && problem == nil
	c.goal.Reopen = c.goal.Reopen && problem == nil && !c.goal.Stop
	c.stopped, c.decided = c.goal.Stop, max(c.decided, c.progress.call)
	c.effects.Finish(Order{Kind: End, Attempt: c.attempt, Goal: c.goal, Call: c.progress.call, Err: problem})
	end := Order{Kind: End, Err: problem}
	if c.goal.Reopen && c.frozen {
		end.Begun = c.begun()
	}
	c.enter(idle, end)
	if c.goal.Reopen {
		c.phase = reopening
	}
	c.next()
}
