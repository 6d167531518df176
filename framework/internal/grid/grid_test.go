package grid

import (
	"slices"
	"testing"
)

func TestFill(t *testing.T) {
	for _, c := range []struct {
		n          int
		dims, want []int
	}{
		{1, []int{0, 0}, []int{1, 1}},
		{12, []int{0, 0}, []int{4, 3}},
		{12, []int{0, 3, 0}, []int{2, 3, 2}},
		{7, []int{0, 0, 0}, []int{7, 1, 1}},
		{1<<31 - 1, []int{0, 0}, []int{1<<31 - 1, 1}},
		{1 << 30, []int{0, 0, 0}, []int{1024, 1024, 1024}},
		{6, []int{2, 3}, []int{2, 3}},
		{12, []int{2, 3}, nil},
		{7, []int{2, 0}, nil},
		{4, []int{-1, 0}, nil},
		{0, []int{0}, nil},
	} {
		if got, ok := Fill(c.n, c.dims); ok != (c.want != nil) || !slices.Equal(got, c.want) {
			t.Errorf("%d ranks fill %v as %v, want %v", c.n, c.dims, got, c.want)
		}
	}
}
