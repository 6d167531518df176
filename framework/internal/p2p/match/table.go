package match

// A table finds the earliest entry with a given envelope in constant time. It
// is a chained hash table whose links live in the entries, so that adding and
// removing one allocates nothing. A Go map would cost as much as a whole message.
type table[T any] struct {
	buckets []chain[T] // There is a power of two of them.
	len     int
}

type chain[T any] struct{ first, last *link[T] }

type link[T any] struct {
	key        Envelope
	chain      *chain[T]
	prev, next *link[T]
	owner      *T
}

func (t *table[T]) chain(key Envelope) *chain[T] {
	h := (key.Context*0x9e3779b97f4a7c15 ^ key.SourceAndTag() ^ key.SourceAndTag()>>17) * 0xd6e8feb86659fd93
	return &t.buckets[int(h>>33)&(len(t.buckets)-1)]
}

func (t *table[T]) add(l *link[T]) {
	if t.len >= len(t.buckets) {
		t.grow()
	}
	t.len++
	t.chain(l.key).append(l)
}

func (c *chain[T]) append(l *link[T]) {
	l.chain, l.prev, l.next = c, c.last, nil
	if c.last == nil {
		c.first = l
	} else {
		c.last.next = l
	}
	c.last = l
}

func (t *table[T]) grow() {
	old := t.buckets
	t.buckets = make([]chain[T], max(64, 4*len(old)))
	for _, c := range old {
		for l := c.first; l != nil; {
			next := l.next
			t.chain(l.key).append(l)
			l = next
		}
	}
}

func (t *table[T]) remove(l *link[T]) {
	t.len--
	c := l.chain
	if l.prev == nil {
		c.first = l.next
	} else {
		l.prev.next = l.next
	}
	if l.next == nil {
		c.last = l.prev
	} else {
		l.next.prev = l.prev
	}
}

// first returns the owner of the earliest link with the key, or nil.
func (t *table[T]) first(key Envelope) *T {
	if t.len == 0 {
		return nil
	}
	for l := t.chain(key).first; l != nil; l = l.next {
		if l.key == key {
			return l.owner
		}
	}
	return nil
}
