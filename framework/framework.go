// Package framework owns the component architecture: declaring a framework,
// registering components with it, and selecting among them at run time.
//
// A [Framework] is a Go interface and a selection rule. A [Component] is a
// named way to open a module that implements the interface. The subpackages
// declare mca's own frameworks, and any other package may declare more.
package framework

import (
	"context"
	"fmt"

	"github.com/hashicorp/go-hclog"

	"github.com/mca/mca/params"
)

// A Module is an opened component. It belongs to one rank. Close ends all its
// background work and is safe to call twice; a restart opens a new module.
//
// A module that implements checkpoint.Listener hears of checkpoint states.
type Module interface {
	Close() error
}

// Settings is what a component gets to open a module with.
type Settings struct {
	Params *params.Set
	Log    hclog.Logger
	// Muted is set on all ranks but one, so that a warning which every rank
	// would give is given once.
	Muted bool
	// Fail ends the rank because the module has broken in the background. It is nil outside a rank.
	Fail func(error)
}

// A Component is one implementation of a framework's interface.
type Component[T Module] struct {
	Name        string // lower-case letters and digits
	Description string
	Priority    int           // the highest wins; <framework>_<name>_priority changes it
	Params      []params.Spec // named <framework>_<name>_...

	// Plugin is the file of a component that the loader found. Such a component is used only if it is named.
	Plugin string

	// Open returns a module, or an error from [Decline] if the component does
	// not apply here. It must be cheap and must not talk to other processes,
	// because mca info calls it too.
	Open func(ctx context.Context, s Settings) (T, error)
}

// A Rule says how many components a framework uses at a time.
type Rule int

// The selection rules.
const (
	PickOne   Rule = iota // the best that opens
	PickMany              // all that open; the framework picks the best for each peer or call
	PickNamed             // those that the parameter names, which may be none
)

// A Framework declares a kind of component. The parameter of the same name
// selects among them.
type Framework[T Module] struct {
	Name        string
	Description string
	Rule        Rule
	Always      []string          // components that no selection leaves out
	Synonyms    map[string]string // other names for components
	Params      []params.Spec     // parameters of the framework itself
	Uniform     bool              // all ranks must select alike
	PluginKind  string            // the FRAMEWORK in mca-FRAMEWORK-NAME, if its components can be plugins
	Place       bool              // the selection describes where the job runs
}

// Declined is the error of a component that does not apply. Unlike a failure
// it is expected, and the next component is tried.
type Declined struct{ Reason string }

func (d *Declined) Error() string { return d.Reason }

// Decline returns a *Declined with a formatted reason.
func Decline(format string, args ...any) error {
	return &Declined{fmt.Sprintf(format, args...)}
}

func (f *Framework[T]) selection() params.Param[params.Filter] {
	help := "Which " + f.Name + " components may be used: a,b for only those, ^a,b for all but those. Empty allows all but plugins."
	if f.Rule == PickNamed {
		help = "Which " + f.Name + " to use. Empty uses none."
	}
	return params.Selection(params.Spec{Name: f.Name, Synonyms: f.Synonyms, Uniform: f.Uniform, Place: f.Place, Help: help})
}

func (f *Framework[T]) priority(c Component[T]) params.Param[int] {
	return params.Int(params.Spec{
		Name: f.Name + "_" + c.Name + "_priority", Default: fmt.Sprint(c.Priority),
		Level: params.Tuner, Uniform: f.Uniform, Place: f.Place,
		Help: "Priority of " + f.Name + " " + c.Name + ". The highest that applies is used.",
	})
}
