package p2p

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/mca/mca/framework/btl"
	"github.com/mca/mca/framework/internal/hw"
)

// Ranks that share memory can meet without messages. Each has a word that only it
// writes, which holds the round that it has reached and the member that it sleeps on.
// No rank sleeps on a member that has arrived, unless that member will send a wake frame:
//
//	on arriving:     store the round in its own word; wake each member whose word says that it sleeps on this one
//	before sleeping: store the member in its own word; look at that member's word once more
//
// All of these are atomic operations, so one side sees the other. TestMeetModel tries every order.
// A meeting counts as a message each way between every pair, so checkpoints treat it as they treat those.

const roundShift = 24

// A meeting is what a request waits for in place of a message.
type meeting struct {
	own, other *atomic.Uint64
	arrived    uint64 // The member's word has this round once it has arrived.
	sleeping   uint64 // This is the own word during a sleep.
}

func (m *meeting) over() bool { return m.other.Load()>>roundShift == m.arrived }

// Meet returns when all members have reached the round. It takes their words and
// their world ranks, which may be nil if those are the same, and this rank's place among them.
func (e *Engine) Meet(
	ctx context.Context, v Envelope, members []int, words []*atomic.Uint64, round uint64,
) (err error) {
	self, arrived := int(v.Source), round<<roundShift
	for _, word := range words {
		hw.Touch(word) // The others' words can cross while the store waits for its own.
	}
	words[self].Store(arrived)
	ctxErr := ctx.Err()
	e.mu.Lock()
	for i := 0; i < len(words) && err == nil; i++ {
		if i == self {
			continue
		}
		p := e.peerFast(ctxErr, worldRank(members, i))
		if p == nil {
			if p, err = e.peerSlow(ctx, worldRank(members, i)); err != nil {
				break
			}
		}
		p.sent++
		if words[i].Load() == arrived|uint64(self+1) {
			e.sendFrame(p, frame{header: header(kindWake, 0, 0, 0)})
		}
	}
	for i := 0; i < len(words) && err == nil; i++ {
		if i == self {
			continue
		}
		p, m := e.peers[worldRank(members, i)], meeting{words[self], words[i], arrived >> roundShift, arrived | uint64(i+1)}
		if !m.over() {
			err = e.awaitMember(ctx, p, v, m)
		}
		if err == nil {
			p.count(0)
		}
	}
	e.mu.Unlock()
	return err
}

func worldRank(members []int, i int) int {
	if members == nil {
		return i
	}
	return members[i]
}

func (e *Engine) awaitMember(ctx context.Context, p *peer, v Envelope, m meeting) error {
	if e.maySpin() {
		e.markPolling()
		e.polls++
		for range cheapPolls {
			hw.Pause()
			if m.over() {
				return nil
			}
		}
	}
	if e.failure != nil {
		return e.failure
	}
	r := e.newRequest(ctx, meetingRole, p, v, nil)
	r.meeting, e.meetings = m, append(e.meetings, r)
	e.await(r)
	_, err := e.finish(r)
	return err
}

func (e *Engine) onWake(*peer, btl.Header, []byte) bool {
	e.endMeetings()
	return true
}

// endMeetings completes the requests whose members have arrived.
func (e *Engine) endMeetings() (ended bool) {
	for i := len(e.meetings) - 1; i >= 0; i-- {
		if r := e.meetings[i]; r.meeting.over() {
			e.leaveMeeting(r, nil)
			ended = true
		}
	}
	return ended
}

func (e *Engine) leaveMeeting(r *request, err error) {
	e.meetings = slices.DeleteFunc(e.meetings, func(other *request) bool { return other == r })
	r.meeting = meeting{} // Its memory may be unmapped once the call has returned.
	e.complete(r, err)
}

// announceSleep asks the members that this rank waits for to wake it, and looks once more.
func (e *Engine) announceSleep() {
	for _, r := range e.meetings {
		r.meeting.own.Store(r.meeting.sleeping)
	}
	e.endMeetings()
}
