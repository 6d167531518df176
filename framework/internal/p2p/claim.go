package p2p

import "context"

// claimedContexts is the first of the context IDs that claimed messages are filed under. No frame can carry one.
const claimedContexts = 1 << 63

// Claim is Iprobe that also sets the message aside. It then has a context ID of its own, and its sender can no
// longer cancel it. The ID is 0 if there is no message.
func (e *Engine) Claim(ctx context.Context, source int, v Envelope) (contextID uint64, s Status, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	m, err := e.peek(ctx, source, v)
	if m == nil {
		return 0, Status{}, err
	}
	e.claims++
	m.Context = claimedContexts + 2*e.claims
	e.unexpected.Remove(&m.entry)
	e.unexpected.Add(&m.entry, m.Envelope, m)
	if m.isRTS() {
		delete(m.from.unmatchedRTS, m.send)
	}
	return m.Context, m.status(), nil
}
