package checkpointer

import (
	"runtime"

	"github.com/mca/mca/framework/internal/jobctl"
	"github.com/mca/mca/framework/internal/oobtree"
	"github.com/mca/mca/framework/internal/p2p"
)

const maxStacks = 1 << 20

// serveLooks answers tools. A failure to send means that the tool has gone.
func (c *Control) serveLooks() {
	c.rt.Messenger.Handle(jobctl.StatusTag, func(m oobtree.Message) { _ = send(c, m.Origin, string(m.Data), c.status()) })
	c.rt.Messenger.Handle(jobctl.StackTag, func(m oobtree.Message) {
		dump := make([]byte, maxStacks)
		_ = send(c, m.Origin, string(m.Data), dump[:runtime.Stack(dump, true)])
	})
}

func (c *Control) status() jobctl.RankStatus {
	self, t := jobctl.Self(), c.engine.Traffic()
	s := jobctl.RankStatus{
		Rank: c.rt.ID.Rank, Host: self.Host, Pid: self.Pid, State: "running", SafePoints: c.word.Load() >> 1,
		Messages: t.Messages, BytesSent: t.BytesSent, BytesReceived: t.BytesReceived, Transports: t.Transports,
	}
	for _, w := range c.engine.Waits() {
		if s.State, s.BlockedOn = "blocked", append(s.BlockedOn, "waiting "+w.What); w.Peer != p2p.Any {
			s.WaitsFor = append(s.WaitsFor, w.Peer)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.finished {
		s.State = "finished"
	} else if c.resting {
		s.State = "parked"
	}
	return s
}
