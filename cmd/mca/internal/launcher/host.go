package launcher

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/mca/mca/cmd/mca/internal/agent"
	mcaboot "github.com/mca/mca/components/bootstrap/mca"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/framework/launch"
)

// A host is the launcher's side of one agent.
type host struct {
	name     string
	cmd      *exec.Cmd
	orders   agent.Orders
	commands chan agent.Command
}

// plan works out each host's orders, and the command that starts its agent.
func (s *supervisor) plan(ctx context.Context, modules *framework.Selection[launch.Module]) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	env := []string{fmt.Sprint("MCA_SIZE=", len(s.ranks)), "MCA_JOB=" + s.hub.Identity(0).Job, s.job.Handoff.Environ()}
	byName := map[string]*host{}
	number := 0
	for _, program := range s.job.Programs {
		for range program.Ranks {
			name := s.job.Hosts[number]
			if byName[name] == nil {
				cmd, err := agentCommand(ctx, modules, name, []string{self, agent.Subcommand})
				if err != nil {
					return err
				}
				byName[name] = &host{name: name, cmd: cmd, commands: make(chan agent.Command, 64), orders: agent.Orders{
					Dir: s.job.Dir, Env: env, BindToCore: s.job.BindToCore, CPUsPerRank: s.job.CPUsPerRank,
				}}
				s.hosts = append(s.hosts, byName[name])
			}
			orders := &byName[name].orders
			orders.Ranks = append(orders.Ranks, agent.Rank{Number: number, Argv: program.Argv, Env: program.Env})
			number++
		}
	}
	return nil
}

func agentCommand(ctx context.Context, modules *framework.Selection[launch.Module], name string, argv []string) (*exec.Cmd, error) {
	var reasons []string
	for _, m := range modules.Modules {
		cmd, err := m.Module.Command(ctx, name, argv)
		if _, declined := errors.AsType[*framework.Declined](err); !declined {
			return cmd, err
		}
		reasons = append(reasons, m.Name+": "+err.Error())
	}
	return nil, fmt.Errorf("no launch component reaches host %s (%s)", name, strings.Join(append(reasons, modules.Skipped...), "; "))
}

// command never blocks, so an agent that is stuck cannot hold up the others.
func (h *host) command(c agent.Command) {
	select {
	case h.commands <- c:
	default:
	}
}

// serve runs the host's agent until its ranks have ended and their output has been written.
func (h *host) serve(s *supervisor) error {
	stdin, inErr := h.cmd.StdinPipe()
	stdout, outErr := h.cmd.StdoutPipe()
	h.cmd.Stderr = s.job.Stderr
	// In a group of its own, it outlives a signal to the launcher's group and cleans up.
	h.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := errors.Join(inErr, outErr); err != nil {
		return err
	}
	if err := h.cmd.Start(); err != nil {
		return err
	}
	session, err := yamux.Client(agent.Pipe{ReadCloser: stdout, WriteCloser: stdin}, agent.Multiplexing())
	if err == nil {
		stop := context.AfterFunc(s.abandoned, func() { session.Close() })
		err = h.converse(s, session)
		stop()
		session.Close()
	}
	impatient := time.AfterFunc(2*time.Second, func() { _ = h.cmd.Process.Kill() })
	defer impatient.Stop()
	if waitErr := h.cmd.Wait(); err != nil && waitErr != nil {
		return fmt.Errorf("its agent ended (%w)", waitErr)
	}
	return err
}

func (h *host) converse(s *supervisor, session *yamux.Session) error {
	control, err := session.Open()
	if err != nil {
		return err
	}
	commands := gob.NewEncoder(control)
	if err := commands.Encode(h.orders); err != nil {
		return err
	}
	go func() {
		for {
			select {
			case c := <-h.commands:
				_ = commands.Encode(c) // the events end too
			case <-session.CloseChan():
				return
			}
		}
	}()
	var streams sync.WaitGroup
	defer streams.Wait()
	ends := map[int]chan agent.Event{}
	for _, rank := range h.orders.Ranks {
		ends[rank.Number] = make(chan agent.Event, 1)
	}
	streams.Go(func() { h.connectRanks(s, session, ends, &streams) })
	events := gob.NewDecoder(control)
	for left := len(ends); left > 0; {
		var e agent.Event
		if err := events.Decode(&e); err != nil {
			session.Close()
			for _, end := range ends {
				close(end)
			}
			return fmt.Errorf("the connection to its agent broke: %w", err)
		}
		if e.Ended {
			ends[e.Rank] <- e
			left--
		} else {
			s.post(func() { s.ranks[e.Rank].pid = e.Pid })
		}
	}
	return nil
}

func (h *host) connectRanks(s *supervisor, session *yamux.Session, ends map[int]chan agent.Event, wg *sync.WaitGroup) {
	for _, rank := range h.orders.Ranks {
		number := rank.Number
		streams, err := agent.NextStreams(number, session.Open)
		if err != nil {
			return
		}
		wg.Go(func() { s.stdout.copyLines(number, streams.Stdout) })
		wg.Go(func() { s.stderr.copyLines(number, streams.Stderr) })
		wg.Go(func() {
			// All that the rank said on its lifeline is heard before its exit is judged.
			mcaboot.Serve(streams.Lifeline, member{s.hub.Module(number), s, number, h.cmd.Process.Pid}, func(pid int) {
				s.post(func() { s.joined(number, pid) })
			})
			if e, ok := <-ends[number]; ok {
				s.post(func() { s.exited(e) })
			}
		})
		if streams.Stdin != nil {
			go forwardInput(streams.Stdin, s.job.Stdin)
		}
	}
}

func forwardInput(dst io.WriteCloser, src io.Reader) {
	defer dst.Close()
	for src != nil {
		// A terminal refuses a job in the background, which may yet come to the foreground.
		if _, err := io.Copy(dst, src); !errors.Is(err, syscall.EIO) {
			return
		}
		time.Sleep(200 * time.Millisecond)
	}
}

// A member is one rank's side of the hub, which tells the supervisor what the rank does.
type member struct {
	bootstrap.Module
	s        *supervisor
	rank     int
	agentPid int
}

func (m member) Join(ctx context.Context) (bootstrap.Identity, error) {
	id, err := m.Module.Join(ctx)
	id.Launcher = m.agentPid
	return id, err
}

func (m member) Abort(f bootstrap.Failure) error {
	m.s.post(func() { m.s.aborted(m.rank, f) })
	return nil
}

func (m member) Close() error {
	m.s.post(func() { m.s.ranks[m.rank].stage = finished })
	return nil
}
