package participant

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/mca/mca/framework/internal/checkpointer/protocol"
	"github.com/mca/mca/framework/internal/fault"
	"github.com/mca/mca/framework/internal/jobctl"
	"github.com/mca/mca/framework/internal/oobtree"
	"github.com/mca/mca/framework/internal/p2p"
	"github.com/mca/mca/framework/internal/rte"
	"github.com/mca/mca/params"
	"github.com/mca/mca/params/verbatim"
)

// A departure is how some ranks' programs returned.
type departure struct {
	Signal syscall.Signal // This signal had asked one of them to end.
	Err    *fault.Error   // One of them returned this after the signal.
}

// Finish is called with what the program has returned, and returns the rank's error. Unless the
// program has failed, it waits until all ranks' programs have returned and no snapshot is being written.
//
// A program that returns after a signal has asked the job to end may have caught that signal too,
// and left its work undone. So whatever it returns, the job has neither finished nor failed.
func (p *Participant) Finish(ctx context.Context, returned error) error {
	var mine departure
	switch {
	case !p.Stopped():
		mine.Signal = p.endSignal()
	case errors.Is(returned, ErrStopped) || errors.Is(returned, context.Canceled):
		returned = nil
	}
	if returned == nil && p.engine.WindowLocks.Load() != 0 { // Whoever wants that lock would wait for ever.
		returned = errors.New("the program returned while it held a window's lock; Unlock it first")
	}
	if returned == nil || mine.Signal != 0 { // Otherwise the launcher is to hear of the failure first.
		returned = cmp.Or(returned, p.rt.StopTracing(returned))
	}
	if returned != nil && mine.Signal == 0 {
		return returned
	}
	if _, consequence := errors.AsType[*p2p.PeerError](returned); returned != nil && !consequence {
		mine.Err = p.failure(returned)
	}
	if mine.Signal != 0 || p.stopSignal() != 0 {
		ctx = p.ctx // The signal may have ended the program's own.
	}
	p.leave()
	// Until all have returned, others may need this rank to send what it has queued, or to route for them.
	all, err := oobtree.Reduce(ctx, p.rt.World("finish"), mine, func(a, b departure) departure {
		return departure{cmp.Or(a.Signal, b.Signal), cmp.Or(a.Err, b.Err)}
	})
	var stop protocol.StopState
	if err == nil && p.Coordinator != nil {
		stop, err = p.finishRun(ctx, all.Signal != 0)
	}
	if err == nil {
		stop, err = oobtree.Agree(ctx, p.rt.World("finish"), stop, nil, nil) // All ranks get rank 0's.
	}
	if err != nil {
		return cmp.Or(returned, err)
	}
	p.discarding.Wait()
	if all.Signal == 0 {
		return nil
	}
	why := "the program returned before its next safe point, perhaps with work undone"
	if all.Err != nil {
		why = fmt.Sprintf("the program failed before its next safe point (rank %d: %v)", all.Err.Rank, all.Err)
	}
	stop.Signal = all.Signal
	return p.cutShort(stop, why)
}

// leave takes the rank out of all attempts, and tells those who wait for it.
func (p *Participant) leave() {
	p.engine.Finish()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.awaitThaw()
	p.finished = true
	if r, ok := p.rules.Finish(); ok {
		p.report(r)
	}
	if observer := p.rt.Config.Observer; observer != nil && p.state != nil {
		observer.Return(p.counter.Load() >> 1)
	}
}

// finishRun is rank 0's part of Finish. It alone decides whether the job's work is done.
func (p *Participant) finishRun(ctx context.Context, signalled bool) (protocol.StopState, error) {
	p.mu.Lock()
	// A program that restored nothing has not finished the job in the snapshots.
	skipped, called := p.Restorer.Restarting() && p.state == nil, p.called
	p.mu.Unlock()
	if skipped && !called && !signalled {
		p.log().Warn("the program never called mpi.Protect, so no snapshot was restored; is it the right program?")
	}
	if err := context.Cause(ctx); err != nil {
		return protocol.StopState{}, err
	}
	return p.Coordinator.Finish(!p.Restorer.AlreadyFinished() && !skipped && !signalled)
}

// cutShort describes the end of a job that a signal has ended without its stopping at a safe point.
func (p *Participant) cutShort(stop protocol.StopState, why string) *rte.JobError {
	message := "stopped by " + jobctl.SignalName(stop.Signal)
	if stop.Fresh {
		message += fmt.Sprintf(" after snapshot %d, since %s; to go on, run: %s",
			stop.Snapshot, why, p.restartCommand())
		return &rte.JobError{Status: StatusStopped, Message: message, Err: ErrStopped}
	}
	message += " with no new snapshot, since " + why
	if stop.Snapshot > 0 {
		message += fmt.Sprintf("; to go on from snapshot %d, run: %s", stop.Snapshot, p.restartCommand())
	}
	return &rte.JobError{Status: 128 + int(stop.Signal), Message: message}
}

// StoppedMessage tells the user how to go on, with the flags that a restart needs and does not inherit.
func (p *Participant) StoppedMessage() string {
	return "stopped after a snapshot; to go on, run: " + p.restartCommand()
}

func (p *Participant) restartCommand() string {
	command, secrets := "mca restart ", ""
	for _, e := range p.params().Entries() {
		given := e.Setting.Source.Kind == params.FromFlag || e.Setting.Source.Kind == params.FromParamFile
		if given && e.Secret {
			secrets += " # give " + e.Name + " again"
		} else if given && (e.Name == "plugin_path" || e.Place && strings.HasPrefix(e.Name, "store") ||
			e.Place && strings.HasPrefix(e.Name, "crs")) {
			command += "--param " + e.Name + "=" + verbatim.Quote(e.Value) + " "
		}
	}
	return command + verbatim.Quote(p.Dir()) + secrets
}
