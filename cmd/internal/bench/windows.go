package bench

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/mca/mca/checkpoint/codec"
	"github.com/mca/mca/framework/mpi"
)

// In the one-sided cases the first rank acts on the last rank's window, whose memory is from mpi.Alloc.

// measureWindow gives a case a window with room for size bytes, and after them a word that says when it is over.
func (r *Runner) measureWindow(ctx context.Context, name string, size, iterations int) (s Sample, err error) {
	over := size / 8
	mem, err := mpi.Alloc[int64](r.world, over+1)
	if err != nil {
		return s, err
	}
	clear(mem) // This touches every page.
	if r.window, err = mpi.NewWindow(ctx, r.world, mem); err != nil {
		return s, err
	}
	if s, err = r.measure(ctx, name, size, iterations); err != nil {
		return s, err
	}
	if r.world.Rank() == 0 {
		_, err = mpi.FetchAdd(ctx, r.window, r.peer, over, 1)
	}
	for name == "window-get-busy" && r.peer == 0 && atomic.LoadInt64(&mem[over]) == 0 && ctx.Err() == nil {
		// The target computes, and never calls the runtime.
	}
	return s, errors.Join(err, r.window.Close(ctx), mpi.Free(r.world, mem))
}

func (r *Runner) putAndFlush(ctx context.Context, send, _ []byte, _ int) error {
	if err := r.window.Put(ctx, codec.Elements[int64](send), r.peer, 0); err != nil {
		return err
	}
	return r.window.Flush(ctx)
}

func (r *Runner) fetchAdd(ctx context.Context, _, _ []byte, _ int) error {
	_, err := mpi.FetchAdd(ctx, r.window, r.peer, 0, 1)
	return err
}

func (r *Runner) get(ctx context.Context, _, recv []byte, _ int) error {
	return r.window.Get(ctx, codec.Elements[int64](recv), r.peer, 0)
}
