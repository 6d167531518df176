package oobtree_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/mca/mca/components/oob/tcp"
	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/framework/internal/oobtree"
	"github.com/mca/mca/framework/internal/testjob"
	"github.com/mca/mca/framework/oob"
)

func TestAnExchangeBelongsToOneEpoch(t *testing.T) {
	hub := bootstrap.NewHub(testjob.OneHost(2))
	err := testjob.Each(t.Context(), 2, func(ctx context.Context, rank int) error {
		m := oobtree.New(func(*oobtree.LostError) {})
		defer m.Close()
		connect := func(epoch int) error {
			modules, settings, err := testjob.Open(ctx, oob.Framework, tcp.Component, nil)
			if err != nil {
				return err
			}
			t.Cleanup(func() { modules.Close() })
			id := hub.Identity(rank)
			id.Epoch = epoch
			return m.Connect(ctx, settings, id, hub.Module(rank), modules, nil)
		}
		group := func(tag string) *oobtree.Group { return m.Group(tag, rank, 2, func(i int) int { return i }) }
		add := func(a, b int) int { return a + b }

		if err := connect(0); err != nil {
			return err
		}
		if rank == 1 { // It sends its part of a sum that rank 0 never joins.
			ended, cancel := context.WithCancel(ctx)
			cancel()
			if _, err := oobtree.Reduce(ended, group("sum"), 100, add); !errors.Is(err, context.Canceled) {
				return fmt.Errorf("the lone sum ended with %w", err)
			}
		}
		if err := errors.Join(group("sent").Barrier(ctx), hub.Module(rank).Fence(ctx)); err != nil {
			return err
		}
		m.Disconnect()
		if err := connect(1); err != nil {
			return err
		}
		sum, err := oobtree.Reduce(ctx, group("sum"), 1, add)
		if err == nil && sum != 2 {
			err = fmt.Errorf("the next epoch's sum is %d", sum)
		}
		return errors.Join(err, hub.Module(rank).Fence(ctx))
	})
	if err != nil {
		t.Fatal(err)
	}
}
