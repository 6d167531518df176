package oobtree

import (
	"context"

	"github.com/mca/mca/checkpoint/codec"
)

// fragmentSize keeps a scattered value of any length within a link's limit on frames.
const fragmentSize = 1 << 20

// Gather returns every member's value to the first, by index, and nil to the others.
// Its group's tag must be in use for nothing else.
func Gather[T any](ctx context.Context, g *Group, value T) (all []T, err error) {
	if g.self > 0 {
		return nil, sendValue(g, value, 0)
	}
	all = append(make([]T, 0, g.size), value)
	for len(all) < g.size && err == nil {
		value, err = receiveValue[T](ctx, g, len(all))
		all = append(all, value)
	}
	return all, err
}

// Scatter returns to each member its own of the values that the first gives.
// Its group's tag must be in use for nothing else.
func Scatter[T any](ctx context.Context, g *Group, values []T) (own T, err error) {
	if g.self > 0 {
		for data := []byte{}; ; {
			m, err := g.messenger.Recv(ctx, g.member(0), g.tag)
			if err != nil {
				return own, err
			}
			data = append(data, m.Data...)
			if len(m.Data) < fragmentSize {
				return codec.Decode[T](data)
			}
		}
	}
	for index := 1; index < g.size; index++ {
		data, err := codec.Encode(&values[index])
		// A short fragment, which may be empty, marks the end.
		for start := 0; start <= len(data) && err == nil; start += fragmentSize {
			err = g.messenger.Send(g.member(index), g.tag, data[start:min(start+fragmentSize, len(data))])
		}
		if err != nil {
			return own, err
		}
	}
	return values[0], nil
}
