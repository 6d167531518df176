// Package oobtest is the conformance suite for oob components.
package oobtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/framework/internal/oobtree"
	"github.com/mca/mca/framework/internal/testjob"
	"github.com/mca/mca/framework/oob"
)

// Run checks a component, with parameters given as NAME=VALUE.
func Run(t *testing.T, c oob.Component, params ...string) {
	t.Helper()
	testjob.Test(t, suite{c, params}.cases())
}

// Check runs the same cases as Run outside a test. It passes each case's outcome to report.
func Check(ctx context.Context, c oob.Component, report func(name string, err error), params ...string) {
	testjob.Check(ctx, suite{c, params}.cases(), report)
}

type suite struct {
	component oob.Component
	params    []string
}

func (s suite) cases() []testjob.Case {
	return []testjob.Case{
		{Name: "Routing", Check: s.job(11, routing)},
		{Name: "LongMessage", Check: s.job(2, longMessage)},
		{Name: "Reconnect", Check: s.job(3, reconnect)},
		{Name: "LostPeer", Check: s.job(2, lostPeer)},
		{Name: "Tool", Check: s.job(3, tool)},
	}
}

type rank struct {
	*oobtree.Messenger
	suite
	id       bootstrap.Identity
	boot     bootstrap.Module
	modules  *framework.Selection[oob.Module]
	settings framework.Settings
	lost     chan *oobtree.LostError
}

func (s suite) job(n int, run func(context.Context, *rank) error) func(context.Context) error {
	return func(ctx context.Context) error {
		hub := bootstrap.NewHub(testjob.OneHost(n))
		return testjob.Each(ctx, n, func(ctx context.Context, i int) error {
			r := &rank{suite: s, id: hub.Identity(i), boot: hub.Module(i), lost: make(chan *oobtree.LostError, n)}
			r.Messenger = oobtree.New(func(e *oobtree.LostError) { r.lost <- e })
			defer r.Close()
			if err := r.connect(ctx); err != nil {
				return err
			}
			err := run(ctx, r)
			if err == nil {
				err = r.boot.Fence(ctx)
			}
			return errors.Join(err, r.disconnect())
		})
	}
}

func (r *rank) connect(ctx context.Context) (err error) {
	if r.modules, r.settings, err = testjob.Open(ctx, oob.Framework, r.component, r.params); err != nil {
		return err
	}
	return r.Connect(ctx, r.settings, r.id, r.boot, r.modules, nil)
}

func (r *rank) disconnect() error {
	r.Disconnect()
	if len(r.lost) > 0 {
		return fmt.Errorf("an orderly end was reported as %w", <-r.lost)
	}
	return r.modules.Close()
}

func (r *rank) expect(ctx context.Context, origin int, want []byte) error {
	m, err := r.Recv(ctx, origin, "test")
	if err == nil && !bytes.Equal(m.Data, want) {
		return fmt.Errorf("a message from %d is wrong or out of order", origin)
	}
	return err
}

// routing has every rank send to every rank. Most pairs are not neighbours in the tree.
func routing(ctx context.Context, r *rank) error {
	const each = 5
	for i := range each * r.id.Size {
		if err := r.Send(i/each, "test", testjob.Pattern(r.id.Rank, i%each*100)); err != nil {
			return err
		}
	}
	for i := range each * r.id.Size {
		if err := r.expect(ctx, i/each, testjob.Pattern(i/each, i%each*100)); err != nil {
			return err
		}
	}
	_, err := r.Ping(ctx, r.id.Size-1-r.id.Rank)
	return err
}

func longMessage(ctx context.Context, r *rank) error {
	const size = 8 << 20
	if err := r.Send(1-r.id.Rank, "test", testjob.Pattern(r.id.Rank, size)); err != nil {
		return err
	}
	return r.expect(ctx, 1-r.id.Rank, testjob.Pattern(1-r.id.Rank, size))
}

func reconnect(ctx context.Context, r *rank) error {
	for range 3 {
		r.id.Epoch++
		if err := errors.Join(r.boot.Fence(ctx), r.disconnect()); err != nil {
			return err
		}
		if err := r.connect(ctx); err != nil {
			return err
		}
		if err := routing(ctx, r); err != nil {
			return err
		}
	}
	return nil
}

func lostPeer(ctx context.Context, r *rank) error {
	if err := r.boot.Fence(ctx); err != nil || r.id.Rank == 1 {
		r.Close()
		return err
	}
	_, err := r.Recv(ctx, 1, "test")
	if _, ok := errors.AsType[*oobtree.LostError](err); !ok {
		return fmt.Errorf("a receive from a rank that is gone gives %w", err)
	}
	if lost := <-r.lost; lost.Peer != 1 {
		return fmt.Errorf("the callback heard %w", lost)
	}
	return nil
}

// tool attaches a tool to rank 1, and checks that every rank answers it.
func tool(ctx context.Context, r *rank) error {
	if r.id.Rank != 1 {
		return nil
	}
	toolEnd := oobtree.New(func(*oobtree.LostError) {})
	var opened []*framework.Selection[oob.Module]
	defer func() {
		toolEnd.Close()
		for _, modules := range opened {
			modules.Close()
		}
	}()
	attach := func(id bootstrap.Identity) error {
		modules, settings, err := testjob.Open(ctx, oob.Framework, r.component, r.params)
		if err != nil {
			return err
		}
		opened = append(opened, modules)
		return toolEnd.Attach(ctx, settings, id, modules.Modules[0].Module, r.Addresses()[0].Dial)
	}
	wrong := r.id
	wrong.Secret = bootstrap.NewSecret()
	if attach(wrong) == nil {
		return errors.New("a tool with the wrong secret got in")
	}
	err := attach(r.id)
	for rank := 0; rank < r.id.Size && err == nil; rank++ {
		_, err = toolEnd.Ping(ctx, rank)
	}
	return err
}
