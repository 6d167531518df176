package window

import (
	"github.com/mca/mca/framework/internal/hw"
	"github.com/mca/mca/framework/internal/tracer"
)

var (
	putCall        = tracer.NewCall("Put")
	getCall        = tracer.NewCall("Get")
	igetCall       = tracer.NewCall("Iget")
	accumulateCall = tracer.NewCall("Accumulate")
	flushCall      = tracer.NewCall("Flush")
	lockCall       = tracer.NewCall("Lock")
	unlockCall     = tracer.NewCall("Unlock")

	integerCalls = [...]tracer.Call{
		verbFetchAdd: tracer.NewCall("FetchAdd"), verbCompareAndSwap: tracer.NewCall("CompareAndSwap"),
	}
	meetingCalls = [...]tracer.Call{inFence: tracer.NewCall("Fence"), inClose: tracer.NewCall("CloseWindow")}
)

// scatteredCall names an UpdateScattered by what it does.
func scatteredCall(op Operator) tracer.Call {
	switch op.Code {
	case 0:
		return getCall
	case codeReplace:
		return putCall
	}
	return accumulateCall
}

// observed reports whether a tracer or the race detector must hear of each call.
func (w *Window) observed() bool { return hw.Race || w.comm.Traced() }

// An observation is a call that is being observed.
type observation struct {
	window   *Window
	endTrace func()
}

// observe begins a call whose arguments have yet to be checked.
func (w *Window) observe(call tracer.Call, rank, bytes int) observation {
	if uint(rank) >= uint(len(w.members)) {
		rank, bytes = All, 0
	}
	w.showOrder()
	return observation{w, w.comm.Trace(call, rank, bytes)}
}

func (o observation) end() {
	o.window.showOrder()
	o.endTrace()
}

// showOrder serves the race detector, which is blind to mapped memory. A lock or a flag there may be all that keeps
// the program and the engine apart in a window on the heap, and the detector would report a race.
func (w *Window) showOrder() {
	if hw.Race {
		w.engine.Synchronize()
	}
}
