package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	_ "github.com/mca/mca/components"
	"github.com/mca/mca/framework/internal/config"
	"github.com/mca/mca/framework/internal/testjob"
	"github.com/mca/mca/framework/mpi"
	"github.com/mca/mca/framework/mpi/mpitest"
	"github.com/mca/mca/params"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A body is a rank's program. It fails by panicking, through check and its kin.
type body func(ctx context.Context, w *mpi.Comm)

func (b body) run(ctx context.Context, w *mpi.Comm) error {
	b(ctx, w)
	return nil
}

func options(settings string) (opts []mpi.Option) {
	for _, s := range strings.Fields(settings) {
		name, value, _ := strings.Cut(s, "=")
		opts = append(opts, mpi.Param(name, value))
	}
	return opts
}

// job runs n ranks, and checks that they leak nothing and log nothing.
func job(t *testing.T, n int, settings string, b body, more ...mpi.Option) {
	t.Helper()
	before := testjob.Resources()
	var log strings.Builder
	err := errors.Join(jobOn(t, testjob.OneHost(n), &log, settings, b, more...), testjob.Leaked(before))
	if err != nil || log.Len() > 0 {
		t.Fatalf("%s: %v\n%s", settings, err, &log)
	}
}

func jobOn(t *testing.T, hosts []string, log io.Writer, settings string, b body, more ...mpi.Option) error {
	return testjob.Job(t.Context(), hosts, log, func(ctx context.Context, inProcess func(*config.Config)) error {
		return mpi.Run(ctx, b.run, slices.Concat(options(settings), more, []mpi.Option{inProcess})...)
	})
}

// everyPath runs a job on each btl and copy mode. Ranks 0 and Size()-1 talk; under self they are one.
func everyPath(t *testing.T, b body) {
	for _, settings := range []string{
		"btl=self", "btl=tcp", "btl=shm",
		"btl=shm btl_shm_copy=ring", "btl=shm btl_shm_copy=cma", "btl=shm btl_shm_copy=procmem",
	} {
		t.Run(settings, func(t *testing.T) {
			if settings == "btl=self" {
				job(t, 1, settings, b)
			} else {
				job(t, 2, settings, b)
			}
		})
	}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func equal[T any](got, want T) {
	if g, w := fmt.Sprint(got), fmt.Sprint(want); g != w {
		panic(fmt.Sprintf("got %.200s, want %.200s", g, w))
	}
}

func fails(err error, want string) {
	if err == nil || !strings.Contains(err.Error(), want) {
		panic(fmt.Sprintf("got error %v, want one about %q", err, want))
	}
}

func is(err, want error) {
	if !errors.Is(err, want) {
		panic(fmt.Sprintf("got error %v, want %v", err, want))
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestTransportFollowsSelection(t *testing.T) {
	for settings, want := range map[string]string{
		"": "shm", "btl=tcp,shm": "shm", "btl=^shm": "tcp", "btl_tcp_priority=60": "tcp", "oob=tcp": "shm",
	} {
		job(t, 2, settings, func(_ context.Context, w *mpi.Comm) {
			equal([]string{w.Transport(w.Rank()), w.Transport(1 - w.Rank())}, []string{"self", want})
		})
	}
}

func TestRanksOnSeveralHosts(t *testing.T) {
	hosts := []string{"a", "b", "a", "b", "c"}
	check(jobOn(t, hosts, t.Output(), "net_if_include=lo", func(ctx context.Context, w *mpi.Comm) {
		host := must(w.SplitHost(ctx))
		equal(must(mpi.AllreduceValue(ctx, host, w.Rank(), mpi.Sum)), []int{2, 4, 2, 4, 4}[w.Rank()])
		equal(must(mpi.AllreduceValue(ctx, w, w.Rank(), mpi.Sum)), 10)
		fails(errorOf(mpi.NewSharedArray[int](ctx, w, 1)), "several hosts")
		if w.Rank() == 0 {
			equal([]string{w.Transport(1), w.Transport(2)}, []string{"tcp", "shm"})
		}
	}))
}

func TestShmFallsBackUnlessNamed(t *testing.T) {
	const broken = "btl_shm_backing=file btl_shm_dir=/no/such/folder"
	var log strings.Builder
	check(jobOn(t, testjob.OneHost(3), &log, broken, func(ctx context.Context, w *mpi.Comm) {
		check(mpi.Barrier(ctx, w))
		equal(w.Transport((w.Rank()+1)%3), "tcp")
	}))
	equal(strings.Count(log.String(), "/no/such/folder"), 1)
	fails(jobOn(t, testjob.OneHost(3), &log, broken+" btl=shm,tcp", nil), "/no/such/folder")
}

func TestBadParametersNeverRunTheProgram(t *testing.T) {
	for settings, want := range map[string]string{
		"bttl=tcp":             `unknown parameter "bttl" in mpi.Param("bttl", "tcp") (did you mean "btl"?)`,
		"btl=shm,tpc":          `did you mean "tcp"? available: self, shm, tcp`,
		"btl_shm_ring_size=1x": "want a size",
		"net_port_range=9-1":   "want FIRST-LAST",
	} {
		err := mpitest.Try(t, 3, body(nil).run, options(settings)...)
		fails(err, want)
		if _, ok := errors.AsType[*params.Error](err); !ok {
			t.Errorf("%v would not exit with status 2", err)
		}
	}
}

func TestNoBTLReachesPeer(t *testing.T) {
	job(t, 2, "btl=self", func(ctx context.Context, w *mpi.Comm) {
		if w.Rank() == 0 {
			fails(mpi.Send(ctx, w, []int{1}, 1, 0), `no btl connects rank 0 to rank 1 `+
				`(self: it reaches only the rank itself; shm: left out by mpi.Param("btl", "self")`)
		}
	})
}

func TestOneFailureEndsTheJob(t *testing.T) {
	for want, fail := range map[string]func(*mpi.Comm) error{
		"rank 1: no luck":                        func(*mpi.Comm) error { return errors.New("no luck") },
		"rank 1: panic: no luck":                 func(*mpi.Comm) error { panic("no luck") },
		"rank 1: aborted with status 9: no luck": func(w *mpi.Comm) error { mpi.Abort(w, 9, "no luck"); return nil },
	} {
		before := testjob.Resources()
		fails(mpitest.Try(t, 3, func(ctx context.Context, w *mpi.Comm) error {
			if w.Rank() == 1 {
				return fail(w)
			}
			return errorOf(mpi.Recv(context.WithoutCancel(ctx), w, []int{0}, 1, 0))
		}), want)
		check(testjob.Leaked(before))
	}
}

func TestWaitingForAFinishedRank(t *testing.T) {
	job(t, 2, "", func(ctx context.Context, w *mpi.Comm) {
		if w.Rank() == 0 {
			err := errorOf(mpi.Recv(ctx, w, []int{0}, 1, 0))
			fails(err, "rank 1: its program returned")
			peer, _ := errors.AsType[*mpi.PeerError](err)
			equal(peer.Rank, 1)
		}
	})
}
