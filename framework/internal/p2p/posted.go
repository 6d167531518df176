package p2p

// posted holds the receives and probes that wait for a message. Messages mostly come in the order
// of their receives, so a new receive only joins a queue, and a message looks at its head. The first
// message that does not fit moves the queue into the index. All that is indexed is older than the queue.
type posted struct {
	first, last *request
	index       table[request]
	wildcards   int    // It counts those in the index.
	order       uint64 // It numbers those in the index.
}

func (q *posted) add(r *request) {
	if q.first == nil {
		q.first = r
	} else {
		q.last.next = r
	}
	q.last, r.next = r, nil
}

func (q *posted) remove(r *request) {
	if r == q.first {
		q.first = r.next
	} else {
		q.removeIndexed(r)
	}
}

func (q *posted) removeIndexed(r *request) {
	if r.link.chain == nil {
		q.indexAll()
	}
	q.index.remove(&r.link)
	r.link.chain = nil
	if r.key.wild() {
		q.wildcards--
	}
}

// earliest returns the first request that matches a message, or nil.
func (q *posted) earliest(v Envelope) *request {
	if q.index.len > 0 {
		if r := q.earliestIndexed(v); r != nil {
			return r
		}
	}
	if q.first == nil || q.first.key.matches(v) {
		return q.first
	}
	q.indexAll()
	return q.earliestIndexed(v)
}

func (q *posted) earliestIndexed(v Envelope) *request {
	best := q.index.first(v)
	for shape := 1; shape < shapes && q.wildcards > 0; shape++ {
		if r := q.index.first(v.shaped(shape)); r != nil && (best == nil || r.order < best.order) {
			best = r
		}
	}
	return best
}

func (q *posted) indexAll() {
	for ; q.first != nil; q.first = q.first.next {
		r := q.first
		q.order++
		r.order, r.link.key = q.order, r.key
		q.index.add(&r.link)
		if r.key.wild() {
			q.wildcards++
		}
	}
}
