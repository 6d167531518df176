// Package oobtree makes a job's control tree of the oob's links, with matching,
// handlers, routing, heartbeats and word of lost peers.
package oobtree

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mca/mca/framework/stream"
)

// ErrClosed is the error of a Messenger that is not connected.
var ErrClosed = errors.New("the oob is closed")

// maxTools bounds the ways back to tools that a rank remembers.
const maxTools = 1024

// A Messenger is one rank's, or one tool's, access to the job's control tree.
// Messages between two members arrive in order. Its methods are safe for
// concurrent use.
//
// It outlives its links: Connect and Disconnect may alternate, with other
// modules each time, while handlers stay. A message that is unread when the next
// epoch begins is dropped.
type Messenger struct {
	mailbox
	lost     func(*LostError)
	handling sync.WaitGroup
	serial   atomic.Uint64 // of reply tags
	sent     atomic.Int64

	mu      sync.Mutex
	session *session // nil while disconnected
	epoch   int      // It is the latest session's.
}

// A session is the links of one epoch. The Messenger's lock guards its maps.
type session struct {
	config    stream.Config
	endpoints []*stream.Endpoint
	addresses []Address
	links     map[int]*link // by peer
	wayBack   map[int]*link // by tool: the link that its messages came through
	routing   bool          // the links are being read
	running   sync.WaitGroup
}

// New returns a disconnected Messenger. It calls lost, in turn with
// the handlers, when the link to a neighbouring rank ends without a goodbye.
func New(lost func(*LostError)) *Messenger {
	m := &Messenger{lost: lost}
	m.calls, m.handlers, m.failure = newQueue[func()](), map[string]func(Message){}, ErrClosed
	m.handling.Go(func() {
		for call := range m.calls.all {
			call()
		}
	})
	return m
}

// Send queues a message for dest, and does not wait for it to arrive.
func (m *Messenger) Send(dest int, tag string, data []byte) error {
	return m.originate(frame{kind: kindData, dest: dest, Message: Message{Tag: tag, Data: data}})
}

// NewTag returns a tag that this Messenger has not used, for a reply to come on.
func (m *Messenger) NewTag() string { return fmt.Sprint("reply.", m.serial.Add(1)) }

// Ping returns the time that a frame takes to dest and back.
func (m *Messenger) Ping(ctx context.Context, dest int) (time.Duration, error) {
	start, tag := time.Now(), m.NewTag()
	if err := m.originate(frame{kind: kindPing, dest: dest, Message: Message{Tag: tag}}); err != nil {
		return 0, err
	}
	_, err := m.Recv(ctx, dest, tag)
	return time.Since(start), err
}

// Stats returns the number of open links, and of frames sent or passed on so far.
func (m *Messenger) Stats() (links, frames int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.session != nil {
		links = len(m.session.links)
	}
	return links, int(m.sent.Load())
}

func (m *Messenger) originate(f frame) error {
	if f.Tag == AnyTag || len(f.Tag) > maxTag || fixedSize+len(f.Tag)+len(f.Data) > stream.MaxFrame {
		return fmt.Errorf("oob: a tag has 1 to %d bytes and a message at most %d", maxTag, stream.MaxFrame)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.session == nil {
		return ErrClosed
	}
	f.Origin = m.session.config.Rank
	f.Data = append([]byte(nil), f.Data...)
	return m.route(m.session, f)
}

// route delivers a frame or passes it on. The caller holds the lock.
func (m *Messenger) route(s *session, f frame) error {
	self := s.config.Rank
	var l *link
	switch {
	case f.dest == self && f.kind == kindPing:
		return m.route(s, frame{kind: kindData, dest: f.Origin, Message: Message{Origin: self, Tag: f.Tag}})
	case f.dest == self:
		m.deliver(f.Message)
		return nil
	case f.dest >= s.config.Size:
	case self < 0:
		l = s.wayBack[self] // a tool has just the one link
	case f.dest < 0:
		l = s.wayBack[f.dest]
	default:
		l = s.links[nextHop(self, f.dest)]
	}
	if l == nil {
		return fmt.Errorf("oob: no route from %d to %d", self, f.dest)
	}
	m.sent.Add(1)
	l.out.push(f.encode())
	return nil
}

// serve starts reading a link. The caller holds the lock.
func (m *Messenger) serve(s *session, l *link) {
	patience := timeout.Get(s.config.Params)
	if l.peer < 0 || s.config.Rank < 0 {
		patience = 0 // a tool does not know the job's parameters
	}
	s.running.Go(func() {
		err := l.run(patience, func(f frame) { m.receive(s, l, f) })
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(s.links, l.peer)
		maps.DeleteFunc(s.wayBack, func(_ int, way *link) bool { return way == l })
		switch {
		case m.session != s || l.peer < 0:
		case err != nil:
			lost := &LostError{l.peer, err}
			m.fail(lost)
			m.calls.push(func() {
				if m.current(s) {
					m.lost(lost)
				}
			})
		default: // no alarm, but nothing more will come that way
			m.fail(&LostError{l.peer, ErrClosed})
		}
	})
}

func (m *Messenger) current(s *session) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.session == s
}

func (m *Messenger) receive(s *session, from *link, f frame) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if f.Origin < 0 && s.wayBack[f.Origin] != from {
		if len(s.wayBack) >= maxTools {
			clear(s.wayBack) // a tool that is still there is learnt again from its next message
		}
		s.wayBack[f.Origin] = from
	}
	if err := m.route(s, f); err != nil {
		s.config.Log.Debug("dropped a message", "tag", f.Tag, "error", err)
	}
}

// Disconnect sends what is queued and closes the links, with a goodbye so that
// the neighbours do not report this rank lost.
func (m *Messenger) Disconnect() { m.end((*link).leave) }

// Close ends the Messenger. Neighbours that are still connected report it lost.
func (m *Messenger) Close() {
	m.end(func(l *link) { l.conn.Close() })
	m.calls.close()
	m.handling.Wait()
}

func (m *Messenger) end(closeLink func(*link)) {
	m.mu.Lock()
	s := m.session
	m.session = nil
	m.mu.Unlock()
	if s == nil {
		return
	}
	m.fail(ErrClosed)
	for _, e := range s.endpoints {
		e.Close()
	}
	m.mu.Lock()
	for _, l := range s.links {
		if s.routing {
			closeLink(l)
		} else {
			l.conn.Close()
		}
	}
	m.mu.Unlock()
	s.running.Wait()
}
