package launcher

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/mca/mca/cmd/internal/agent"
	"github.com/mca/mca/cmd/internal/launcher/blame"
	"github.com/mca/mca/framework/launch"
	"github.com/mca/mca/framework/stream"
)

const (
	// stacksWait bounds the time spent on collecting the stacks of a job that has timed out.
	stacksWait = 10 * time.Second
	// heartbeatsPerLimit is how many heartbeats are sent in the time for which a host may be silent.
	heartbeatsPerLimit = 10
)

// watchHost sends heartbeats to an agent until done is closed, and gives up on its host if the answers stop.
func (s *supervisor) watchHost(h *host, done <-chan struct{}) {
	limit := launch.Heartbeat.Get(s.Settings.Params)
	silent := func() {
		if !h.done {
			s.loseHost(h, fmt.Errorf("it was silent for %s=%v", launch.Heartbeat.Name, limit))
		}
	}
	watchdog, ticks := s.after(limit, silent), time.Tick(limit/heartbeatsPerLimit)
	for {
		select {
		case <-ticks:
			h.send(agent.Command{Heartbeat: true})
		case <-h.heartbeats:
			watchdog.Reset()
		case <-done:
			watchdog.Stop()
			return
		}
	}
}

func (l *launcher) timeoutResult() blame.Result {
	return blame.Result{
		Status: blame.StatusTimeout, Message: fmt.Sprintf("the job ran past --timeout %v; stopped it", l.Timeout),
	}
}

// timedOut shows what the ranks are doing, and then ends the job.
func (s *supervisor) timedOut(ctx context.Context) {
	s.final = true
	result, wantStacks := s.timeoutResult(), s.keeper.Progress().Listening && !s.tracker.Ending()
	go func() {
		if wantStacks {
			result.Detail = s.stacks(ctx)
		}
		s.post(func() { s.endPromptly(result) })
	}()
}

// stacks runs mca ps --stacks on rank 0's host, because a job that has one host listens only there.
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
	defer stream.NewWatchdog(stacksWait, func() { _ = cmd.Process.Kill() }).Stop()
	_ = cmd.Wait() // The command's output says what went wrong.
	return out.String()
}
