package window

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/mca/mca/framework/internal/layout"
)

// The runs that a target reads from an order are the bytes that the layout packs.
func TestRunsSurviveTheirOrder(t *testing.T) {
	random, mem := rand.New(rand.NewPCG(1, 2)), make([]byte, 1<<12)
	for i := range mem {
		mem[i] = byte(random.Int())
	}
	target := target{mem: mem}
	for range 200 {
		row := layout.Contiguous(1+random.IntN(5)).Repeat(1+random.IntN(6), random.IntN(41)-20)
		places := layout.Concat(row.Repeat(1+random.IntN(4), random.IntN(401)-200), row.Shift(-700))
		start := random.IntN(places.Size())
		chunk := scatteredChunk{places: &places, start: start, size: places.Size() - start, src: []byte("data")}
		shifted := places.Shift(len(mem) / 2)
		buffer, _ := shifted.In(mem)
		payload := chunk.appendTo(nil)
		size, src, ok := target.parseRuns(len(mem)/2, payload)
		if got := bytes.Join(target.runs, nil); !ok || size != chunk.size || string(src) != "data" ||
			!bytes.Equal(got, buffer.Packed()[start:]) {
			t.Fatalf("%+v from %d: got %d bytes %v, and the data %q", places, start, size, got, src)
		}
		if _, _, ok := target.parseRuns(0, payload[:random.IntN(len(payload)-len(src))]); ok {
			t.Fatal("a list that was cut short made sense")
		}
	}
}

func TestRegionsOfADynamicWindow(t *testing.T) {
	w, mem := &Window{target: target{regions: new(regions)}}, make([]byte, 200)
	for _, c := range []struct {
		offset, size int
		fits         bool
	}{{100, 10, true}, {110, 5, true}, {90, 10, true}, {105, 1, false}, {80, 11, false}, {100, 1, false}} {
		if err := w.Attach(c.offset, mem[c.offset:][:c.size]); (err == nil) != c.fits {
			t.Errorf("attaching %+v: %v", c, err)
		}
	}
	if w.Detach(91) == nil || w.Detach(90) != nil {
		t.Error("only the start of a region detaches it")
	}
	for access, found := range map[[2]int]bool{
		{100, 10}: true, {114, 1}: true, {109, 2}: true,
		{109, 7}: false, {115, 1}: false, {95, 1}: false, {-1, 1}: false, {100, -1}: false,
	} {
		if (w.target.Memory(access[0], access[1]) != nil) != found {
			t.Errorf("finding %v is not %v", access, found)
		}
	}
}
