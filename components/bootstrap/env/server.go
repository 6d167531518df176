package env

import (
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/mca/mca/components/internal/lifeline"
	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/framework/stream"
	"github.com/mca/mca/params"
)

// leaveTime is how long rank 0 stays for others that are finishing.
const leaveTime = 10 * time.Second

// A server is rank 0's hub, with every rank's connection.
type server struct {
	conns   []net.Conn
	serving sync.WaitGroup
}

// gather waits for all ranks, serves them, and returns rank 0's own connection.
func gather(ctx context.Context, p place, own hello) (*server, net.Conn, error) {
	s, hosts := &server{conns: make([]net.Conn, p.Size)}, make([]string, p.Size)
	near, far := net.Pipe()
	s.conns[0], hosts[0] = far, string(own.Host[:])
	if err := s.admit(ctx, p, hosts); err != nil {
		s.hangUp()
		return nil, nil, err
	}
	hub := bootstrap.NewHub(hosts)
	for rank, conn := range s.conns {
		s.serving.Go(func() {
			m := &seat{Module: hub.Module(rank), server: s}
			if lifeline.Serve(conn, m, func(int) {}); !m.finished {
				s.hangUp() // or the others would wait at a fence for ever
			}
			conn.Close()
		})
	}
	return s, near, nil
}

func (s *server) admit(ctx context.Context, p place, hosts []string) error {
	ctx, cancel := context.WithCancel(ctx)
	links := make(chan stream.Link)
	endpoint, err := stream.Listen(ctx, transport(p.address), p.Config, func(l stream.Link) {
		select {
		case links <- l:
		case <-ctx.Done():
			l.Conn.Close()
		}
	})
	if err != nil {
		cancel()
		return fmt.Errorf("rank 0 cannot listen for %s=%s: %w", address.Name, p.address, err)
	}
	defer endpoint.Close()
	defer cancel()
	for slow, left := time.After(slowStart), p.Size-1; left > 0; {
		select {
		case l := <-links:
			if l.Peer <= 0 {
				l.Conn.Close()
				continue
			}
			s.conns[l.Peer], left = l.Conn, left-1
			var h hello
			stop := context.AfterFunc(ctx, func() { l.Conn.Close() })
			err := binary.Read(l.Conn, binary.LittleEndian, &h)
			if stop(); err != nil {
				return fmt.Errorf("rank %d left as it joined: %w", l.Peer, err)
			}
			if hosts[l.Peer] = string(h.Host[:]); h.Size != int64(p.Size) {
				return params.Errorf("%s is %d on rank 0 and %d on rank %d; make them equal", jobSize.Name, p.Size, h.Size, l.Peer)
			}
		case <-slow:
			p.Log.Warn("still waiting for ranks", "ranks", s.missing())
		case <-ctx.Done():
			return fmt.Errorf("rank 0 %w, with these ranks still missing: %s; all need the same address, size and secret", context.Cause(ctx), s.missing())
		}
	}
	return nil
}

func (s *server) missing() string {
	var ranks []string
	for rank, conn := range s.conns {
		if conn == nil {
			if ranks = append(ranks, fmt.Sprint(rank)); len(ranks) > 10 {
				ranks[10] = "..."
				break
			}
		}
	}
	return strings.Join(ranks, ", ")
}

func (s *server) hangUp() {
	for _, conn := range s.conns {
		if conn != nil {
			conn.Close()
		}
	}
}

func (s *server) wait() {
	defer time.AfterFunc(leaveTime, s.hangUp).Stop()
	s.serving.Wait()
}

// A seat is one rank's side of the hub.
type seat struct {
	bootstrap.Module
	server   *server
	finished bool
}

func (s *seat) Abort(bootstrap.Failure) error {
	s.server.hangUp()
	return nil
}

func (s *seat) Close() error {
	s.finished = true
	return nil
}
