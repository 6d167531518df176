package match

// A Recv is the entry of a posted receive.
type Recv[T any] struct {
	Envelope
	Owner *T
	next  *Recv[T]
	link  link[Recv[T]]
	order uint64
}

// Posted holds the receives that wait for a message. Messages mostly come in the order of their
// receives, so a new receive only joins a queue, and a message looks at the head of that. The first
// message that does not match moves the queue into a hash table. All in the table are older than the queue.
type Posted[T any] struct {
	first, last *Recv[T]
	table       table[Recv[T]]
	wildcards   int    // It counts the table's receives that have a wildcard.
	order       uint64 // It numbers the table's receives.
}

// Empty reports whether no receive is posted.
func (q *Posted[T]) Empty() bool { return q.first == nil && q.table.len == 0 }

// Add posts a receive.
func (q *Posted[T]) Add(r *Recv[T]) {
	if q.first == nil {
		q.first = r
	} else {
		q.last.next = r
	}
	q.last, r.next = r, nil
}

// Remove takes out a receive that is posted.
func (q *Posted[T]) Remove(r *Recv[T]) {
	if r == q.first {
		q.first = r.next
	} else {
		q.removeHashed(r)
	}
}

func (q *Posted[T]) removeHashed(r *Recv[T]) {
	if r.link.chain == nil {
		q.hashAll()
	}
	q.table.remove(&r.link)
	r.link.chain = nil
	if r.Wild() {
		q.wildcards--
	}
}

// Head returns the receive at the head of the queue, or nil. Earlier ones may be in the table.
func (q *Posted[T]) Head() *Recv[T] { return q.first }

// Overtaken reports whether a receive in the table would take the message of the head.
func (q *Posted[T]) Overtaken() bool {
	return q.table.len > 0 && q.earliestHashed(q.first.Envelope) != nil
}

// Earliest returns the owner of the first receive that matches a message, or nil.
func (q *Posted[T]) Earliest(v Envelope) *T {
	if q.table.len > 0 {
		if r := q.earliestHashed(v); r != nil {
			return r.Owner
		}
	}
	switch {
	case q.first == nil:
		return nil
	case q.first.Matches(v):
		return q.first.Owner
	}
	q.hashAll()
	return q.Earliest(v)
}

func (q *Posted[T]) earliestHashed(v Envelope) *Recv[T] {
	best := q.table.first(v)
	for i := 1; i < patterns && q.wildcards > 0; i++ {
		if r := q.table.first(v.pattern(i)); r != nil && (best == nil || r.order < best.order) {
			best = r
		}
	}
	return best
}

func (q *Posted[T]) hashAll() {
	for ; q.first != nil; q.first = q.first.next {
		r := q.first
		q.order++
		r.order, r.link.key, r.link.owner = q.order, r.Envelope, r
		q.table.add(&r.link)
		if r.Wild() {
			q.wildcards++
		}
	}
}
