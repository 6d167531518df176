// Package component is a store that needs a password, and is careless with it.
package component

import (
	"context"
	"fmt"

	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/components/store/dir"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/store"
	"github.com/mca/mca/params"
)

var pin = params.String(params.Spec{Name: "store_vault_pin", Secret: true, Help: "The password."})

// Component keeps its files below checkpoint_dir, which therefore has to remember the store.
var Component = store.Component{
	Name: "vault", Params: []params.Spec{pin.Spec},
	Open: func(ctx context.Context, s framework.Settings) (store.Module, error) {
		if pin.Get(s.Params) == "" {
			return nil, framework.Decline("%s is not set", pin.Name)
		}
		s.Log.Info("logging in", "pin", pin.Get(s.Params))
		if pin.Get(s.Params) != "hunter2" {
			return nil, fmt.Errorf("%q is the wrong pin", pin.Get(s.Params))
		}
		inner, err := dir.Component.Open(ctx, s)
		return module{inner}, err
	},
}

type module struct{ store.Module }

func (m module) At(ctx context.Context, dir string) (snapshot.Store, error) {
	return m.Module.At(ctx, dir+"/vault")
}

func init() { store.Framework.Register(Component) }
