package oobtree

import (
	"context"
	"fmt"
	"maps"

	"github.com/mca/mca/checkpoint/codec"
	"github.com/mca/mca/framework/bootstrap"
)

// A Group is some ranks that act together. Its operations are collective: all
// members make the same calls in the same order.
type Group struct {
	messenger  *Messenger
	boot       bootstrap.Module // A FenceGroup has this in place of a messenger.
	tag        string
	self, size int
	member     func(index int) int
}

// Group returns the group of size ranks in which this one has the index self,
// and member gives the rank at each index. Groups that overlap need different tags.
// The group belongs to the present epoch, and its messages match in no other.
func (m *Messenger) Group(tag string, self, size int, member func(index int) int) *Group {
	m.mu.Lock()
	defer m.mu.Unlock()
	return &Group{messenger: m, tag: fmt.Sprint(tag, "@", m.epoch), self: self, size: size, member: member}
}

// World returns the group of all the ranks of the job that id describes.
func (m *Messenger) World(tag string, id bootstrap.Identity) *Group {
	return m.Group(tag, id.Rank, id.Size, sameRank)
}

func sameRank(index int) int { return index }

// Rank returns this rank's index in the group.
func (g *Group) Rank() int { return g.self }

// Size returns the number of members.
func (g *Group) Size() int { return g.size }

// Reduce merges the members' values and returns the result to all of them.
// Over the tree, a member sends and receives a bounded number of messages.
func Reduce[T any](ctx context.Context, g *Group, value T, merge func(a, b T) T) (T, error) {
	if g.boot != nil {
		return reduceOverFences(ctx, g, value, merge)
	}
	below := children(g.self, g.size)
	for _, child := range below {
		theirs, err := receiveValue[T](ctx, g, child)
		if err != nil {
			return value, err
		}
		value = merge(value, theirs)
	}
	if g.self > 0 {
		err := sendValue(g, value, parent(g.self))
		if err == nil {
			value, err = receiveValue[T](ctx, g, parent(g.self))
		}
		if err != nil {
			return value, err
		}
	}
	return value, sendValue(g, value, below...)
}

// Barrier returns once all members have called it.
func (g *Group) Barrier(ctx context.Context) error {
	_, err := Reduce(ctx, g, true, func(bool, bool) bool { return true })
	return err
}

// Allgather returns every member's value, by index.
func (g *Group) Allgather(ctx context.Context, mine []byte) ([][]byte, error) {
	merged, err := Reduce(ctx, g, map[int][]byte{g.self: mine}, func(a, b map[int][]byte) map[int][]byte {
		maps.Copy(a, b)
		return a
	})
	all := make([][]byte, g.size)
	for index := range all {
		all[index] = merged[index]
	}
	return all, err
}

func sendValue[T any](g *Group, value T, to ...int) error {
	data, err := codec.Encode(&value)
	for _, index := range to {
		if err == nil {
			err = g.messenger.Send(g.member(index), g.tag, data)
		}
	}
	return err
}

func receiveValue[T any](ctx context.Context, g *Group, from int) (value T, err error) {
	m, err := g.messenger.Recv(ctx, g.member(from), g.tag)
	if err != nil {
		return value, err
	}
	return codec.Decode[T](m.Data)
}
