package window

import (
	"context"
	"encoding/binary"
	"slices"

	"github.com/mca/mca/framework/coll"
	"github.com/mca/mca/framework/internal/hw"
	"github.com/mca/mca/framework/internal/p2p"
)

// A verb says what an order asks. A Put needs none, since the engine itself writes to a target's Memory.
//
//	verb            code            payload             answer
//	get, fetch                      size                the memory
//	accumulate      operator        elements            the old elements, if it is asked for
//	swap                            expected, new       the old elements
//	scattered       operator or 0   runs, elements      as for accumulate
//	fetchAdd        integer's size  delta               the old integer
//	compareAndSwap  integer's size  expected, new       the old integer
//	lock                            mode                nothing, once it is granted
type verb uint8

const (
	verbGet verb = iota
	verbFetch
	verbAccumulate
	verbSwap
	verbScattered
	verbFetchAdd
	verbCompareAndSwap
	verbLock
	verbUnlock
	verbUnlockShared
	verbGrant
)

// awaited is what tools say of a rank that waits for an answer.
var awaited = [...]string{
	verbGet:            "answer a Get",
	verbFetch:          "answer an Accumulate",
	verbAccumulate:     "answer an Accumulate",
	verbSwap:           "answer an Accumulate",
	verbScattered:      "answer a one-sided call",
	verbFetchAdd:       "answer a FetchAdd",
	verbCompareAndSwap: "answer a CompareAndSwap",
	verbLock:           "grant the lock on its window",
}

// A target is this rank's memory as the others' orders find it. It is a p2p.Target.
type target struct {
	mem       []byte
	regions   *regions // They stand in for mem in a dynamic window.
	control   *control
	operators func(code uint16) coll.Op
	job       context.Context

	// The engine's lock guards these.
	queue   []claim
	scratch []byte
	runs    [][]byte
}

func (t *target) Memory(offset, size int) []byte {
	switch {
	case t.regions != nil:
		return t.regions.find(offset, size)
	case offset < 0 || size < 0 || size > len(t.mem)-offset:
		return nil
	}
	return t.mem[offset:][:size]
}

func (t *target) Serve(from p2p.Origin, o p2p.Order, payload []byte) bool {
	x, y, words := p2p.Operands(payload)
	switch v := verb(o.Verb); {
	case v == verbGet && words && from.Asks():
		t.get(from, t.Memory(o.Offset, int(x)))
	case v == verbFetch && words:
		t.accumulate(from, t.Memory(o.Offset, int(x)), nil, nil)
	case v == verbAccumulate:
		op := t.operator(o.Code)
		if op == nil {
			return false
		}
		t.accumulate(from, t.Memory(o.Offset, len(payload)), payload, op)
	case v == verbScattered:
		return t.updateScattered(from, o, payload)
	case v == verbSwap:
		t.accumulate(from, t.Memory(o.Offset, len(payload)/2), payload, swapIfEqual{})
	case (v == verbFetchAdd || v == verbCompareAndSwap) && words && o.Code >= 1 && o.Code <= 8:
		t.updateInteger(from, v, t.Memory(o.Offset, int(o.Code)), x, y)
	case v == verbLock && (Mode(x) == Shared || Mode(x) == Exclusive):
		t.enqueue(claim{from, Mode(x)})
	case v == verbUnlock:
		t.control.give(Exclusive)
		t.grant()
	case v == verbUnlockShared:
		t.control.give(Shared)
		t.grant()
	case v == verbGrant:
		t.grant()
	default:
		return false
	}
	return true
}

func (t *target) operator(code uint16) coll.Op {
	if code == codeReplace {
		return replace{}
	}
	return t.operators(code)
}

func (t *target) get(from p2p.Origin, mem []byte) {
	if mem == nil {
		from.Refuse()
		return
	}
	from.AnswerFrom(mem)
	hw.LoadFence()
}

func (t *target) accumulate(from p2p.Origin, mem, src []byte, op coll.Op) {
	t.scratch = t.scratch[:0]
	if from.Asks() {
		t.scratch = slices.Grow(t.scratch, len(mem))[:len(mem)]
	}
	if mem == nil || t.control.accumulate(t.job, mem, src, t.scratch, op) != nil {
		from.Refuse()
	} else if from.Asks() {
		from.Answer(t.scratch)
	}
}

func (t *target) updateInteger(from p2p.Origin, v verb, mem []byte, x, y uint64) {
	if mem != nil {
		if was, err := t.control.updateInteger(t.job, v, mem, x, y); err == nil {
			t.scratch = binary.LittleEndian.AppendUint64(t.scratch[:0], was)
			from.Answer(t.scratch)
			return
		}
	}
	from.Refuse()
}
