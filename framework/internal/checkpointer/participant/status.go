package participant

import (
	"github.com/mca/mca/framework/internal/jobctl"
	"github.com/mca/mca/framework/internal/p2p"
)

// Status says what the rank is doing.
func (p *Participant) Status() jobctl.RankStatus {
	self, t := jobctl.Self(), p.engine.Traffic()
	s := jobctl.RankStatus{
		Rank: p.rt.ID.Rank, Host: self.Host, Pid: self.Pid, State: "running", SafePoints: p.counter.Load() >> 1,
		Messages: t.Messages, BytesSent: t.BytesSent, BytesReceived: t.BytesReceived, Transports: t.Transports,
	}
	for _, w := range p.engine.Waits() {
		s.State, s.BlockedOn = "blocked", append(s.BlockedOn, "waiting "+w.What)
		if w.Peer != p2p.Any {
			s.WaitsFor = append(s.WaitsFor, w.Peer)
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.finished {
		s.State = "finished"
	} else if p.parked || p.thawed != nil {
		s.State = "parked"
	}
	return s
}
