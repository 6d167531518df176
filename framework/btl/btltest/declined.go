package btltest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/btl"
)

// declinedPeer runs a job that pretends to have two hosts, with a fallback beneath the module. Both ends must
// agree on whether the module serves them, and it must do so beside another btl.
func (s suite) declinedPeer(ctx context.Context) error {
	const hosts, perHost, size = 2, 2, 4
	if !slices.ContainsFunc(s.params, func(p string) bool { return strings.Contains(p, "_if_") }) {
		s.params = append([]string{"net_if_include=127.0.0.0/8,::1/128"}, s.params...) // The hosts are really one.
	}
	ranks, fallbacks := make([]*rank, size), make([]*fallback, size)
	return s.start(ctx, hosts, perHost, func(ctx context.Context, r *rank) error {
		ranks[r.self], fallbacks[r.self] = r, &fallback{rank: r, all: fallbacks, inbox: make(chan frame, 64)}
		if err := r.boot.Fence(ctx); err != nil {
			return err
		}
		for _, peer := range r.peers {
			if !slices.Contains(ranks[peer].peers, r.self) {
				return fmt.Errorf("it reaches rank %d, which declines it; Reach must agree at both ends", peer)
			}
		}
		r.modules.Modules = append(r.modules.Modules,
			framework.Selected[btl.Module]{Name: "fallback", Module: fallbacks[r.self]})
		if err := errors.Join(r.attach(), r.boot.Fence(ctx)); err != nil {
			return err
		}
		r.peers = []int{0, 1, 2, 3}
		return r.exchange(ctx, 0, 8, r.limits.Eager, r.limits.Eager+1)
	})
}

// A fallback is a btl that reaches every rank in this process. It holds all the frames of its one case.
type fallback struct {
	rank  *rank
	all   []*fallback
	inbox chan frame
}

type frame struct {
	from    int
	header  btl.Header
	payload []byte
}

func (*fallback) Start(context.Context, btl.Host) ([]byte, error) { return nil, nil }
func (*fallback) Reach(int) error                                 { return nil }
func (*fallback) Close() error                                    { return nil }
func (f *fallback) Arm() (fd int, idle bool)                      { return -1, len(f.inbox) == 0 }

// Limits makes each message of the case a few frames at most.
func (f *fallback) Limits() btl.Limits {
	eager := f.rank.limits.Eager
	return btl.Limits{Eager: eager, MinPiece: eager, MaxPiece: eager}
}

func (f *fallback) Send(peer int, h btl.Header, payload []byte) bool {
	f.all[peer].inbox <- frame{f.rank.self, h, slices.Clone(payload)}
	f.all[peer].rank.Wake()
	return true
}

func (f *fallback) Poll() bool {
	select {
	case next := <-f.inbox:
		f.rank.Sink().Deliver(next.from, next.header, next.payload)
		return true
	default:
		return false
	}
}
