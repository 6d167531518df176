// Package store declares the framework that keeps snapshots, and puts a deadline on every call to a store.
package store

import (
	"context"

	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/framework"
)

// Framework picks the one place where a job's snapshots are kept.
var Framework = &framework.Framework[Module]{
	Name:        "store",
	Description: "keeps snapshots",
	Rule:        framework.PickOne,
	PluginKind:  "store",
	Uniform:     true,
	Place:       true,
}

// Component is a store component.
type Component = framework.Component[Module]

// A Module keeps files on behalf of checkpoint directories.
type Module interface {
	// At returns the store of the checkpoint directory with the given absolute
	// path. It creates nothing, and the Store is good until Close.
	At(ctx context.Context, dir string) (snapshot.Store, error)
	Close() error
}
