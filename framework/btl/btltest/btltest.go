// Package btltest is the conformance suite for btl components.
package btltest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/mca/mca/framework/btl"
	"github.com/mca/mca/framework/internal/p2p"
	"github.com/mca/mca/framework/internal/testjob"
)

// Run checks a component under the real protocols, between all the ranks of a
// small job that it reaches. Parameters are given as NAME=VALUE.
func Run(t *testing.T, c btl.Component, params ...string) {
	t.Helper()
	testjob.Test(t, suite{c, params}.cases())
}

// Check runs the same cases as Run outside a test. It passes each case's outcome to report.
func Check(ctx context.Context, c btl.Component, report func(name string, err error), params ...string) {
	testjob.Check(ctx, suite{c, params}.cases(), report)
}

type suite struct {
	component btl.Component
	params    []string
}

func (s suite) cases() []testjob.Case {
	// Without spinning, every wait goes to sleep and so exercises Arm.
	sleepy := suite{s.component, append([]string{"mpi_spin=0"}, s.params...)}
	return []testjob.Case{
		{Name: "Sizes", Check: s.job(2, sizes)},
		{Name: "SizesAsleep", Check: sleepy.job(2, sizes)},
		{Name: "Flood", Check: s.job(4, flood)},
		{Name: "FloodAsleep", Check: sleepy.job(4, flood)},
		{Name: "PingPongAsleep", Check: sleepy.job(2, pingPong)},
		{Name: "Reopen", Check: func(ctx context.Context) (err error) {
			for i := 0; i < 5 && err == nil; i++ {
				err = s.job(3, pingPong)(ctx)
			}
			return err
		}},
		{Name: "LostPeer", Check: sleepy.lostPeer},
		{Name: "DeclinedPeer", Check: s.declinedPeer},
	}
}

// exchange sends messages of the given sizes to all peers at once, and checks the messages that they send.
func (r *rank) exchange(ctx context.Context, sizes ...int) error {
	data := testjob.Pattern(0, slices.Max(sizes)+len(sizes)+8)
	var sends []p2p.Handle
	for i, size := range sizes {
		for _, peer := range r.peers {
			h, err := r.Isend(ctx, peer, p2p.Envelope{Source: int32(r.self)}, data[r.self+i:][:size], p2p.Standard)
			if err != nil {
				return err
			}
			sends = append(sends, h)
		}
	}
	got := make([]byte, len(data))
	for i, size := range sizes {
		for _, peer := range r.peers {
			s, err := r.Recv(ctx, peer, p2p.Envelope{Source: int32(peer)}, got)
			if err != nil || !bytes.Equal(got[:s.Size], data[peer+i:][:size]) {
				wrong := fmt.Errorf("message %d from rank %d, of %d bytes, is wrong or out of order", i, peer, size)
				return errors.Join(wrong, err)
			}
		}
	}
	for _, h := range sends {
		if _, err := h.Wait(); err != nil {
			return err
		}
	}
	return nil
}

func sizes(ctx context.Context, r *rank) error {
	var all []int
	for _, boundary := range []int{
		1, 32, 64, 1 << 10, 8 << 10, r.limits.Eager, 2 * r.limits.Eager, r.limits.MinPiece, r.limits.MaxPiece, 4 << 20,
	} {
		all = append(all, boundary-1, boundary, boundary+1)
	}
	return r.exchange(ctx, append(all, 9<<20+7)...)
}

// flood fills whatever buffers the btl has, from several ranks at once.
func flood(ctx context.Context, r *rank) error {
	all := make([]int, 3000)
	for i := range all {
		all[i] = []int{0, 8, 33, 700, i % r.limits.Eager}[i%5]
	}
	return r.exchange(ctx, all...)
}

func pingPong(ctx context.Context, r *rank) (err error) {
	for i := 0; i < 200 && err == nil; i++ {
		err = r.exchange(ctx, i)
	}
	return err
}
