package p2p

// A fifo is a queue that allocates only to grow.
type fifo[T any] struct {
	items      []T // Its length is zero or a power of two.
	first, len int
}

func (q *fifo[T]) push(item T) {
	if q.len == len(q.items) {
		grown := make([]T, max(8, 2*q.len))
		n := copy(grown, q.items[q.first:])
		copy(grown[n:], q.items[:q.first])
		q.items, q.first = grown, 0
	}
	q.items[(q.first+q.len)&(len(q.items)-1)] = item
	q.len++
}

func (q *fifo[T]) front() *T { return &q.items[q.first] }

func (q *fifo[T]) pop() T {
	var zero T
	item := q.items[q.first]
	q.items[q.first] = zero
	q.first = (q.first + 1) & (len(q.items) - 1)
	q.len--
	return item
}
