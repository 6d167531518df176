// Package oobtree owns the tree of out-of-band (oob) links that carries a job's control messages. It routes and
// matches those messages, sends heartbeats, and reports lost neighbours.
//
// A [Messenger] is one rank's place in the tree. A [Group] of ranks can [Agree] on a value and a failure, over the
// tree or, while that is down, over the bootstrap's fences.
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

// maxTools bounds the routes to tools that a rank remembers.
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
	serial   atomic.Uint64 // It numbers the reply tags.
	sent     atomic.Int64

	mu      sync.Mutex
	session *session // It is nil while the Messenger is disconnected.
	epoch   int      // It is the latest session's.
}

// A session is the links of one epoch. The Messenger's lock guards its maps.
type session struct {
	config     stream.Config
	endpoints  []*stream.Endpoint
	addresses  []Address
	links      map[int]*link // The key is the peer.
	toolRoutes map[int]*link // It has the link through which each tool's messages came.
	routing    bool          // The links are being read.
	running    sync.WaitGroup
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

// originate sends a frame that starts at this member.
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
		l = s.toolRoutes[self] // A tool has only one link.
	case f.dest < 0:
		l = s.toolRoutes[f.dest]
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
	if l.peer >= 0 && s.config.Rank >= 0 { // A tool does not know the job's parameters, so its link has no heartbeats.
		l.timeout = timeout.Get(s.config.Params)
	}
	s.running.Go(func() {
		err := l.run(func(f frame) { m.receive(s, l, f) })
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(s.links, l.peer)
		maps.DeleteFunc(s.toolRoutes, func(_ int, route *link) bool { return route == l })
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
		default: // The peer said goodbye. It has not failed, but a receive could now wait for ever.
			m.fail(&LostError{l.peer, ErrClosed})
		}
	})
}

// current reports whether s is still the session in use.
func (m *Messenger) current(s *session) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.session == s
}

// receive takes a frame that has arrived on a link.
func (m *Messenger) receive(s *session, from *link, f frame) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if f.Origin < 0 && s.toolRoutes[f.Origin] != from {
		if len(s.toolRoutes) >= maxTools {
			clear(s.toolRoutes) // The route to a live tool is learnt again from its next message.
		}
		s.toolRoutes[f.Origin] = from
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
