// Package bench measures the runtime through its public API. cmd/tools/compare/peer has
// the same cases for a C MPI.
package bench

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/mca/mca/checkpoint/codec"
	"github.com/mca/mca/framework/mpi"
)

const (
	window  = 64     // The stream case keeps this many messages in flight.
	backlog = 10_000 // This many tags wait in the posted and unexpected cases.
)

// A Runner is one rank's part in the cases.
type Runner struct {
	world    *mpi.Comm
	peer     int             // The first and last ranks are each other's peer. The others have NoRank.
	memory   map[bool][]byte // The key says whether the buffer is from mpi.Alloc.
	requests []mpi.Request
	window   *mpi.Window[int64]
	cube     *cube
}

// newRunner returns a Runner for a rank of world.
func newRunner(world *mpi.Comm) *Runner {
	r := &Runner{world: world, peer: mpi.NoRank, memory: map[bool][]byte{}, requests: make([]mpi.Request, window)}
	if last := world.Size() - 1; world.Rank() == 0 || world.Rank() == last {
		r.peer = last - world.Rank()
	}
	return r
}

// A step is one iteration of a case, which counts as some number of operations.
type step struct {
	run        func(r *Runner, ctx context.Context, send, recv []byte, i int) error
	operations int
	kind       kind
}

type kind int

const (
	paired     kind = iota // Only the first and last ranks take part.
	collective             // Every rank takes part.
	pattern                // Every rank takes part. Some may run ahead, so the time is taken between barriers.
	oneSided               // Only the first rank acts, on the last.
)

var steps = map[string]step{
	"latency":    {(*Runner).pingPong, 2, paired},
	"alloc":      {(*Runner).pingPong, 2, paired},
	"posted":     {(*Runner).pingPong, 2, paired},
	"unexpected": {(*Runner).pingPong, 2, paired},
	"rewritten":  {(*Runner).rewriteAndPingPong, 2, paired},
	"stream":     {(*Runner).stream, window, paired},
	"face-cells": {facePingPong(2), 2, paired},
	"face-rows":  {facePingPong(1), 2, paired},
	"barrier": {func(r *Runner, ctx context.Context, _, _ []byte, _ int) error {
		return mpi.Barrier(ctx, r.world)
	}, 1, collective},
	"bcast": {func(r *Runner, ctx context.Context, send, _ []byte, i int) error {
		return mpi.Bcast(ctx, r.world, send, i%r.world.Size())
	}, 1, collective},
	"allreduce": {func(r *Runner, ctx context.Context, send, recv []byte, _ int) error {
		return mpi.Allreduce(ctx, r.world, codec.Elements[float64](send), codec.Elements[float64](recv), mpi.Sum)
	}, 1, collective},
	"iallreduce": {func(r *Runner, ctx context.Context, send, recv []byte, _ int) error {
		_, err := mpi.Iallreduce(ctx, r.world, codec.Elements[float64](send), codec.Elements[float64](recv), mpi.Sum).Wait()
		return err
	}, 1, collective},

	"wildcard":          {(*Runner).wildcardPingPong, 2, pattern},
	"burst":             {(*Runner).burst, burst, pattern},
	"halo":              {(*Runner).halo, 1, pattern},
	"bcast-first":       {(*Runner).bcastFromFirst, 1, pattern},
	"bcast-in-turn":     {(*Runner).bcastInTurn, 1, pattern},
	"allgather":         {(*Runner).allgather, 1, pattern},
	"alltoall":          {(*Runner).alltoall, 1, pattern},
	"allreduce-written": {(*Runner).allreduce, 1, pattern},

	"window-put":       {(*Runner).putAndFlush, 1, oneSided},
	"window-fetch-add": {(*Runner).fetchAdd, 1, oneSided},
	"window-get":       {(*Runner).get, 1, oneSided},
	"window-get-busy":  {(*Runner).get, 1, oneSided},
}

func (r *Runner) pingPong(ctx context.Context, send, recv []byte, _ int) error {
	return r.roundTrip(ctx, send, recv, func() {})
}

func (r *Runner) rewriteAndPingPong(ctx context.Context, send, recv []byte, _ int) error {
	return r.roundTrip(ctx, send, recv, func() { clear(send) })
}

