package launcher

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/mca/mca/cmd/internal/agent"
	"github.com/mca/mca/framework/launch"
	"github.com/mca/mca/framework/stream"
)

// lookTime is how long a job that has timed out is looked at before it is ended.
const lookTime = 10 * time.Second

// beat asks other hosts for a sign of life, and gives up on one that has given none.
func (s *supervisor) beat() {
	for _, h := range s.agents {
		if h.orders.Patience == 0 || h.done {
			continue
		}
		if h.silent++; h.silent > agent.Beats {
			s.lose(h, fmt.Errorf("it was silent for %s=%v", launch.Heartbeat.Name, launch.Heartbeat.Get(s.Settings.Params)))
		}
		h.command(agent.Command{Beat: true})
	}
}

func (s *supervisor) lose(h *host, why error) {
	h.lost = true
	h.sever()
	s.hostFailed(h, why)
}

func (s *supervisor) hostFailed(h *host, why error) {
	failure := Result{Status: statusFailed, Message: fmt.Sprintf("lost host %s: %v", h.name, why), crash: true}
	if s.hearsay { // which this explains
		s.hearsay, s.result, s.stopped = false, failure, 0
	}
	s.hostsFailed = true
	s.end(failure)
}

func (l *launcher) overtime() Result {
	return Result{Status: statusTimeout, Message: fmt.Sprintf("the job ran past --timeout %v; stopped it", l.Timeout)}
}

// timedOut shows what the ranks are doing, and then ends the job.
func (s *supervisor) timedOut(ctx context.Context) {
	s.last = true
	result, look := s.overtime(), s.keeper.Progress().Listening && !s.ending
	go func() {
		if look {
			result.Detail = s.stacks(ctx)
		}
		s.post(func() {
			s.end(result)
			s.leaveSoon()
		})
	}()
}

// stacks asks on rank 0's host, since a job that has one host listens only there.
func (s *supervisor) stacks(ctx context.Context) string {
	cmd, err := s.command(ctx, s.places[0], "ps", "--stacks", s.id)
	var out strings.Builder
	if err == nil {
		cmd.Stdout, cmd.Stderr = &out, &out
		err = cmd.Start()
	}
	if err != nil {
		return fmt.Sprintln("mca: cannot look at the ranks:", err)
	}
	defer stream.NewWatchdog(lookTime, func() { _ = cmd.Process.Kill() }).Stop()
	_ = cmd.Wait() // it has said what went wrong
	return out.String()
}
