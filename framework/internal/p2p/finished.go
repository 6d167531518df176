package p2p

import (
	"errors"
	"time"

	"github.com/mca/mca/framework/btl"
)

// Waiting for a rank whose program has returned would never end. Telling every
// rank of every finish would cost a message a pair, so a rank asks only about
// those that it has been waiting on for a while.

const finishCheckDelay = time.Second

var errFinished = errors.New("its program returned while this rank was still waiting for it")

// Finish notes that the program has returned.
func (e *Engine) Finish() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.finished = true
	for _, p := range e.peers {
		if p != nil {
			e.announceFinished(p)
		}
	}
}

func (e *Engine) announceFinished(p *peer) {
	if e.finished && p.watching && e.failure == nil {
		e.sendFrame(p, frame{header: header(kindFinished, 0, 0, 0)})
	}
}

func (e *Engine) onWatch(p *peer, _ btl.Header, _ []byte) bool {
	p.watching = true
	e.announceFinished(p)
	return true
}

func (e *Engine) onFinished(p *peer, _ btl.Header, _ []byte) bool {
	p.finished = true
	e.checkFinishedPeers(e.pending())
	return true
}

// checkFinishedPeers ends the waits that nobody is left to end.
// It runs once for a wait that has lasted, and for all when a peer finishes.
func (e *Engine) checkFinishedPeers(requests []*request) {
	e.endMeetings()
	for _, r := range requests {
		if r.state != unmatched || r.ctx == nil || r.waiter == nil {
			continue
		}
		if _, bounded := r.ctx.Deadline(); bounded {
			continue
		}
		switch {
		case r.task != nil:
			e.watchTask(r.task)
		case r.peer != nil && e.hasFinished(r.peer):
			e.cancel(r, &PeerError{r.peer.rank, errFinished})
		case r.peer == nil && !e.warnedAlone && e.othersHaveFinished():
			// This is no error, since another goroutine of this rank may yet send.
			e.warnedAlone = true
			e.log.Warn("waiting for a message from any source, but all other ranks have finished", "tag", r.entry.Tag)
		}
	}
}

func (e *Engine) hasFinished(p *peer) bool {
	if !p.watched && p.rank != e.rank {
		p.watched = true
		e.sendFrame(p, frame{header: header(kindWatch, 0, 0, 0)})
	}
	return p.finished
}

// othersHaveFinished watches one rank at a time, and those it has talked to.
func (e *Engine) othersHaveFinished() bool {
	all := len(e.peers) > 1
	for rank, p := range e.peers {
		if rank == e.rank || p == nil && !all {
			continue
		}
		p, err := e.peer(rank)
		all = err == nil && e.hasFinished(p) && all
	}
	return all
}