func (r *Runner) roundTrip(ctx context.Context, send, recv []byte, beforeSend func()) (err error) {
	if r.world.Rank() != 0 {
		if _, err := mpi.Recv(ctx, r.world, recv, r.peer, 0); err != nil {
			return err
		}
	}
	beforeSend()
	if err = mpi.Send(ctx, r.world, send, r.peer, 0); err == nil && r.world.Rank() == 0 {
		_, err = mpi.Recv(ctx, r.world, recv, r.peer, 0)
	}
	return err
}

// stream sends a window of messages one way and an acknowledgement back. As in
// the usual MPI benchmarks, they share one buffer, whose contents nobody reads.
func (r *Runner) stream(ctx context.Context, send, recv []byte, _ int) error {
	first := r.world.Rank() == 0
	for i := range r.requests {
		if first {
			r.requests[i] = mpi.Isend(ctx, r.world, send, r.peer, 0)
		} else {
			r.requests[i] = mpi.Irecv(ctx, r.world, recv, r.peer, 0)
		}
	}
	if err := mpi.WaitAll(r.requests...); err != nil {
		return err
	}
	if !first {
		return mpi.Send(ctx, r.world, send[:0], r.peer, 1)
	}
	_, err := mpi.Recv(ctx, r.world, recv[:0], r.peer, 1)
	return err
}

// A Sample is the cost of one operation, on this rank.
type Sample struct{ Microseconds, Allocations float64 }

// Measure runs a case on all ranks: a quarter of the iterations to warm up, and then all of them.
func (r *Runner) Measure(ctx context.Context, name string, size, iterations int) (Sample, error) {
	if steps[name].kind == oneSided {
		return r.measureWindow(ctx, name, size, iterations)
	}
	if name != "posted" && name != "unexpected" {
		return r.measure(ctx, name, size, iterations)
	}
	// Many unmatched sends or receives wait in the matching queues during the case.
	halves := []func(context.Context, *mpi.Comm, []byte, int, int) mpi.Request{mpi.Irecv[byte], mpi.Isend[byte]}
	if name == "unexpected" {
		slices.Reverse(halves)
	}
	var requests []mpi.Request
	for tag := range backlog {
		requests = append(requests, halves[0](ctx, r.world, nil, r.peer, 2+tag))
	}
	s, err := r.measure(ctx, name, size, iterations)
	for tag := range backlog {
		requests = append(requests, halves[1](ctx, r.world, nil, r.peer, 2+tag))
	}
	return s, errors.Join(err, mpi.WaitAll(requests...))
}

func (r *Runner) measure(ctx context.Context, name string, size, iterations int) (Sample, error) {
	s, ok := steps[name]
	if !ok {
		return Sample{}, fmt.Errorf("there is no case %q", name)
	}
	room := size
	if s.kind == pattern {
		room *= max(burst, r.world.Size())
	}
	send, recv, err := r.buffers(name == "alloc", room)
	if err != nil {
		return Sample{}, err
	}
	send, recv = send[:size], recv[:size]
	idle := s.kind == paired && r.peer == mpi.NoRank || s.kind == oneSided && r.world.Rank() != 0
	loop := func(n int) (err error) {
		for i := 0; i < n && err == nil && !idle; i++ {
			err = s.run(r, ctx, send, recv, i)
		}
		if err == nil && s.kind == pattern {
			return mpi.Barrier(ctx, r.world)
		}
		return err
	}
	if err := mpi.Barrier(ctx, r.world); err != nil {
		return Sample{}, err
	}
	if err := loop(iterations/4 + 1); err != nil {
		return Sample{}, err
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	if err := loop(1); err != nil { // This keeps one rank's pause above out of another's time.
		return Sample{}, err
	}
	start := time.Now()
	err = loop(iterations)
	elapsed := time.Since(start)
	runtime.ReadMemStats(&after)
	n := float64(iterations * s.operations)
	return Sample{elapsed.Seconds() * 1e6 / n, float64(after.Mallocs-before.Mallocs) / n}, err
}

func (r *Runner) buffers(alloc bool, size int) (send, recv []byte, err error) {
	mem := r.memory[alloc]
	if need := 2 * (size + 4096) &^ 8191; len(mem) < need {
		if !alloc {
			mem = make([]byte, need)
		} else if err = mpi.Free(r.world, mem); err == nil {
			mem, err = mpi.Alloc[byte](r.world, need)
		}
		r.memory[alloc] = mem
		if err != nil {
			return nil, nil, err
		}
		for i := range mem { // Untouched pages would all be the kernel's one page of zeros.
			mem[i] = 1
		}
	}
	return mem[:size], mem[len(mem)/2:][:size], nil
}
