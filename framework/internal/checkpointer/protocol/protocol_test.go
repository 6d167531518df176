package protocol_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/mca/mca/framework/internal/checkpointer/protocol"
	"github.com/mca/mca/framework/internal/fault"
)

// The simulation runs model programs, the protocol and every channel in a
// seeded random order, and checks each cut that the coordinator commits to.

type opKind int

const (
	safePoint opKind = iota
	checkpoint
	send       // It is eager.
	rendezvous // It is done once it is received, or the receiver is parked.
	recv
	safeRecv
	collective // It counts one collective, whose messages follow as other ops.
)

type op struct {
	kind opKind
	peer int
}

type rank struct {
	participant            protocol.Participant
	program                []op
	entered, stepped, done bool // The first two are about the current op, and done is about the program.
	count, collectives     uint64
	parked, writing        bool
	expect                 *protocol.Order // It is a Drain that is not yet satisfied.
	attempt                int
	sent, arrived, taken   map[int]uint64
	total                  uint64
	orders                 []protocol.Order
	reports                []protocol.Report
	inbound                []int // These ranks sent the messages that are on their way.
}

type world struct {
	t      *testing.T
	c      *protocol.Coordinator
	free   bool
	ranks  []*rank
	random *rand.Rand

	publishing, reopening bool
	ends                  []protocol.Order
	messages              int
}

func (w *world) Send(to int, o protocol.Order) {
	w.messages++
	w.ranks[to].orders = append(w.ranks[to].orders, o)
	if o.Kind == protocol.Resume && to == 0 {
		w.checkDrained()
	}
}

func (*world) Begin(int)          {}
func (*world) Save(protocol.Goal) {}
func (w *world) Publish()         { w.publishing = true }

func (w *world) Finish(end protocol.Order) {
	w.ends, w.reopening = append(w.ends, end), end.Goal.Reopen
	if end.Err == nil && (end.Goal.Stop || end.Goal.Reopen || end.Call > 0) {
		w.checkDrained()
	}
}

func (w *world) Commit(protocol.Goal) {
	for i, r := range w.ranks {
		if !r.parked || !w.free && r.count != w.ranks[0].count {
			w.t.Fatalf("committed while rank %d is at safe point %d, parked %v", i, r.count, r.parked)
		}
	}
}

func (w *world) checkDrained() {
	w.Commit(protocol.Goal{})
	for i, r := range w.ranks {
		if len(r.inbound) > 0 {
			w.t.Fatalf("a message to rank %d is in no snapshot", i)
		}
	}
}

func (w *world) report(i int, r protocol.Report) {
	r.Rank = i
	w.messages++
	w.ranks[i].reports = append(w.ranks[i].reports, r)
}

func (w *world) hear(i int, o protocol.Order) {
	r := w.ranks[i]
	if reply, ok := r.participant.Hear(o, r.count); ok {
		w.report(i, reply)
	}
	switch r.attempt = max(r.attempt, o.Attempt); o.Kind {
	case protocol.Quiesce:
		w.report(i, protocol.Report{Kind: protocol.Quiet, Attempt: o.Attempt,
			Sent: maps.Clone(r.sent), Collectives: map[uint64]uint64{0: r.collectives}})
	case protocol.Drain:
		r.expect = &o
	case protocol.End:
		if o.Attempt != 0 {
			r.expect, r.writing = nil, false
		}
		if o.Goal.Stop {
			r.program = nil
		}
	default:
	}
}

func (r *rank) take(from int) bool {
	for peer, n := range r.arrived {
		if (from == protocol.AnyRank || from == peer) && n > r.taken[peer] {
			r.taken[peer]++
			return true
		}
	}
	return false
}

// step runs a rank's current op as far as it goes, and reports whether it is over.
func (w *world) step(i int, o op) bool {
	r := w.ranks[i]
	first := !r.entered
	r.entered = true
	switch o.kind {
	case send, rendezvous:
		to := w.ranks[o.peer]
		if first {
			r.sent[o.peer]++
			to.inbound = append(to.inbound, i)
		}
		return o.kind == send || to.taken[i] == r.sent[o.peer] || to.parked && to.arrived[i] == r.sent[o.peer]
	case recv:
		return r.take(o.peer)
	case collective:
		r.collectives++
		return true
	}
	if first {
		r.count++
	}
	if o.kind == checkpoint {
		if first {
			w.report(i, r.participant.Checkpoint())
		}
		r.parked = r.participant.InCall()
		return !r.parked
	}
	if o.kind == safePoint && first && !r.participant.Wanted() {
		return true
	}
	verdict := r.participant.At(r.count)
	if verdict == protocol.Park {
		w.report(i, protocol.Report{Kind: protocol.Parked, Attempt: r.attempt, Sent: maps.Clone(r.sent), Starved: r.stepped})
	}
	r.parked, r.stepped = verdict == protocol.Park || verdict == protocol.Hold, verdict == protocol.Try
	return !r.parked && (o.kind == safePoint || r.take(o.peer))
}

