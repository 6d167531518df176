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

// exitGrace is how long rank 0 keeps serving the ranks that have not finished yet.
const exitGrace = 10 * time.Second

// A server is rank 0's hub, with every rank's connection.
type server struct {
	conns   []net.Conn
	serving sync.WaitGroup
}

// startServer waits for all ranks, serves them, and returns rank 0's own connection.
func startServer(ctx context.Context, p environment, own hello) (*server, net.Conn, error) {
	s, hosts := &server{conns: make([]net.Conn, p.Size)}, make([]string, p.Size)
	clientEnd, serverEnd := net.Pipe()
	s.conns[0], hosts[0] = serverEnd, string(own.Host[:])
	if err := s.acceptRanks(ctx, p, hosts); err != nil {
		s.hangUp()
		return nil, nil, err
	}
	hub := bootstrap.NewHub(hosts)
	for rank, conn := range s.conns {
		s.serving.Go(func() {
			m := &hubMember{Module: hub.Module(rank), server: s}
			lifeline.Serve(conn, m, func(int) {})
			if !m.finished {
				s.hangUp() // Otherwise the other ranks would wait at a fence for ever.
			}
			conn.Close()
		})
	}
	return s, clientEnd, nil
}

// acceptRanks waits until every other rank has connected, and records each one's host in hosts.
func (s *server) acceptRanks(ctx context.Context, p environment, hosts []string) error {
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
	for slow, left := time.After(slowStartWarning), p.Size-1; left > 0; {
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
			stop()
			if err != nil {
				return fmt.Errorf("rank %d left as it joined: %w", l.Peer, err)
			}
			hosts[l.Peer] = string(h.Host[:])
			if h.Size != int64(p.Size) {
				return params.Errorf("%s is %d on rank 0 and %d on rank %d; make them equal",
					jobSize.Name, p.Size, h.Size, l.Peer)
			}
		case <-slow:
			p.Log.Warn("still waiting for ranks", "ranks", s.missing())
		case <-ctx.Done():
			return fmt.Errorf("rank 0 %w, with these ranks still missing: %s; "+
				"all need the same address, size and secret", context.Cause(ctx), s.missing())
		}
	}
	return nil
}

// missing lists the first few ranks that have not connected, for use in a message.
func (s *server) missing() string {
	var ranks []string
	for rank, conn := range s.conns {
		if conn == nil {
			ranks = append(ranks, fmt.Sprint(rank))
			if len(ranks) > 10 {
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

// wait returns when all ranks have left. It disconnects those that remain after exitGrace.
func (s *server) wait() {
	defer time.AfterFunc(exitGrace, s.hangUp).Stop()
	s.serving.Wait()
}

// A hubMember is the server's side of one rank. It ends the job if that rank aborts.
type hubMember struct {
	bootstrap.Module
	server   *server
	finished bool
}

func (s *hubMember) Abort(bootstrap.Failure) error {
	s.server.hangUp()
	return nil
}

func (s *hubMember) Close() error {
	s.finished = true
	return nil
}
