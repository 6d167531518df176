package oobtree

import (
	"context"

	"github.com/mca/mca/framework/internal/fault"
)

// A vote is what some members bring to an agreement.
type vote[T any] struct {
	Value   T
	Failure *fault.Error
}

// Agree ends a step that may have failed on some members, and gives all of them the same result. Each member
// brings a value and its own failure, or nil. The values are merged as by [Reduce], and a nil merge keeps the
// first member's.
//
// If any member failed, the error is the *fault.Error that is likeliest to be the cause. Any other error means
// that the members could not agree.
func Agree[T any](ctx context.Context, g *Group, value T, failure error, merge func(a, b T) T) (T, error) {
	all, err := Reduce(ctx, g, vote[T]{value, fault.Of(g.member(g.self), failure)}, func(a, b vote[T]) vote[T] {
		if merge != nil {
			a.Value = merge(a.Value, b.Value)
		}
		a.Failure = fault.Worse(a.Failure, b.Failure)
		return a
	})
	if err == nil && all.Failure != nil {
		err = all.Failure
	}
	return all.Value, err
}

// Agree is the function [Agree] for a step that has no value.
func (g *Group) Agree(ctx context.Context, failure error) error {
	_, err := Agree(ctx, g, true, failure, nil)
	return err
}
