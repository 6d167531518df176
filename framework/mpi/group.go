package mpi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"sync/atomic"

	"github.com/mca/mca/checkpoint/codec"
	"github.com/mca/mca/framework/coll"
	"github.com/mca/mca/framework/internal/hw"
	"github.com/mca/mca/framework/internal/p2p"
	"github.com/mca/mca/framework/internal/rte"
)

// A group is a communicator's collective side. It is what coll modules see.
type group struct {
	*Comm
	router *rte.Collectives
	busy   hw.Lock // guards the rest
	count  uint64  // collectives begun
	call   coll.Call
	tag    int32
	value  [8]uint64 // AllreduceValue's operand, which would otherwise be allocated
}

var errBusy = errors.New("another collective is running on this communicator; give each goroutine its own with Dup")

// collective runs one collective. prepare checks the arguments and fills in the call.
func collective[T any](ctx context.Context, c *Comm, kind coll.Kind, root int, prepare func(*coll.Call) error) error {
	g, err := enter(c, kind)
	if err != nil {
		return err
	}
	defer g.leave()
	g.call.Root, g.call.Elem = root, max(codec.SizeOf[T](), 1)
	mistake := flat[T]()
	if mistake == nil && uint(root) >= uint(c.size) {
		mistake = c.badRank("root", root)
	}
	if mistake == nil {
		mistake = prepare(&g.call)
	}
	return g.run(ctx, reflect.TypeFor[T](), mistake)
}

func enter(c *Comm, kind coll.Kind) (*group, error) {
	if err := c.usable(); err != nil {
		return nil, wrap(kind.String(), err)
	}
	if !c.group.busy.TryLock() {
		return nil, wrap(kind.String(), errBusy)
	}
	c.group.call.Kind = kind
	return &c.group, nil
}

func (g *group) leave() {
	g.call = coll.Call{}
	g.busy.Unlock()
}

func (g *group) run(ctx context.Context, elem reflect.Type, mistake error) error {
	// Even a refused call is counted, so that its messages from other ranks never meet a later one.
	g.count++
	err := ctx.Err()
	if err == nil && g.checked {
		mistake, err = g.compare(ctx, elem, mistake)
	}
	g.retag(uint8(g.call.Kind))
	switch {
	case mistake != nil:
		return wrap(g.call.Kind.String(), mistake)
	case err != nil:
	case g.size > 1:
		err = g.router.Run(ctx, &g.call)
	case g.call.Kind != coll.Exscan:
		copy(g.call.Recv, g.call.Send)
	}
	if err != nil {
		g.breakWith(err)
		return wrap(g.call.Kind.String(), err)
	}
	if g.rehearsed {
		g.recordResult(elem)
	}
	return nil
}

// breakWith fails all later calls, since the ranks may no longer be in step.
func (g *group) breakWith(cause error) {
	broken := fmt.Errorf("the communicator is broken, because an earlier %v failed: %v", g.call.Kind, cause) //nolint:errorlint // the later call was not cancelled
	g.problem.CompareAndSwap(nil, &broken)
}

// A call's phase is its coll.Kind, or one of these.
const (
	sharePhase = 14
	checkPhase = 15 // the same whichever collective a rank is in
)

// retag keeps apart the messages of different calls, and of the phases of one.
func (g *group) retag(phase uint8) { g.tag = int32((g.count<<4 | uint64(phase)) & math.MaxInt32) }

// laterThan reports whether a tag is that of a call after the first count. Tags wrap around.
func laterThan(tag int32, count uint64) bool {
	return (uint32(tag)>>4-uint32(count)-1)&(1<<27-1) < 1<<26
}

func (g *group) OneHost() bool {
	for rank := range g.size {
		if _, local := g.rt.ID.LocalIndex(g.world(rank)); !local {
			return false
		}
	}
	return true
}

func (g *group) from(source int) p2p.Envelope {
	return p2p.Envelope{Context: g.context + 1, Source: int32(source), Tag: g.tag}
}

func (g *group) Send(ctx context.Context, buf []byte, dest int) error {
	return g.engine.Send(ctx, g.world(dest), g.from(g.rank), buf, p2p.Standard)
}

func (g *group) Recv(ctx context.Context, buf []byte, source int) error {
	peer := p2p.Any
	if source != coll.AnySource {
		peer = g.world(source)
	}
	s, err := g.engine.Recv(ctx, peer, g.from(source), buf)
	return exact(s, err, buf)
}

func (g *group) Exchange(ctx context.Context, send []byte, dest int, recv []byte, source int) error {
	s, sendErr, recvErr := g.engine.Exchange(ctx, g.world(dest), g.from(g.rank), send, g.world(source), g.from(source), recv)
	if sendErr != nil {
		return sendErr
	}
	return exact(s, recvErr, recv)
}

func (g *group) Meet(ctx context.Context, words []*atomic.Uint64, round uint64) error {
	return g.engine.Meet(ctx, g.from(g.rank), g.members, words, round)
}

func exact(s p2p.Status, err error, buf []byte) error {
	if s.Size != len(buf) && (err == nil || errors.Is(err, ErrTruncated)) {
		return fmt.Errorf("ranks disagree on the length: rank %d sent %d bytes where %d were expected (mpi_check=true says more)", s.Source, s.Size, len(buf))
	}
	return err
}

// Allgather uses no coll module, since the modules use it to set themselves up.
// At each step a rank doubles the run of values that it has, starting with its own.
func (g *group) Allgather(ctx context.Context, mine []byte) ([][]byte, error) {
	values := [][]byte{mine}
	for step := 1; step < g.size; step *= 2 {
		wanted := values[:min(step, g.size-step)]
		out, err := codec.Encode(&wanted)
		if err != nil {
			return nil, err
		}
		in, err := g.swap(ctx, out, (g.rank-step+g.size)%g.size, (g.rank+step)%g.size)
		if err != nil {
			return nil, err
		}
		more, err := codec.Decode[[][]byte](in)
		if err != nil {
			return nil, err
		}
		values = append(values, more...)
	}
	all := make([][]byte, g.size)
	for i, value := range values {
		all[(g.rank+i)%g.size] = value
	}
	return all, nil
}

// swap is Exchange for a message of unknown length.
func (g *group) swap(ctx context.Context, out []byte, dest, source int) (in []byte, err error) {
	sending, err := g.engine.Isend(ctx, g.world(dest), g.from(g.rank), out, p2p.Standard)
	if err != nil {
		return nil, err
	}
	_, err = g.engine.RecvGrow(ctx, g.world(source), g.from(source), func(size int) []byte {
		in = make([]byte, size)
		return in
	})
	if err != nil {
		sending.Cancel(err)
	}
	_, sendErr := sending.Wait()
	return in, cmp.Or(err, sendErr)
}
