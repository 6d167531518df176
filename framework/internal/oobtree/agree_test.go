package oobtree_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/mca/mca/components/oob/unix"
	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/framework/internal/fault"
	"github.com/mca/mca/framework/internal/oobtree"
	"github.com/mca/mca/framework/internal/testjob"
)

func TestAgree(t *testing.T) {
	const n = 12 // Ranks 9 to 11 are below rank 1, so their votes are passed on.
	all, hub := must(tree(t, testjob.OneHost(n), unix.Component)), bootstrap.NewHub(testjob.OneHost(n))
	failures := map[int]error{
		0:  &fault.Error{Kind: fault.Consequence, Message: "lost a peer"},
		2:  &fault.Error{Kind: fault.Unreachable, Message: "no link"},
		10: errors.New("the cause"),
		11: errors.New("an equal cause, on a later rank"),
	}
	want := fault.Error{Kind: fault.Failed, Rank: 10, Message: "the cause"}
	for name, group := range map[string]func(rank int, tag string) *oobtree.Group{
		"tree": func(rank int, tag string) *oobtree.Group { return all[rank].World(tag, hub.Identity(rank)) },
		"fences": func(rank int, tag string) *oobtree.Group {
			return oobtree.FenceGroup(hub.Module(rank), hub.Identity(rank), tag)
		},
	} {
		err := testjob.Each(t.Context(), n, func(ctx context.Context, rank int) error {
			sum, err := oobtree.Agree(ctx, group(rank, "sum"), rank, failures[rank], func(a, b int) int { return a + b })
			if got, ok := errors.AsType[*fault.Error](err); !ok || *got != want || sum != n*(n-1)/2 {
				return fmt.Errorf("the sum is %d, and the failure is %w", sum, err)
			}
			first, err := oobtree.Agree(ctx, group(rank, "first"), 100+rank, nil, nil)
			if first != 100 {
				return errors.Join(err, fmt.Errorf("with no merge the value is %d", first))
			}
			return err
		})
		if err != nil {
			t.Errorf("over the %s: %v", name, err)
		}
	}
}
