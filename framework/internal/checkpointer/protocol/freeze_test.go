package protocol_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/mca/mca/framework/internal/checkpointer/protocol"
	"github.com/mca/mca/framework/internal/fault"
)

// This simulation has programs with no safe points, over channels of frames that lose what they hold when the ranks
// reopen. Attempts time out at random, and a job that has been saved may go on under a new coordinator.

type frameKind int

const (
	eagerFrame frameKind = iota
	rtsFrame
	ctsFrame
	dataFrame
	sealFrame
	chatter // It is a frame such as credit, which may be sent at any time and which nobody counts.
)

type frozenRank struct {
	rules   protocol.Participant
	program []op
	begun   bool // The current op has started.
	done    bool

	frozen, sealed bool
	waiting        *protocol.Order
	sent           map[int]uint64
	received       uint64
	unexpected     map[int][]frameKind
	held           map[int][]frameKind // These were sent after the seal.
	moving         bool                // The current op is a transfer that has been matched.

	version     int
	changes     map[uint64]int // The collectives after each count have this version.
	collectives []int          // Each had this version.

	orders  []protocol.Order
	reports []protocol.Report
}

type frozenWorld struct {
	t        *testing.T
	random   *rand.Rand
	c        *protocol.Coordinator
	images   bool
	ranks    []*frozenRank
	channels map[[2]int][]frameKind

	attempt, newestVersion int
	reopening              []protocol.Order // The ranks that have closed their layers have these orders.
	publishing             bool
	cuts, midTransfer      int
}

func (w *frozenWorld) Send(to int, o protocol.Order) {
	w.ranks[to].orders = append(w.ranks[to].orders, o)
}
func (w *frozenWorld) Begin(attempt int)  { w.attempt = attempt }
func (*frozenWorld) Commit(protocol.Goal) {}
func (*frozenWorld) Save(protocol.Goal)   {}
func (w *frozenWorld) Publish()           { w.publishing = true }

func (w *frozenWorld) Finish(end protocol.Order) {
	if end.Err != nil && end.Err.Kind != fault.Returned && end.Err.Message[:7] != "gave up" {
		w.t.Fatal(end.Err)
	}
}

func (w *frozenWorld) newCoordinator() {
	if w.c = protocol.NewCoordinator(len(w.ranks), w.random.IntN(2) == 0, w); w.images {
		w.c.SetImages()
	}
}

func (w *frozenWorld) report(i int, r protocol.Report) {
	r.Rank = i
	w.ranks[i].reports = append(w.ranks[i].reports, r)
}

func (w *frozenWorld) send(from, to int, f frameKind) {
	r := w.ranks[from]
	if f == eagerFrame || f == rtsFrame || f == sealFrame {
		r.sent[to]++
	}
	if r.sealed {
		r.held[to] = append(r.held[to], f)
	} else {
		w.channels[[2]int{from, to}] = append(w.channels[[2]int{from, to}], f)
	}
}

func (r *frozenRank) finishOp() { r.program, r.begun, r.moving = r.program[1:], false, false }

// match gives a posted receive its message, which happens even in a frozen rank.
func (w *frozenWorld) match(i int) {
	r := w.ranks[i]
	if !r.begun || r.moving || r.program[0].kind != recv || len(r.unexpected[r.program[0].peer]) == 0 {
		return
	}
	from := r.program[0].peer
	f := r.unexpected[from][0]
	r.unexpected[from] = r.unexpected[from][1:]
	if r.moving = f == rtsFrame; r.moving {
		w.send(i, from, ctsFrame)
	} else {
		r.finishOp()
	}
}

func (w *frozenWorld) deliver(from, to int) {
	key, r := [2]int{from, to}, w.ranks[to]
	if len(w.channels[key]) == 0 {
		return
	}
	f := w.channels[key][0]
	w.channels[key] = w.channels[key][1:]
	switch f {
	case eagerFrame, rtsFrame:
		r.received++
		r.unexpected[from] = append(r.unexpected[from], f)
		w.match(to)
	case ctsFrame:
		w.send(to, from, dataFrame)
		r.finishOp()
	case dataFrame:
		r.finishOp()
	case sealFrame:
		r.received++
	case chatter:
	}
}

func (w *frozenWorld) step(i int) {
	r := w.ranks[i]
	switch {
	case r.frozen || r.begun || r.done:
		return
	case len(r.program) == 0:
		r.done = true
		if report, ok := r.rules.Finish(); ok {
			w.report(i, report)
		}
		return
	}
	r.begun = true
	switch o := r.program[0]; o.kind {
	case send:
		w.send(i, o.peer, eagerFrame)
		r.finishOp()
	case rendezvous:
		w.send(i, o.peer, rtsFrame)
	case recv:
		w.match(i)
	case collective:
		r.version = max(r.version, r.changes[uint64(len(r.collectives))])
		r.collectives = append(r.collectives, r.version)
		r.finishOp()
	default:
		r.finishOp()
	}
}

