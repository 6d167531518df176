package oobtree

import "sync"

// A queue hands items to one consumer, and never blocks a producer. Control
// traffic is small, and a rank that blocked while routing could deadlock the tree.
type queue[T any] struct {
	mu     sync.Mutex
	items  []T
	closed bool
	signal chan struct{}
}

func newQueue[T any]() *queue[T] { return &queue[T]{signal: make(chan struct{}, 1)} }

func (q *queue[T]) push(item T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.closed {
		q.items = append(q.items, item)
		q.notify()
	}
}

func (q *queue[T]) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.notify()
}

func (q *queue[T]) notify() {
	select {
	case q.signal <- struct{}{}:
	default:
	}
}

// all yields the items in order, until the queue is closed and empty.
func (q *queue[T]) all(yield func(T) bool) {
	for closed := false; !closed; {
		<-q.signal
		q.mu.Lock()
		items := q.items
		q.items, closed = nil, q.closed
		q.mu.Unlock()
		for _, item := range items {
			if !yield(item) {
				return
			}
		}
	}
}
