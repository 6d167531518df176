package rte

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/framework/internal/oobtree"
	"github.com/mca/mca/framework/internal/p2p"
)

// exitGrace is how long a program has to return once its rank has been ended.
const exitGrace = 500 * time.Millisecond

// watch ends the rank when the launcher ends the job, or when a module fails in the background.
func (r *Rank) watch() {
	var ended <-chan struct{}
	if lifeline, ok := r.boot.(bootstrap.Lifeline); ok {
		ended = lifeline.Ended()
	}
	cause := errors.New("the launcher ended the job")
	select {
	case <-ended:
	case <-r.broken.Done():
		cause = context.Cause(r.broken)
	case <-r.closing:
		return
	}
	r.endProgram(cause)
	r.endLifetime(cause)
	r.Engine.Fail(cause)
	select {
	case <-time.After(exitGrace):
		if r.OwnProcess() {
			r.exit(cause)
		}
	case <-r.closing:
	}
}

// neighbourLost fails the rank's calls when one of its links in the oob tree has broken.
func (r *Rank) neighbourLost(lost *oobtree.LostError) {
	if r.reopening.Load() {
		return // The ranks are closing their links, and agree on failures through the bootstrap.
	}
	err := &p2p.PeerError{Rank: lost.Peer, Err: lost.Err}
	r.Engine.Fail(err)
	r.endLifetime(err)
}

// rootCause returns the failure of the module that is behind the program's failure, or else the program's.
func (r *Rank) rootCause(failure error) error {
	if failure == nil {
		return nil
	}
	if classify(failure).Consequence {
		// A connection that a plugin relayed closes a moment before the plugin is known to be dead.
		select {
		case <-r.broken.Done():
		case <-time.After(100 * time.Millisecond):
		}
	}
	return cmp.Or(context.Cause(r.broken), failure)
}
