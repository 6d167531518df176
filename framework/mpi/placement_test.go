package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/mca/mca/checkpoint"
	"github.com/mca/mca/framework/internal/config"
	"github.com/mca/mca/framework/internal/testjob"
	"github.com/mca/mca/framework/mpi"
	"github.com/mca/mca/framework/mpi/mpitest"
)

// A loop is a program's protected variables, and the calls that its steps are made of.
type loop struct {
	ctx               context.Context
	w                 *mpi.Comm
	step, inner, work int
}

// safePoint leaves the loop, by a panic, when the job stops.
func (l *loop) safePoint() {
	if err := mpi.SafePoint(l.ctx, l.w); err != nil {
		panic(err)
	}
}

func (l *loop) send() { check(mpi.Send(l.ctx, l.w, []int{l.step}, other(l.w), 0)) }
func (l *loop) recv() { must(mpi.Recv(l.ctx, l.w, []int{0}, other(l.w), 0)) }

// A logTB keeps what a job logs.
type logTB struct {
	testing.TB
	log strings.Builder
}

func (l *logTB) Output() io.Writer { return &l.log }

func TestMisplacedSafePoints(t *testing.T) {
	for name, c := range map[string]struct {
		setUp, body func(l *loop)
		warning     string
	}{
		"after a send": {nil, func(l *loop) { l.send(); l.safePoint(); l.recv() }, "sent twice"},
		"after a receive": {
			func(l *loop) {
				if !mpi.Restarting(l.w) {
					l.send()
					l.send()
				}
			},
			func(l *loop) { l.recv(); l.safePoint(); l.send() }, "a step early",
		},
		"after a change": {nil, func(l *loop) { l.work++; l.safePoint() }, "variable=work"},
		"twice in a step": {nil, func(l *loop) {
			l.safePoint()
			l.work++
			l.safePoint()
		}, "second safe point"},
		"twice, round a send": {nil, func(l *loop) {
			l.safePoint()
			l.send()
			l.safePoint()
			l.recv()
		}, "sent twice"},
		"at both ends of a step": {nil, func(l *loop) {
			l.safePoint()
			l.work++
			l.step++
			l.safePoint()
			l.step-- // The loop adds it again.
		}, ""},
		"in an inner loop that resumes": {nil, func(l *loop) {
			l.safePoint()
			for ; l.inner < 4; l.inner++ {
				l.safePoint()
				l.work++
			}
			l.inner = 0
		}, ""},
		"after set-up that talks, with messages in flight": {
			func(l *loop) {
				check(mpi.Barrier(l.ctx, l.w))
				must(mpi.Sendrecv(l.ctx, l.w, []int{0}, other(l.w), 1, []int{0}, other(l.w), 1))
				if !mpi.Restarting(l.w) {
					l.send()
				}
			},
			func(l *loop) { l.safePoint(); l.send(); l.recv() }, "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			run := func(ctx context.Context, w *mpi.Comm) (err error) {
				l := &loop{ctx: ctx, w: w}
				must(mpi.Protect(ctx, w, checkpoint.Local("step", &l.step), checkpoint.Local("inner", &l.inner),
					checkpoint.Local("work", &l.work)))
				defer func() {
					if value := recover(); value != nil {
						err = fmt.Errorf("%v", value)
						if stop, ok := value.(error); ok && errors.Is(stop, mpi.ErrStopped) {
							err = stop
						}
					}
				}()
				if c.setUp != nil {
					c.setUp(l)
				}
				for ; l.step < 10; l.step++ {
					c.body(l)
				}
				return nil
			}
			tb, dir := &logTB{TB: t}, mpi.Param("checkpoint_dir", t.TempDir())
			stopAtFourth := func(c *config.Config) { c.Observer = &testjob.Recorder{StopAt: 4} }
			is(mpitest.Try(tb, 2, run, dir, stopAtFourth), mpi.ErrStopped)
			check(mpitest.Try(tb, 2, run, dir, mpi.Param("checkpoint_restart", "true")))
			if log := tb.log.String(); !strings.Contains(log, c.warning) || c.warning == "" && log != "" {
				t.Errorf("the log is %q; want %q", log, c.warning)
			}
		})
	}
}

func TestMisplacedCheckpoint(t *testing.T) {
	// The letters are the calls of a step: SafePoint, work, Checkpoint in step 3, and the counter's increment.
	for calls, warns := range map[string]bool{"swci": true, "scwi": false, "swic": false, "wic": false} {
		run := func(ctx context.Context, w *mpi.Comm) error {
			step, sum := 0, 0
			must(mpi.Protect(ctx, w, checkpoint.Local("step", &step), checkpoint.Local("sum", &sum)))
			for step < 6 {
				for _, call := range calls {
					switch {
					case call == 's':
						check(mpi.SafePoint(ctx, w))
					case call == 'w':
						sum += step
					case call == 'c' && step == 3:
						check(mpi.Checkpoint(ctx, w))
					case call == 'i':
						step++
					}
				}
			}
			return nil
		}
		tb, dir := &logTB{TB: t}, mpi.Param("checkpoint_dir", t.TempDir())
		check(mpitest.Try(tb, 1, run, dir))
		check(mpitest.Try(tb, 1, run, dir, mpi.Param("checkpoint_restart", "true")))
		if log := tb.log.String(); strings.Contains(log, "middle of a step") != warns || !warns && log != "" {
			t.Errorf("for %s the log is %q", calls, log)
		}
	}
}