// act makes one random move of rank i, its control goroutine or its channels.
func (w *world) act(i int) {
	r := w.ranks[i]
	switch move := w.random.IntN(7); {
	case move == 0 && len(r.orders) > 0:
		o := r.orders[0]
		r.orders = r.orders[1:]
		w.hear(i, o)
	case move == 1 && len(r.reports) > 0:
		report := r.reports[0]
		r.reports = r.reports[1:]
		w.c.Report(report)
	case move == 2 && len(r.inbound) > 0:
		j := w.random.IntN(len(r.inbound))
		r.arrived[r.inbound[j]]++
		r.total++
		r.inbound = slices.Delete(r.inbound, j, j+1)
	case move == 3 && r.expect != nil && r.total == r.expect.Count:
		w.report(i, protocol.Report{Kind: protocol.Captured, Attempt: r.attempt})
		r.writing, r.expect = r.expect.Goal.Snapshot, nil
	case move == 3 && r.writing:
		w.report(i, protocol.Report{Kind: protocol.Written, Attempt: r.attempt})
		r.writing = false
	case move == 4 && len(r.program) > 0 && r.entered && r.program[0].kind == recv &&
		r.participant.Expected() && len(r.reports) == 0:
		if peer := r.program[0].peer; !w.step(i, r.program[0]) {
			w.report(i, protocol.Report{Kind: protocol.Blocked, Attempt: r.attempt,
				Waits: []protocol.Wait{{Rank: peer, Received: r.arrived[peer], What: fmt.Sprint("for rank ", peer)}}})
		} else {
			r.program, r.entered = r.program[1:], false
		}
	case move > 4 && len(r.program) > 0:
		if w.step(i, r.program[0]) {
			r.program, r.entered, r.stepped = r.program[1:], false, false
		}
	case move > 4 && !r.done:
		r.done = true
		if report, ok := r.participant.Finish(); ok {
			w.report(i, report)
		}
	}
}

func newWorld(t *testing.T, seed uint64, free bool, programs [][]op) *world {
	w := &world{t: t, free: free, random: rand.New(rand.NewPCG(seed, 0))}
	for _, p := range programs {
		w.ranks = append(w.ranks, &rank{program: p,
			sent: map[int]uint64{}, arrived: map[int]uint64{}, taken: map[int]uint64{}})
		w.ranks[len(w.ranks)-1].participant.Protect()
	}
	w.c = protocol.NewCoordinator(len(programs), free, w)
	w.c.SetAsync(seed%4 > 0)
	return w
}

// run makes the requests at the given moves, and reports whether the job came to its end.
func (w *world) run(requests map[int]protocol.Goal, limit int) bool {
	for move := range limit {
		if goal, ok := requests[move]; ok {
			w.c.Request(goal)
		}
		w.act(w.random.IntN(len(w.ranks)))
		switch {
		case w.publishing && w.random.IntN(20) == 0:
			w.publishing = false
			w.c.Published(nil)
		case w.reopening && !slices.ContainsFunc(w.ranks, func(r *rank) bool { return len(r.orders) > 0 }):
			w.reopening = false
			w.c.Reopened()
		case move%len(w.ranks) == 0 && w.c.Idle() && !slices.ContainsFunc(w.ranks, func(r *rank) bool { return !r.done }):
			return true
		}
	}
	return false
}

// halo is a ring exchange with a collective every third step, and perhaps mpi.Checkpoint every fourth.
func halo(n, steps int, explicit bool) [][]op {
	programs := make([][]op, n)
	for i := range programs {
		left, right := (i+n-1)%n, (i+1)%n
		for step := range steps {
			p := []op{{safePoint, 0}, {send, left}, {send, right}, {recv, right}, {recv, left}}
			if explicit && step%4 == 3 {
				p[0].kind = checkpoint
			}
			if step%3 == 0 {
				p = append(p, op{collective, 0})
				for d := 1; d < n; d *= 2 {
					p = append(p, op{send, (i + d) % n}, op{recv, (i + n - d) % n})
				}
			}
			programs[i] = append(programs[i], p...)
		}
	}
	return programs
}

