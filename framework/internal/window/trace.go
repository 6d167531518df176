package window

import "github.com/mca/mca/framework/internal/tracer"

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

// trace begins a call whose arguments have yet to be checked.
func (w *Window) trace(call tracer.Call, rank, bytes int) (end func()) {
	if uint(rank) >= uint(len(w.members)) {
		rank, bytes = All, 0
	}
	return w.comm.Trace(call, rank, bytes)
}
