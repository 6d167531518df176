package match

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// Receives are posted, cancelled and matched at random, and a plain list says which should match.
func TestPostedAgainstAList(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	envelope := func(least int32) Envelope {
		return Envelope{random.Uint64N(2), least + random.Int32N(3-least), least + random.Int32N(3-least)}
	}
	var q Posted[int]
	var list []*Recv[int]
	for step := range 20_000 {
		if random.IntN(5) < 2 {
			r := &Recv[int]{Envelope: envelope(Any), Owner: new(step)}
			q.Add(r)
			list = append(list, r)
			continue
		}
		v := envelope(0)
		i := slices.IndexFunc(list, func(r *Recv[int]) bool { return r.Matches(v) })
		if len(list) > 0 && random.IntN(4) == 0 {
			i = random.IntN(len(list))
		} else if got := q.Earliest(v); i < 0 && got != nil || i >= 0 && got != list[i].Owner {
			t.Fatalf("step %d: %v matched the wrong receive", step, v)
		}
		if i >= 0 {
			q.Remove(list[i])
			list = slices.Delete(list, i, i+1)
		}
		if q.Empty() != (len(list) == 0) {
			t.Fatalf("step %d: Empty is wrong with %d receives", step, len(list))
		}
	}
}
