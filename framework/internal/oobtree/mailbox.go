package oobtree

import (
	"context"
	"slices"
	"sync"
)

// A mailbox matches arriving messages with handlers and receives.
type mailbox struct {
	calls *queue[func()] // These calls to handlers are made one at a time.

	mu         sync.Mutex
	handlers   map[string]func(Message)
	posted     []*receive
	unexpected []Message
	failure    error
}

// A receive is a call of Recv that is waiting.
type receive struct {
	pattern
	done    chan struct{}
	message Message
	err     error
}

type pattern struct {
	origin int
	tag    string
}

func (p pattern) matches(m Message) bool {
	return (p.origin == AnyOrigin || p.origin == m.Origin) && (p.tag == AnyTag || p.tag == m.Tag)
}

func (b *mailbox) deliver(m Message) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.match(m)
}

func (b *mailbox) match(m Message) {
	if handler := b.handlers[m.Tag]; handler != nil {
		b.calls.push(func() { handler(m) })
		return
	}
	i := slices.IndexFunc(b.posted, func(r *receive) bool { return r.matches(m) })
	if i < 0 {
		b.unexpected = append(b.unexpected, m)
		return
	}
	b.posted[i].message = m
	close(b.posted[i].done)
	b.posted = slices.Delete(b.posted, i, i+1)
}

// dropUnread forgets the messages that nobody has asked for.
func (b *mailbox) dropUnread() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.unexpected = nil
}

// fail ends the receives that are waiting, and those that would, with err. A
// nil err lets receives wait again.
func (b *mailbox) fail(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.failure = err
	if err == nil {
		return
	}
	for _, r := range b.posted {
		r.err = err
		close(r.done)
	}
	b.posted = nil
}

// AwaitHandlers returns when the handlers have had every message that has arrived, or when ctx ends.
func (b *mailbox) AwaitHandlers(ctx context.Context) {
	handled := make(chan struct{})
	b.calls.push(func() { close(handled) })
	select {
	case <-handled:
	case <-ctx.Done():
	}
}

// Handle passes every message with the tag to handler, those that have already
// arrived included. Handlers run one at a time, in order of arrival, so they
// may send but must not wait for another handler. They outlive reconnection.
func (b *mailbox) Handle(tag string, handler func(Message)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.handlers[tag] = handler
	early := b.unexpected
	b.unexpected = nil
	for _, m := range early {
		b.match(m)
	}
}

// Peek returns the message that Recv would, without taking it or waiting.
func (b *mailbox) Peek(origin int, tag string) (Message, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := slices.IndexFunc(b.unexpected, pattern{origin, tag}.matches); i >= 0 {
		return b.unexpected[i], true
	}
	return Message{}, false
}

// Recv waits for the earliest message that matches, for as long as ctx allows.
// It fails with a *LostError once the tree is broken.
func (b *mailbox) Recv(ctx context.Context, origin int, tag string) (Message, error) {
	r := &receive{pattern: pattern{origin, tag}, done: make(chan struct{})}
	b.mu.Lock()
	defer b.mu.Unlock()
	if i := slices.IndexFunc(b.unexpected, r.matches); i >= 0 {
		m := b.unexpected[i]
		b.unexpected = slices.Delete(b.unexpected, i, i+1)
		return m, nil
	}
	if b.failure != nil {
		return Message{}, b.failure
	}
	b.posted = append(b.posted, r)
	b.mu.Unlock()
	select {
	case <-r.done:
	case <-ctx.Done():
	}
	b.mu.Lock()
	if i := slices.Index(b.posted, r); i >= 0 {
		b.posted = slices.Delete(b.posted, i, i+1)
		return Message{}, context.Cause(ctx)
	}
	return r.message, r.err
}
