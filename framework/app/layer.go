package app

import (
	"context"
	"errors"

	"github.com/mca/mca/checkpoint"
	"github.com/mca/mca/framework"
)

// A Layer is a framework as one level of a checkpoint.Stack. It selects and opens its components at Restart, passes
// every state on to them, and closes them at RestartPre and Terminate.
type Layer[T framework.Module] struct {
	checkpoint.Layer
	selection *framework.Selection[T]
}

// NewLayer returns a closed layer. Each Restart uses the registry and the settings that a then has.
func NewLayer[T framework.Module](a *App, f *framework.Framework[T]) *Layer[T] {
	l := new(Layer[T])
	l.Layer = checkpoint.Layer{Name: f.Name, Enter: func(ctx context.Context, state checkpoint.State) (err error) {
		if state == checkpoint.Restart {
			l.selection, err = f.Select(ctx, a.Registry, a.Settings)
		}
		if l.selection == nil {
			return err
		}
		err = l.selection.Enter(ctx, state)
		if state == checkpoint.RestartPre || state == checkpoint.Terminate || state == checkpoint.Restart && err != nil {
			err = errors.Join(err, l.selection.Close())
			l.selection = nil
		}
		return a.Params.MaskError(err)
	}}
	return l
}

// Modules returns the open modules, the highest priority first. A restart replaces them.
func (l *Layer[T]) Modules() []framework.Selected[T] {
	if l.selection == nil {
		return nil
	}
	return l.selection.Modules
}
