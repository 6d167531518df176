package p2p

import (
	"context"
	"fmt"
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
// A wake frame counts as a message, so checkpoints can tell a sleeper that is stuck from one that is about to wake.

// A word is tag<<32 | round<<24 | 1 + the member that its rank sleeps on. A word
// only ever lags by two rounds, so the low bits of the round are enough.
const (
	tagShift, roundShift = 32, 24
	roundMask            = 0xff << roundShift
)

type meetingState struct {
	meetings      []*request // These wait for a member to come to a meeting.
	meetingsBegun uint64
	wakeBalance   int // It counts the wake frames and seals sent, less those received.
}

// A meeting is what a request waits for in place of a message.
type meeting struct {
	own, other *atomic.Uint64
	sleeping   uint64 // This is the own word during a sleep.
}

func (m *meeting) over() bool   { return (m.other.Load()^m.sleeping)&roundMask == 0 }
func (m *meeting) asleep() bool { return m.own.Load() == m.sleeping }

// Meet returns when all members have reached the round. v is the envelope that this rank's messages
// in the call would have. The members' world ranks may be nil if they are the same as their indexes.
func (e *Engine) Meet(ctx context.Context, v Envelope, members []int, words []*atomic.Uint64, round uint64) error {
	for _, word := range words {
		hw.Touch(word) // The others' words can cross while the store waits for its own.
	}
	ctxErr := ctx.Err()
	e.mu.Lock()
	var err error
	for i := 0; i < len(words) && err == nil; i++ {
		if i != int(v.Source) && e.peerFast(ctxErr, worldRank(members, i)) == nil {
			_, err = e.peerSlow(ctx, worldRank(members, i))
		}
	}
	if err == nil {
		err = e.meet(ctx, v, members, words, uint64(v.Tag)<<tagShift|round<<roundShift&roundMask)
	}
	e.mu.Unlock()
	return err
}

func (e *Engine) meet(ctx context.Context, v Envelope, members []int, words []*atomic.Uint64, arrived uint64) error {
	self := int(v.Source)
	e.meetingsBegun++
	words[self].Store(arrived)
	for i, word := range words {
		if uint32(word.Load()) == uint32(arrived)|uint32(self+1) {
			p := e.peers[worldRank(members, i)]
			p.sent++
			e.wakeBalance++
			e.sendFrame(p, frame{header: header(kindWake, 0, 0, 0)})
		}
	}
	for i, word := range words {
		if m := (meeting{words[self], word, arrived | uint64(i+1)}); !m.over() {
			if err := e.awaitMember(ctx, e.peers[worldRank(members, i)], v, m); err != nil {
				return err
			}
		}
		if word.Load()>>tagShift != arrived>>tagShift {
			return fmt.Errorf("ranks disagree: rank %d is in another collective call (mpi_check=true says more)", i)
		}
	}
	return nil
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

func (e *Engine) onWake(p *peer, _ btl.Header, _ []byte) bool {
	p.count(0)
	e.wakeBalance--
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
