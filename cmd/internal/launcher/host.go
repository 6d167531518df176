package launcher

import (
	"context"
	"encoding/gob"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/mca/mca/cmd/internal/agent"
	mcaboot "github.com/mca/mca/components/bootstrap/mca"
	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/framework/launch"
)

// A host is the launcher's side of one agent, which serves one run.
type host struct {
	name string
	agent.Greeting
	cmd      *exec.Cmd
	pipe     agent.Pipe
	said     tail
	orders   agent.Orders
	commands chan agent.Command

	// The supervisor's own:
	silent     int // heartbeats
	done, lost bool
}

// plan works out each host's orders.
func (s *supervisor) plan() {
	handoff := s.Handoff
	handoff.Programs, handoff.WorkDir = s.programs, s.Dir
	if handoff.Rerun > 0 {
		handoff.Elapsed = time.Since(s.started)
	}
	env := []string{fmt.Sprint("MCA_SIZE=", len(s.ranks)), "MCA_JOB=" + s.id, handoff.Environ()}
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool { return !strings.HasPrefix(entry, "MCA_PARAM_") })
	here := agent.Here().Machine
	for _, h := range s.agents {
		h.orders = agent.Orders{Dir: s.Dir, Inherited: inherited, Env: env, Path: os.Getenv("PATH"), BindToCore: s.BindToCore, CPUsPerRank: s.CPUsPerRank}
		if h.Machine != here { // one that is here cannot vanish without its pipe closing
			h.orders.Patience = 5 * launch.Heartbeat.Get(s.Settings.Params)
		}
	}
	for number, program := range s.eachRank {
		orders := &s.agents[s.places[number]].orders
		orders.Ranks = append(orders.Ranks, agent.Rank{Number: number, Argv: program.Argv, Env: program.Env})
	}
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
	session, err := yamux.Client(h.pipe, agent.Multiplexing())
	if err == nil {
		stop := context.AfterFunc(s.abandoned, func() { session.Close() })
		err = h.converse(s, session)
		stop()
		session.Close()
	}
	if waitErr := h.hangUp(); err != nil && waitErr != nil {
		err = fmt.Errorf("its agent ended: %w", waitErr)
	}
	if err != nil {
		return h.explain(err)
	}
	return nil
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
	go func() {
		streams.Wait()
		session.Close()
	}()
	for events, left := gob.NewDecoder(control), len(ends); ; {
		var e agent.Event
		switch err := events.Decode(&e); {
		case err != nil && left == 0:
			return nil
		case err != nil:
			session.Close()
			for _, end := range ends {
				close(end)
			}
			return fmt.Errorf("the connection to its agent broke: %w", err)
		case e.Beat:
			s.post(func() { h.silent = 0 })
		case e.Ended:
			ends[e.Rank] <- e
			left--
		default:
			s.post(func() { s.ranks[e.Rank].pid = e.Pid })
		}
	}
}

func (h *host) connectRanks(s *supervisor, session *yamux.Session, ends map[int]chan agent.Event, wg *sync.WaitGroup) {
	for _, rank := range h.orders.Ranks {
		number := rank.Number
		streams, err := agent.NextStreams(number, session.Open)
		if err != nil {
			return
		}
		wg.Go(func() { s.stdout.copyLines(number, len(s.places), streams.Stdout) })
		wg.Go(func() { s.stderr.copyLines(number, len(s.places), streams.Stderr) })
		wg.Go(func() {
			// All that the rank said on its lifeline is heard before its exit is judged.
			mcaboot.Serve(streams.Lifeline, member{s.hub.Module(number), s, number, h.Pid}, func(pid int) {
				s.post(func() { s.joined(number, pid) })
			})
			if e, ok := <-ends[number]; ok {
				s.post(func() { s.exited(e) })
			}
		})
		if streams.Stdin != nil {
			go s.input.forward(streams.Stdin)
		}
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
	id.Job, id.Epoch, id.Launcher = m.s.id, m.s.epoch, m.agentPid
	return id, err
}

func (m member) Report(news []byte) error {
	m.s.post(func() { m.s.heard(news) })
	return nil
}

func (m member) Abort(f bootstrap.Failure) error {
	m.s.post(func() { m.s.aborted(m.rank, f) })
	return nil
}

func (m member) Close() error {
	m.s.post(func() { m.s.ranks[m.rank].stage = finished })
	return nil
}
