package codec_test

import (
	"bytes"
	"math/big"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/mca/mca/checkpoint/codec"
)

type Base struct{ ID int16 }

type assorted struct {
	*Base
	Tree   tree
	Best   **float32
	Digest [2]byte
	Rows   map[[1]int8][]uint
	Loose  map[any]any
}

func sample() assorted {
	return assorted{
		Base: &Base{-300}, Best: new(new(float32(1))), Rows: map[[1]int8][]uint{{-1}: {1 << 20}, {1}: nil, {0}: {}},
		Tree:  tree{Children: []*tree{nil, {}}, Random: rand.NewPCG(1, 2), When: time.Unix(5, 6).UTC(), Big: big.NewInt(-7)},
		Loose: map[any]any{"a": []any{1.5}},
	}
}

// The first release wrote snapshots with the library.
func TestMarshalWritesWhatTheLibraryDoes(t *testing.T) {
	v := sample()
	got, warning, err := codec.Marshal(&v)
	if want, _ := codec.Encode(&v); err != nil || warning != "" || !bytes.Equal(got, want) {
		t.Fatalf("got %x, %q, %v; want %x", got, warning, err, want)
	}
}

// RecvValue may be given any bytes at all.
func FuzzUnmarshal(f *testing.F) {
	v := sample()
	v.Best, v.Tree.When = new(*float32), v.Tree.When.In(time.FixedZone("a long name", 7))
	seed, _, _ := codec.Marshal(&v)
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		v, _, err := codec.Unmarshal[assorted](data)
		if err != nil {
			return
		}
		first, warning, err := codec.Marshal(&v)
		if err != nil || warning != "" {
			return
		}
		v, _, err = codec.Unmarshal[assorted](first)
		if second, _, _ := codec.Marshal(&v); err != nil || !bytes.Equal(first, second) {
			t.Fatalf("%x came back as %x: %v", first, second, err)
		}
	})
}
