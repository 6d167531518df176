package protocol

// A Seat is a rank's side of the protocol: it decides whether the program may
// leave a safe point. It is not safe for concurrent use.
type Seat struct {
	attempt int // that the rank is in, or 0
	rule    rule
	target  uint64
	parked  bool
	step    bool // it has been released for one

	call     int  // mpi.Checkpoint calls so far
	inCall   bool // the latest is unanswered
	finished bool
}

// A rule says which safe point the rank parks at.
type rule int

const (
	nowhere   rule = iota
	undecided      // it may not leave the next until it hears
	atTarget
	atNext
)

// A Verdict is what the program must do at a safe point.
type Verdict int

// The verdicts.
const (
	Go   Verdict = iota
	Hold         // wait for the next order, and ask again
	Park         // report Parked, and then as Hold
	Try          // as Go; but SafeRecv only takes a message that is there, and otherwise asks again
)

// Attempt returns the attempt that the rank is in, or 0.
func (s *Seat) Attempt() int { return s.attempt }

// Wanted reports whether safe points must consult the Seat.
func (s *Seat) Wanted() bool { return s.rule != nowhere }

// Expected reports whether the coordinator is waiting for this rank to come to rest.
func (s *Seat) Expected() bool {
	return s.attempt != 0 && !s.parked && !s.inCall && !s.finished
}

// InCall reports whether the program must stay in mpi.Checkpoint.
func (s *Seat) InCall() bool { return s.inCall }

// At judges the program's arrival at its count'th safe point.
func (s *Seat) At(count uint64) Verdict {
	switch {
	case s.step:
		s.step = false
		return Try
	case s.parked || s.rule == undecided:
		return Hold
	case s.rule == atNext || s.rule == atTarget && count >= s.target:
		s.parked = true
		return Park
	}
	return Go
}

// Checkpoint notes that the program has entered mpi.Checkpoint, and returns the report to send.
func (s *Seat) Checkpoint() Report {
	s.call++
	s.inCall = true
	return Report{Kind: Arrived, Call: s.call}
}

// Leave returns the report that calls off the attempt which the rank is held in.
func (s *Seat) Leave(why string) Report {
	r := Report{Kind: Left, Attempt: s.attempt, Err: why}
	if s.inCall {
		r.Call = s.call
	}
	return r
}

// Returned is why a rank that has finished leaves an attempt.
const Returned = "its program has returned"

// Finish notes that the program has returned, and says whether the report must be sent.
func (s *Seat) Finish() (Report, bool) {
	s.finished = true
	return s.Leave(Returned), s.attempt != 0
}

// Hear takes an order, and says whether the report must be sent in reply. For
// Ask, count is the safe points entered, read in the same atomic step that
// makes the next one consult the Seat.
func (s *Seat) Hear(o Order, count uint64) (Report, bool) {
	switch o.Kind {
	case Ask, Gather:
		s.attempt, s.rule, s.parked, s.step = o.Attempt, nowhere, false, false
		if s.finished {
			return s.Finish()
		}
		if o.Kind == Ask {
			if s.rule = undecided; o.Free {
				s.rule = atNext
			}
			return Report{Kind: Counted, Attempt: s.attempt, Count: count}, true
		}
	case Target:
		s.rule, s.target = atTarget, o.Count
	case Step:
		s.parked, s.step = false, true
	case Resume, End:
		if o.Attempt != 0 {
			s.attempt, s.rule, s.parked, s.step = 0, nowhere, false, false
		}
		s.inCall = s.inCall && (o.Kind != End || o.Call != s.call)
	default:
	}
	return Report{}, false
}