func (w *frozenWorld) hear(i int, o protocol.Order) {
	r := w.ranks[i]
	switch {
	case o.Kind == protocol.Freeze && !r.done:
		r.frozen = true
		w.report(i, protocol.Report{Kind: protocol.Quiet, Attempt: o.Attempt, Sent: maps.Clone(r.sent),
			Sizes: map[uint64]int{0: len(w.ranks)}, Collectives: map[uint64]uint64{0: uint64(len(r.collectives))}})
		if r.moving {
			w.midTransfer++
		}
	case o.Kind == protocol.Settle || o.Kind == protocol.Drain:
		r.waiting = &o
	case o.Kind == protocol.Seal:
		for peer := range w.ranks {
			w.send(i, peer, sealFrame)
		}
		r.sealed = true
		w.report(i, protocol.Report{Kind: protocol.Quiet, Attempt: o.Attempt, Sent: maps.Clone(r.sent)})
	case o.Kind == protocol.Save || o.Kind == protocol.End && o.Goal.Reopen:
		if w.reopening = append(w.reopening, o); len(w.reopening) == len(w.ranks) {
			w.reopen(o)
		}
		return
	case o.Kind == protocol.End:
		w.thaw(i)
	}
	if reply, ok := r.rules.Hear(o, 0); ok {
		w.report(i, reply)
	}
}

func (w *frozenWorld) thaw(i int) {
	r := w.ranks[i]
	r.frozen, r.sealed, r.waiting = false, false, nil
	for peer := range w.ranks {
		w.channels[[2]int{i, peer}] = append(w.channels[[2]int{i, peer}], r.held[peer]...)
	}
	clear(r.held)
}

func (w *frozenWorld) reopen(o protocol.Order) {
	for key, frames := range w.channels {
		if len(frames) > 0 {
			w.t.Fatalf("the frames %v from rank %d to rank %d are lost", frames, key[0], key[1])
		}
	}
	w.reopening, w.cuts, w.newestVersion = nil, w.cuts+1, w.newestVersion+1
	restored := o.Kind == protocol.Save && w.random.IntN(2) == 0
	for i, r := range w.ranks {
		if r.moving {
			w.t.Fatalf("rank %d is in the middle of a transfer", i)
		}
		r.changes[o.Begun[0]] = w.newestVersion
		r.rules.Hear(o, 0)
		w.thaw(i)
	}
	if restored {
		w.newCoordinator()
	} else {
		w.c.Reopened()
	}
}

func (w *frozenWorld) act(i int) {
	r, peer := w.ranks[i], w.random.IntN(len(w.ranks))
	switch move := w.random.IntN(40); {
	case move < 4 && len(r.orders) > 0:
		o := r.orders[0]
		r.orders = r.orders[1:]
		w.hear(i, o)
	case move/4 == 1 && len(r.reports) > 0:
		report := r.reports[0]
		r.reports = r.reports[1:]
		w.c.Report(report)
	case move/4 == 2 && r.waiting != nil && r.received == r.waiting.Count && !r.moving:
		kind := protocol.Captured
		if r.waiting.Kind == protocol.Settle {
			kind = protocol.Settled
		}
		w.report(i, protocol.Report{Kind: kind, Attempt: r.waiting.Attempt})
		r.waiting = nil
	case move == 12:
		w.send(i, peer, chatter)
	case move == 13 && w.publishing:
		w.publishing = false
		w.c.Published(nil)
	case move == 14 && w.random.IntN(60) == 0:
		w.c.TimeOut(w.attempt, "a while")
	case move > 33:
		w.step(i)
	case move > 14:
		w.deliver(peer, i)
	}
}

// rooted has rank 0 run ahead through collectives in which it only sends, and now and then wait for a long message.
func rooted(n, steps int) [][]op {
	programs := make([][]op, n)
	for step := range steps {
		programs[0] = append(programs[0], op{collective, 0})
		for i := 1; i < n; i++ {
			programs[0] = append(programs[0], op{send, i})
			programs[i] = append(programs[i], op{collective, 0}, op{recv, 0})
		}
		if step%5 == 4 {
			programs[0], programs[1] = append(programs[0], op{recv, 1}), append(programs[1], op{rendezvous, 0})
		}
	}
	return programs
}

func TestSeededFreezes(t *testing.T) {
	const seeds = 900
	cuts, midTransfer := 0, 0
	for seed := range uint64(seeds) {
		n := 2 + int(seed/6%3)
		w := &frozenWorld{
			t: t, random: rand.New(rand.NewPCG(seed, 1)), images: seed%2 == 0, channels: map[[2]int][]frameKind{},
		}
		for _, program := range [][][]op{halo(n, 12, false), pipeline(n, 30), rooted(n, 40)}[seed/2%3] {
			w.ranks = append(w.ranks, &frozenRank{program: program, sent: map[int]uint64{}, changes: map[uint64]int{},
				unexpected: map[int][]frameKind{}, held: map[int][]frameKind{}})
		}
		w.newCoordinator()
		for move := 0; !w.c.Idle() || slices.ContainsFunc(w.ranks, func(r *frozenRank) bool { return !r.done }); move++ {
			if move == 400_000 {
				t.Fatalf("seed %d hangs", seed)
			}
			if w.c.Idle() && w.random.IntN(60*n) == 0 {
				w.c.Request(protocol.Goal{Snapshot: w.images, Reopen: !w.images || w.random.IntN(2) == 0})
			}
			w.act(w.random.IntN(n))
		}
		for i, r := range w.ranks {
			if !slices.Equal(r.collectives, w.ranks[0].collectives) {
				t.Fatalf("seed %d: rank %d had the versions %v, and rank 0 had %v", seed, i, r.collectives,
					w.ranks[0].collectives)
			}
		}
		cuts, midTransfer = cuts+w.cuts, midTransfer+w.midTransfer
	}
	if cuts < seeds || midTransfer < seeds/10 {
		t.Errorf("there were only %d cuts, and %d ranks frozen in a transfer", cuts, midTransfer)
	}
}
