package match

// A Message is the entry of an unexpected message.
type Message[T any] struct{ links [patterns]link[T] }

// Unexpected holds the messages that no receive has asked for yet. Each is filed under
// all four patterns that it matches, so a receive needs only one look-up.
type Unexpected[T any] struct{ table table[T] }

// Empty reports whether there are no messages.
func (q *Unexpected[T]) Empty() bool { return q.table.len == 0 }

// Add files a message.
func (q *Unexpected[T]) Add(m *Message[T], v Envelope, owner *T) {
	for i := range m.links {
		m.links[i] = link[T]{key: v.pattern(i), owner: owner}
		q.table.add(&m.links[i])
	}
}

// Remove takes out a message that is filed.
func (q *Unexpected[T]) Remove(m *Message[T]) {
	for i := range m.links {
		q.table.remove(&m.links[i])
	}
}

// Earliest returns the owner of the first message that a receive matches, or nil.
func (q *Unexpected[T]) Earliest(v Envelope) *T { return q.table.first(v) }

// All returns the messages, in order of arrival within each context.
func (q *Unexpected[T]) All() (owners []*T) {
	for _, c := range q.table.buckets {
		for l := c.first; l != nil; l = l.next {
			if l.key.Source == Any && l.key.Tag == Any {
				owners = append(owners, l.owner)
			}
		}
	}
	return owners
}

// InContext returns the messages of one context, in order of arrival.
func (q *Unexpected[T]) InContext(context uint64) (owners []*T) {
	if q.Empty() {
		return nil
	}
	key := Envelope{context, Any, Any}
	for l := q.table.chain(key).first; l != nil; l = l.next {
		if l.key == key {
			owners = append(owners, l.owner)
		}
	}
	return owners
}
