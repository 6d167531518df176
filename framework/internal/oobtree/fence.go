package oobtree

import (
	"context"
	"errors"
	"fmt"

	"github.com/mca/mca/checkpoint/codec"
	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/framework/internal/fault"
)

// FenceGroup returns all ranks as a group that works while the tree is down, through the bootstrap's keys and
// fences. A key is written only once, so each tag serves for one operation in each epoch.
func FenceGroup(boot bootstrap.Module, id bootstrap.Identity, tag string) *Group {
	return &Group{boot: boot, tag: fmt.Sprint(tag, ".", id.Epoch), self: id.Rank, size: id.Size, member: sameRank}
}

// reduceOverFences takes two fences. Rank 0 reads every rank's value, so that the others read only the result.
func reduceOverFences[T any](ctx context.Context, g *Group, value T, merge func(a, b T) T) (T, error) {
	resultKey := "result." + g.tag
	if err := errors.Join(putValue(ctx, g, g.tag, value), g.boot.Fence(ctx)); err != nil {
		return value, err
	}
	var err error
	if g.self == 0 {
		for rank := 1; rank < g.size; rank++ {
			theirs, err := getValue[T](ctx, g, rank, g.tag)
			if err != nil {
				return value, err
			}
			value = merge(value, theirs)
		}
		err = putValue(ctx, g, resultKey, value)
	}
	if err := errors.Join(err, g.boot.Fence(ctx)); err != nil {
		return value, err
	}
	return getValue[T](ctx, g, 0, resultKey)
}

// FromRankZero gives all ranks of a [FenceGroup] the value of rank 0, or its failure, with one fence.
// What the other ranks bring is ignored.
func FromRankZero[T any](ctx context.Context, g *Group, value T, failure error) (T, error) {
	var err error
	if g.self == 0 {
		err = putValue(ctx, g, g.tag, vote[T]{value, fault.Of(0, failure)})
	}
	if err := errors.Join(err, g.boot.Fence(ctx)); err != nil {
		return value, err
	}
	first, err := getValue[vote[T]](ctx, g, 0, g.tag)
	if err == nil && first.Failure != nil {
		err = first.Failure
	}
	return first.Value, err
}

func putValue[T any](ctx context.Context, g *Group, key string, value T) error {
	data, err := codec.Encode(&value)
	if err != nil {
		return err
	}
	return g.boot.Put(ctx, key, data)
}

func getValue[T any](ctx context.Context, g *Group, rank int, key string) (value T, err error) {
	data, err := g.boot.Get(ctx, rank, key)
	if err != nil {
		return value, err
	}
	return codec.Decode[T](data)
}
