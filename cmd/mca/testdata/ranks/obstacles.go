package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"

	"github.com/mca/mca/checkpoint/snapshot"
	btltcp "github.com/mca/mca/components/btl/tcp"
	"github.com/mca/mca/components/coll/tuned"
	"github.com/mca/mca/components/oob/unix"
	"github.com/mca/mca/components/store/dir"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/btl"
	"github.com/mca/mca/framework/coll"
	"github.com/mca/mca/framework/oob"
	"github.com/mca/mca/framework/store"
	"github.com/mca/mca/params"
)

var unlucky = params.Int(params.Spec{Name: "ranks_unlucky", Default: "-1"})

func init() {
	framework.Default.Declare(unlucky.Spec)
	oob.Framework.Register(oob.Component{Name: "picky", Open: picky(unix.Component.Open)})
	btl.Framework.Register(btl.Component{Name: "picky", Open: picky(btltcp.Component.Open)})
	coll.Framework.Register(coll.Component{Name: "picky", Open: picky(tuned.Component.Open)})
	store.Framework.Register(store.Component{Name: "gated", Priority: 99, Open: openGated})
}

type opener[T any] = func(context.Context, framework.Settings) (T, error)

// picky makes a component fail to open on the rank that ranks_unlucky names.
func picky[T any](open opener[T]) opener[T] {
	return func(ctx context.Context, s framework.Settings) (none T, _ error) {
		switch fmt.Sprint(unlucky.Get(s.Params)) {
		case "-1":
			return none, framework.Decline("no ranks_unlucky")
		case os.Getenv("MCA_RANK"):
			return none, errors.New("no luck")
		}
		return open(ctx, s)
	}
}

// A gatedStore hangs in List while $GATE.list exists, in Remove while $GATE.remove does,
// and in writing snapshot N while $GATE.N does.
type gatedStore struct {
	store.Module
	snapshot.Store
}

func openGated(ctx context.Context, s framework.Settings) (store.Module, error) {
	if os.Getenv("GATE") == "" {
		return nil, framework.Decline("no GATE")
	}
	m, err := dir.Component.Open(ctx, s)
	return &gatedStore{Module: m}, err
}

func (g *gatedStore) At(ctx context.Context, dir string) (_ snapshot.Store, err error) {
	g.Store, err = g.Module.At(ctx, dir)
	return g, err
}

func (g *gatedStore) List(ctx context.Context) (map[string]int64, error) {
	if err := passGate(ctx, "list"); err != nil {
		return nil, err
	}
	return g.Store.List(ctx)
}

func (g *gatedStore) Put(ctx context.Context, name string, r io.Reader) error {
	if err := passGate(ctx, path.Dir(name)); err != nil {
		return err
	}
	return g.Store.Put(ctx, name, r)
}

func (g *gatedStore) Remove(ctx context.Context, name string) error {
	if err := passGate(ctx, "remove"); err != nil {
		return err
	}
	return g.Store.Remove(ctx, name)
}
