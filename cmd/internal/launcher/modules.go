package launcher

import (
	"context"
	"slices"

	"github.com/mca/mca/cmd/internal/launcher/blame"
	"github.com/mca/mca/framework/launch"
	"github.com/mca/mca/params"
)

// openModules selects the launch modules. One that fails later ends the job, as does a trace module that runs here.
func (l *launcher) openModules(ctx context.Context) (err error) {
	l.moduleFailures = make(chan error, 1)
	l.Settings.Fail = func(err error) {
		select {
		case l.moduleFailures <- err:
		default:
		}
	}
	l.modules, err = launch.Framework.Select(ctx, l.Registry, l.Settings)

	// The ranks launch nothing, and would look on their own hosts for a plugin that the selection names.
	if name := launch.Framework.Name; l.param(name) != "" {
		others := slices.DeleteFunc(slices.Clone(l.Handoff.Settings), func(s params.Setting) bool {
			return s.Key() == name
		})
		l.Handoff.Settings = append(others, params.Setting{Name: name, Source: params.Source{Kind: params.FromFlag}})
	}
	return err
}

func (l *launcher) moduleFailed(err error) blame.Result {
	l.failedModule = err
	return blame.Result{Status: blame.StatusFailed, Message: "the job is stopped, since " + err.Error()}
}
