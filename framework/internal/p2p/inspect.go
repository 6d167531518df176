package p2p

import (
	"fmt"
	"slices"
)

// A Wait is a call that is blocked until another rank's program acts.
type Wait struct {
	Peer     int    // It is a world rank, or Any.
	Received uint64 // It counts the messages from that rank so far.
	Absorbed bool   // It is a send that would end if the peer only parked.
	What     string
}

// Waits returns what the program is blocked on.
func (e *Engine) Waits() (waits []Wait) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, r := range e.pending() {
		if r.role == ordering && r.waiter != nil {
			waits = append(waits, r.orderWait())
		}
		if r.state != unmatched || !r.blocksCaller() {
			continue
		}
		w, who, tag := Wait{Peer: Any}, "any rank", fmt.Sprint("with tag ", r.entry.Tag)
		if r.peer != nil {
			w.Peer, w.Received, who = r.peer.rank, r.peer.received, fmt.Sprint("rank ", r.peer.rank)
		}
		if r.entry.Tag == Any {
			tag = "with any tag"
		}
		switch {
		case r.waiter.task != nil:
			w.What = fmt.Sprintf("in %s for %s", r.waiter.task.Name, who)
		case e.isWindow(r.entry.Context):
			w.What = "in a window's Fence or Close for " + who
		case r.entry.Context&1 != 0:
			w.What = "in a collective for " + who
		case r.role == sending:
			w.What = fmt.Sprintf("to send a message %s to %s", tag, who)
		default:
			w.What = fmt.Sprintf("for a message %s from %s", tag, who)
		}
		w.Absorbed = r.role == sending && !r.synchronous
		waits = append(waits, w)
	}
	return waits
}

// blocksCaller reports whether a goroutine can do nothing until this transfer or meeting is over.
func (r *request) blocksCaller() bool {
	switch {
	case r.waiter == nil || r.role == composite:
		return false
	case r.waiter.task != nil:
		return r.waiter.task.request.waiter != nil
	}
	return r.role != meetingRole || r.meeting.asleep()
}

// Traffic is a rank's messages so far.
type Traffic struct {
	Messages                 uint64 // It counts those sent, those received, and meetings.
	BytesSent, BytesReceived uint64
	Transports               []string // These have carried some.
}

// Traffic returns the traffic so far.
func (e *Engine) Traffic() (t Traffic) {
	e.mu.Lock()
	defer e.mu.Unlock()
	t.Messages = e.meetingsBegun
	for _, p := range e.peers {
		if p != nil && p.sent+p.received > 0 {
			t.Messages += p.sent + p.received
			t.BytesSent += p.sentBytes
			t.BytesReceived += p.receivedBytes
			t.Transports = append(t.Transports, p.transport)
		}
	}
	slices.Sort(t.Transports)
	t.Transports = slices.Compact(t.Transports)
	return t
}
