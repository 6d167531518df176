package mpi_test

import (
	"context"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/mca/mca/framework/coll"
	"github.com/mca/mca/framework/internal/comm"
	"github.com/mca/mca/framework/internal/config"
	"github.com/mca/mca/framework/internal/instance"
	"github.com/mca/mca/framework/internal/p2p"
	"github.com/mca/mca/framework/internal/testjob"
)

// These tests are of what package comm offers beyond the calls of package mpi.

// untypedJob runs three ranks with recorded collectives, under mpi_check, and with no coll.Scheduler.
func untypedJob(t *testing.T, run func(ctx context.Context, c *comm.Comm)) {
	for _, settings := range []string{"", "mpi_check=true", "coll=shm"} {
		rank := func(ctx context.Context, inProcess func(*config.Config)) error {
			var setup config.Config
			for _, option := range append(options(settings), inProcess) {
				option(&setup)
			}
			i, outcome := instance.Open(ctx, setup)
			check(outcome.Err)
			run(ctx, i.World)
			return i.Close(i.Finish(ctx, nil)).Err
		}
		check(testjob.Job(t.Context(), testjob.OneHost(3), t.Output(), rank))
	}
}

func startVarying(
	ctx context.Context, c *comm.Comm, kind coll.Kind, op coll.Op, send, recv comm.Parts,
) (p2p.Handle, error) {
	must(c.Begin(kind, 1, reflect.TypeFor[byte](), 1)).Op = op
	defer c.End()
	return c.Start(ctx, c.Vary(send, recv))
}

func runVarying(ctx context.Context, c *comm.Comm, kind coll.Kind, op coll.Op, send, recv comm.Parts) error {
	must(c.Begin(kind, 1, reflect.TypeFor[byte](), 1)).Op = op
	defer c.End()
	return c.Run(ctx, c.Vary(send, recv))
}

func TestDisplacements(t *testing.T) {
	untypedJob(t, func(ctx context.Context, c *comm.Comm) {
		r := c.Rank()
		own := func() comm.Parts { return comm.Parts{Buf: []byte([]string{"a", "", "cc"}[r])} }
		apart := func(text string) comm.Parts {
			return comm.Parts{Buf: []byte(text), Counts: []int{1, 0, 2}, Displs: []int{4, 99, 1}}
		}
		for _, blocking := range []bool{true, false} {
			do := func(kind coll.Kind, send, recv comm.Parts) string {
				if blocking {
					check(runVarying(ctx, c, kind, nil, send, recv))
				} else {
					h := must(startVarying(ctx, c, kind, nil, send, recv))
					clear(recv.Counts)
					must(h.Wait())
				}
				return string(recv.Buf)
			}
			equal(do(coll.Allgather, own(), apart("......")), ".cc.a.")
			equal(do(coll.Gather, own(), apart("......")), []string{"......", ".cc.a.", "......"}[r])
			equal(do(coll.Scatter, apart(".yz.x."), own()), []string{"x", "", "yz"}[r])
			ones := func(text string, displs ...int) comm.Parts {
				return comm.Parts{Buf: []byte(text), Counts: []int{1, 1, 1}, Displs: displs}
			}
			got := do(coll.Alltoall, ones([]string{"cba", "fed", "ihg"}[r], 2, 1, 0), ones(".....", 0, 2, 4))
			equal(got, []string{"a.d.g", "b.e.h", "c.f.i"}[r])
		}
	})
}

// A boundSum adds bytes, and only on a goroutine that is inside waitBound.
type boundSum struct{}

func (boundSum) Allowed() bool {
	stack := make([]byte, 8<<10)
	return strings.Contains(string(stack[:runtime.Stack(stack, false)]), ".waitBound(")
}

func (s boundSum) Apply(dst, a, b []byte) {
	equal(s.Allowed(), true)
	for i := range dst {
		dst[i] = a[i] + b[i]
	}
}

func waitBound(h p2p.Handle) { must(h.Wait()) }

func TestBoundOperatorRunsInAnyWaitOfTheProgram(t *testing.T) {
	untypedJob(t, func(ctx context.Context, c *comm.Comm) {
		send := comm.Parts{Buf: []byte{1, 2, 3, 4}, Counts: []int{1, 2, 1}}
		recv, again := make([]byte, send.Counts[c.Rank()]), make([]byte, send.Counts[c.Rank()])
		started := must(startVarying(ctx, c, coll.ReduceScatter, boundSum{}, send, comm.Parts{Buf: recv}))
		fork := must(c.Fork())
		var dup *comm.Comm
		several := must(c.Go(ctx, func(ctx context.Context) (err error) {
			check(runVarying(ctx, fork, coll.ReduceScatter, boundSum{}, send, comm.Parts{Buf: again}))
			dup, err = fork.Dup(ctx)
			return err
		}))
		// Each rank waits for a message that is sent only when the collectives have ended on the rank before it.
		if c.Rank() > 0 {
			waitBound(must(c.Irecv(ctx, nil, c.Rank()-1, 0)))
		}
		waitBound(started)
		waitBound(several)
		if c.Rank() < 2 {
			check(c.Send(ctx, nil, reflect.TypeFor[byte](), c.Rank()+1, 0, p2p.Standard))
		}
		want := [][]byte{{3}, {6, 9}, {12}}[c.Rank()]
		equal([][]byte{recv, again}, [][]byte{want, want})
		check(dup.Close())
	})
}