// pipeline has each stage send a long message that the next receives only after its next safe point.
func pipeline(n, steps int) [][]op {
	programs := make([][]op, n)
	for i := range programs {
		for step := range steps + n {
			programs[i] = append(programs[i], op{safePoint, 0})
			if active := step >= i && step < steps+i; active && i > 0 {
				programs[i] = append(programs[i], op{recv, i - 1})
			}
			if step >= i && step < steps+i && i < n-1 {
				programs[i] = append(programs[i], op{rendezvous, i + 1})
			}
		}
	}
	return programs
}

// farm has workers with different amounts of work, which wait in SafeRecv or, if odd, in Recv.
func farm(n, tasks int) [][]op {
	programs := make([][]op, n)
	for task := range tasks {
		worker := 1 + task*task%(n-1)
		programs[0] = append(programs[0], op{send, worker}, op{safeRecv, protocol.AnyRank})
		wait := []op{{safeRecv, 0}}
		if worker%2 == 1 {
			wait = []op{{safePoint, 0}, {recv, 0}}
		}
		programs[worker] = append(append(programs[worker], wait...), op{send, 0})
	}
	for worker := 1; worker < n; worker++ {
		programs[0] = append(programs[0], op{send, worker})
		programs[worker] = append(programs[worker], op{safeRecv, 0})
	}
	return programs
}

func TestSeededSchedules(t *testing.T) {
	goals := []protocol.Goal{{Snapshot: true}, {Snapshot: true}, {Snapshot: true, Stop: true},
		{Reopen: true}, {Snapshot: true, Reopen: true}}
	successes := map[int]int{}
	const seeds, kinds = 3000, 6
	for seed := range uint64(seeds) {
		n, kind := 2+int(seed/kinds%4), int(seed%kinds)
		programs := [kinds][][]op{halo(n, 16, false), halo(n, 9, true), pipeline(n, 16),
			halo(n, 16, false), halo(n, 9, true), farm(n, 24)}[kind]
		w := newWorld(t, seed, kind >= 3, programs)
		requests := map[int]protocol.Goal{}
		for range 3 {
			requests[w.random.IntN(300*n)] = goals[w.random.IntN(len(goals))]
		}
		if !w.run(requests, 200_000) {
			t.Fatalf("seed %d hangs", seed)
		}
		for _, end := range w.ends {
			if end.Err == nil {
				successes[kind]++
			} else if end.Err.Kind != fault.Returned {
				t.Fatalf("seed %d: %s", seed, end.Err)
			}
		}
	}
	for kind := range kinds {
		if successes[kind] < seeds/kinds/2 {
			t.Errorf("program %d had only %d cuts", kind, successes[kind])
		}
	}
}

func TestFourThousandRanks(t *testing.T) {
	const n = 4096
	w := newWorld(t, 1, false, halo(n, 3, false))
	if !w.run(map[int]protocol.Goal{0: {Snapshot: true}}, 50_000_000) || len(w.ends) != 1 || w.ends[0].Err != nil {
		t.Fatalf("the attempts ended with %+v", w.ends)
	}
	t.Logf("%d control messages a rank", w.messages/n)
}

func TestTimeOutSaysWhoWaits(t *testing.T) {
	w := newWorld(t, 1, false, [][]op{{{safePoint, 0}, {send, 1}}, {{recv, 0}}})
	if w.run(map[int]protocol.Goal{0: {Snapshot: true}}, 1000) {
		t.Fatal("the job was not held up")
	}
	w.c.TimeOut(1, "a while")
	if !w.run(nil, 1000) || !strings.Contains(w.ends[0].Err.Message,
		"rank 1 is waiting for rank 0, which is parked; ranks that do not call SafePoint equally often need mpi.FreeCut") {
		t.Fatalf("the attempt ended with %+v", w.ends)
	}
}

func TestUnequalCollectives(t *testing.T) {
	w := newWorld(t, 1, false, [][]op{{{collective, 0}, {checkpoint, 0}}, {{checkpoint, 0}, {collective, 0}}})
	if !w.run(nil, 1000) || !strings.Contains(w.ends[0].Err.Message, "collectives on a communicator") {
		t.Fatalf("the attempt ended with %+v", w.ends)
	}
}
