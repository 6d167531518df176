package tracer

import "math/bits"

// tracks gives each of the spans that are under way the lowest number that is free. Beyond 64 they share one.
type tracks struct {
	count int
	taken uint64
}

func (t *tracks) lowestFree() int { return bits.TrailingZeros64(^t.taken) }

func (t *tracks) take() int {
	track := t.lowestFree()
	t.count, t.taken = t.count+1, t.taken|1<<uint(track)
	return track
}

func (t *tracks) free(track int) { t.count, t.taken = t.count-1, t.taken&^(1<<uint(track)) }
