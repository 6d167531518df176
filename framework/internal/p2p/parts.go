package p2p

import "github.com/mca/mca/framework/internal/layout"

// A Part is one of the many transfers of a round, such as a halo exchange has. Its data may be scattered.
type Part struct {
	Envelope
	Peer   int // It is a world rank.
	Sends  bool
	Data   layout.Buffer
	Status Status // The engine sets it when the round is over.
}

// startParts starts a round's parts, in order.
func (e *Engine) startParts(t *task) {
	for i := range t.round.Parts {
		part := &t.round.Parts[i]
		p, err := e.peer(part.Peer)
		if err != nil || e.failure != nil {
			e.cancelTask(t, err)
			return
		}
		var r *request
		if part.Sends {
			r = e.startSendBuffer(t.ctx, p, part.Envelope, &part.Data, Standard)
		} else {
			r = e.newRecvBuffer(t.ctx, p, part.Envelope, &part.Data)
			e.postRecv(r)
		}
		r.waiter, t.parts = &t.waiter, append(t.parts, r)
	}
}

// partsOver reports whether all parts are done. One that has failed takes the others with it.
func (e *Engine) partsOver(t *task) bool {
	for _, r := range t.parts {
		if r.state == done && r.Err != nil && t.cause == nil {
			e.cancelTask(t, r.Err)
		}
	}
	return t.pendingPart() == nil
}

// pendingPart returns a part that is under way, or nil.
func (t *task) pendingPart() *request {
	for _, r := range t.parts {
		if r.underWay() {
			return r
		}
	}
	return nil
}

// endParts frees the parts' requests, and records their statuses.
func (e *Engine) endParts(t *task) {
	for i, r := range t.parts {
		t.round.Parts[i].Status = r.Status
		r.waiter, e.spare = nil, append(e.spare, r)
	}
	t.parts, t.round.Parts = t.parts[:0], nil
}
