// Package traffic is a program with no safe points, whose ranks are seldom in the same call. It checks all that it
// receives.
package traffic

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/mca/mca/framework/mpi"
)

// A Program is one rank's state.
type Program struct {
	world, pairs *mpi.Comm
	counter      *mpi.Window[int]
	out, in      []int // out is from mpi.Alloc.
}

const long = 1 << 16

// New is collective, and needs at least two ranks.
func New(ctx context.Context, w *mpi.Comm) (p *Program, err error) {
	p = &Program{world: w, in: make([]int, long)}
	if p.out, err = mpi.Alloc[int](w, long); err != nil {
		return nil, err
	}
	if p.pairs, err = w.Split(ctx, w.Rank()%2, 0); err != nil {
		return nil, err
	}
	p.counter, err = mpi.NewWindow(ctx, w, make([]int, 1))
	return p, err
}

// Close is collective.
func (p *Program) Close(ctx context.Context) error {
	return errors.Join(p.counter.Close(ctx), p.pairs.Close(), mpi.Free(p.world, p.out))
}

// Step does one step of each kind of traffic, and returns a number that depends on all that this rank has received.
func (p *Program) Step(ctx context.Context, step int) (sum int, err error) {
	for _, part := range []func(context.Context, int) (int, error){p.ring, p.collectives, p.count} {
		n, err := part(ctx, step)
		if err != nil {
			return 0, fmt.Errorf("step %d: %w", step, err)
		}
		sum = sum*31 + n
	}
	return sum, nil
}

func expect(what string, got []int, want int) error {
	if i := slices.IndexFunc(got, func(n int) bool { return n != want }); i >= 0 {
		return fmt.Errorf("element %d of %s is %d, not %d", i, what, got[i], want)
	}
	return nil
}

func fill(buf []int, n int) []int {
	for i := range buf {
		buf[i] = n
	}
	return buf
}

// ring leaves sends unmatched and a wildcard posted during a non-blocking collective, and cancels a receive and a send.
func (p *Program) ring(ctx context.Context, step int) (int, error) {
	w, size := p.world, []int{1, 600, 5000, long}[step%4]
	next, previous := (w.Rank()+1)%w.Size(), (w.Rank()+w.Size()-1)%w.Size()
	doomed, cancel := context.WithCancel(ctx)
	defer cancel()
	unwanted := []mpi.Request{mpi.Irecv(doomed, w, []int{0}, previous, 3), mpi.Issend(doomed, w, []int{0}, next, 4)}
	short, total := []int{0}, make([]int, size)
	pending := []mpi.Request{
		mpi.Irecv(ctx, w, short, mpi.AnySource, 1), mpi.Isend(ctx, w, fill(p.out[:size], step+w.Rank()), next, 2),
		mpi.Issend(ctx, w, []int{step}, next, 1),
	}
	_, err := mpi.Iallreduce(ctx, w, fill(make([]int, size), step), total, mpi.Sum).Wait()
	cancel()
	for _, r := range unwanted {
		if _, ended := r.Wait(); !errors.Is(ended, context.Canceled) {
			err = errors.Join(err, fmt.Errorf("a cancelled call ended with %v", ended))
		}
	}
	pending = append(pending, mpi.Irecv(ctx, w, p.in[:size], previous, 2))
	err = errors.Join(err, mpi.WaitAll(pending...))
	return p.in[0] + total[0], errors.Join(err, expect("the wildcard's message", short, step),
		expect("the long message", p.in[:size], step+previous), expect("the sum", total, step*w.Size()))
}

// collectives lets a root run ahead, also on a communicator that it may close before the others have made it.
func (p *Program) collectives(ctx context.Context, step int) (int, error) {
	w, root := p.world, step%p.world.Size()
	brief, err := w.Dup(ctx)
	if err != nil {
		return 0, err
	}
	for _, c := range []*mpi.Comm{brief, w, w} {
		told := fill(make([]int, []int{2, 9000}[step/2%2]), step+w.Rank())
		err = errors.Join(err, mpi.Bcast(ctx, c, told, root), expect("a broadcast", told, step+root))
	}
	err = errors.Join(err, brief.Close())
	for _, c := range []*mpi.Comm{p.pairs, w} {
		total := fill(make([]int, []int{1, 9000, 3}[step%3]), step)
		err = errors.Join(err, mpi.Allreduce(ctx, c, total, total, mpi.Sum), expect("a sum", total, step*c.Size()))
	}
	return root, err
}

// count has each rank add one to rank 0's counter, under its lock.
func (p *Program) count(ctx context.Context, step int) (int, error) {
	n := []int{0}
	err := errors.Join(p.counter.Lock(ctx, 0), p.counter.Get(ctx, n, 0, 0))
	n[0]++
	err = errors.Join(err, p.counter.Put(ctx, n, 0, 0), p.counter.Unlock(ctx, 0), p.counter.Fence(ctx),
		p.counter.Get(ctx, n, 0, 0), p.counter.Fence(ctx))
	return n[0], errors.Join(err, expect("the counter", n, (step+1)*p.world.Size()))
}
