package protocol

import (
	"github.com/mca/mca/framework/internal/fault"
)

// A Participant is a rank's side of the protocol: it decides whether the program may
// leave a safe point. It is not safe for concurrent use.
type Participant struct {
	attempt int // The rank is in this attempt, or in none if it is 0.
	rule    rule
	target  uint64
	parked  bool
	step    bool // The rank has been released for one step.

	call     int  // It counts the calls of mpi.Checkpoint.
	inCall   bool // The latest call has not been answered.
	finished bool
	protects bool // The program has called mpi.Protect.
	bare     bool // The rank has reported itself so, and does not know yet whether it will be frozen.
}

// A rule says which safe point the rank parks at.
type rule int

const (
	nowhere   rule = iota
	undecided      // The rank may not leave its next safe point until it hears the target.
	atTarget
	atNext
)

// A Verdict is what the program must do at a safe point.
type Verdict int

// These are the verdicts.
const (
	Go   Verdict = iota // The program goes on.
	Hold                // It waits for the next order, and asks again.
	Park                // It reports Parked, and then does as for Hold.
	Try                 // It goes on, but SafeRecv only takes a message that has arrived, and otherwise asks again.
)

// Attempt returns the attempt that the rank is in, or 0.
func (p *Participant) Attempt() int { return p.attempt }

// Wanted reports whether safe points must consult the Participant.
func (p *Participant) Wanted() bool { return p.rule != nowhere }

// Expected reports whether the coordinator is waiting for this rank to park.
func (p *Participant) Expected() bool {
	return p.attempt != 0 && !p.parked && !p.inCall && !p.finished
}

// Protect notes that the program has called mpi.Protect, and reports whether that may begin. Otherwise it must ask
// again after the next order, since Protect needs the oob.
func (p *Participant) Protect() bool {
	p.protects = true
	return !p.bare
}

// InCall reports whether the program must stay in mpi.Checkpoint.
func (p *Participant) InCall() bool { return p.inCall }

// At judges the program's arrival at its count'th safe point.
func (p *Participant) At(count uint64) Verdict {
	switch {
	case p.step:
		p.step = false
		return Try
	case p.parked || p.rule == undecided:
		return Hold
	case p.rule == atNext || p.rule == atTarget && count >= p.target:
		p.parked = true
		return Park
	}
	return Go
}

// Checkpoint notes that the program has entered mpi.Checkpoint, and returns the report to send.
func (p *Participant) Checkpoint() Report {
	p.call++
	p.inCall = true
	return p.Arrival()
}

// Arrival returns the report of the latest call of mpi.Checkpoint.
func (p *Participant) Arrival() Report { return Report{Kind: Arrived, Call: p.call} }

// Leave returns the report that calls off the attempt which the rank is held in.
func (p *Participant) Leave(why *fault.Error) Report {
	r := Report{Kind: Left, Attempt: p.attempt, Err: why}
	if p.inCall {
		r.Call = p.call
	}
	return r
}

// Finish notes that the program has returned, and says whether the report must be sent.
func (p *Participant) Finish() (Report, bool) {
	p.finished = true
	return p.Leave(&fault.Error{Kind: fault.Returned, Message: "its program has returned"}), p.attempt != 0
}

// Hear takes an order, and says whether the report must be sent in reply. For
// Ask, count is the safe points entered, read in the same atomic step that
// makes the next one consult the Participant.
func (p *Participant) Hear(o Order, count uint64) (Report, bool) {
	switch o.Kind {
	case Ask, Gather:
		p.attempt, p.rule, p.parked, p.step, p.bare = o.Attempt, nowhere, false, false, false
		if p.finished {
			return p.Finish()
		}
		if o.Kind == Ask {
			p.rule = undecided
			if o.Free {
				p.rule = atNext
			}
			p.bare = count == 0 && !p.protects
			return Report{Kind: Counted, Attempt: p.attempt, Count: count, Bare: p.bare}, true
		}
	case Target:
		p.rule, p.target, p.bare = atTarget, o.Count, false
	case Freeze:
		p.rule, p.parked = nowhere, false
	case Step:
		p.parked, p.step = false, true
	case Resume, Save, End:
		if o.Attempt != 0 {
			p.attempt, p.rule, p.parked, p.step, p.bare = 0, nowhere, false, false, false
		}
		p.inCall = p.inCall && (o.Kind != End || o.Call != p.call)
	default:
	}
	return Report{}, false
}
