package colltest

import (
	"context"
	"errors"

	"github.com/mca/mca/framework/coll"
	"github.com/mca/mca/framework/internal/testjob"
)

// An alternating binding does calls at once and by recording them, in turn. Which way comes first depends on the
// number of ranks, so each call goes both ways in the course of the suite.
type alternating struct {
	coll.Binding
	recording coll.Binding
	recorder  *recorder
	turn      int
}

func alternate(direct coll.Binding, s coll.Scheduler, comm *testjob.Member) coll.Binding {
	r := &recorder{Comm: comm}
	return &alternating{Binding: direct, recording: s.BindRecorder(r), recorder: r, turn: comm.Size()}
}

func (a *alternating) Run(ctx context.Context, call *coll.Call) error {
	a.turn++
	if a.turn%2 == 0 {
		return a.Binding.Run(ctx, call)
	}
	r, recorded := a.recorder, *call
	r.steps, r.op = nil, call.Op
	if call.Op != nil {
		recorded.Op = r
	}
	err := a.recording.Run(ctx, &recorded)
	for i := 0; i < len(r.steps) && err == nil; i++ {
		err = r.steps[i]()
	}
	return err
}

func (a *alternating) Close() error { return errors.Join(a.Binding.Close(), a.recording.Close()) }

// A recorder is a coll.Recorder, and also the operator of the call that it records.
type recorder struct {
	coll.Comm
	op    coll.Op
	steps []func() error
}

func (r *recorder) transfer(step func() error) error {
	r.steps = append(r.steps, step)
	return nil
}

func (r *recorder) local(step func()) {
	r.steps = append(r.steps, func() error {
		step()
		return nil
	})
}

func (r *recorder) Copy(dst, src []byte)   { r.local(func() { copy(dst, src) }) }
func (r *recorder) Apply(dst, a, b []byte) { r.local(func() { r.op.Apply(dst, a, b) }) }

func (r *recorder) Send(ctx context.Context, buf []byte, dest int) error {
	return r.transfer(func() error { return r.Comm.Send(ctx, buf, dest) })
}

func (r *recorder) Recv(ctx context.Context, buf []byte, source int) error {
	return r.transfer(func() error { return r.Comm.Recv(ctx, buf, source) })
}

func (r *recorder) Exchange(ctx context.Context, send []byte, dest int, recv []byte, source int) error {
	return r.transfer(func() error { return r.Comm.Exchange(ctx, send, dest, recv, source) })
}

func (*recorder) Allgather(context.Context, []byte) ([][]byte, error) {
	return nil, errors.New("a Recorder has no Allgather")
}
