package framework_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/params"
)

// A greeter is the module of a framework that the test declares as a third party would.
type greeter interface {
	framework.Module
	Greet() string
}

type fixed string

func (f fixed) Greet() string { return string(f) }
func (fixed) Close() error    { return nil }

var greeting = params.String(params.Spec{Name: "greet_plain_text", Default: "hello"})

func selectGreeters(t *testing.T, rule framework.Rule, flags ...string) (greetings []string, log string, err error) {
	t.Helper()
	f := &framework.Framework[greeter]{Name: "greet", Rule: rule}
	component := func(name string, priority int, err error) framework.Component[greeter] {
		return framework.Component[greeter]{Name: name, Priority: priority, Params: []params.Spec{greeting.Spec},
			Open: func(_ context.Context, s framework.Settings) (greeter, error) {
				return fixed(name + " " + greeting.Get(s.Params)), err
			}}
	}
	var r framework.Registry
	err = f.RegisterIn(&r, component("plain", 10, nil), component("loud", 20, nil),
		component("shy", 30, framework.Decline("too shy")), component("broken", 0, errors.New("out of order")))
	if err != nil {
		t.Fatal(err)
	}
	if f.RegisterIn(&r, component("plain", 1, nil)) == nil ||
		(&framework.Framework[greeter]{Name: "greet"}).RegisterIn(&r) == nil {
		t.Error("a name was registered twice")
	}
	var settings []params.Setting
	for _, flag := range flags {
		s, _ := params.ParseFlag(flag)
		settings = append(settings, s)
	}
	set, err := params.Resolve(r.Specs(), settings)
	if err != nil || len(set.Unknown()) > 0 {
		t.Fatal(err, flags)
	}
	var out strings.Builder
	selection, err := f.Select(t.Context(), &r, framework.NewSettings(set, &out))
	if err == nil {
		for _, m := range selection.Modules {
			greetings = append(greetings, m.Module.Greet())
		}
	}
	return greetings, out.String(), err
}

func TestSelection(t *testing.T) {
	for _, c := range []struct {
		rule       framework.Rule
		flags      string
		want       []string
		log, fails string
	}{
		{rule: framework.PickOne, want: []string{"loud hello"}},
		{rule: framework.PickOne, flags: "greet=^loud greet_plain_text=hi", want: []string{"plain hi"}},
		{rule: framework.PickOne, flags: "greet_plain_priority=99", want: []string{"plain hello"}},
		{rule: framework.PickMany, flags: "greet=plain,loud", want: []string{"loud hello", "plain hello"}},
		{rule: framework.PickMany, want: []string{"loud hello", "plain hello"}, log: "out of order"},
		{rule: framework.PickOne, flags: "greet=shy,plain", want: []string{"plain hello"}, log: "too shy"},
		{
			rule: framework.PickOne, flags: "greet_verbose=debug log_format=json",
			want: []string{"loud hello"}, log: `"@module":"mca.greet"`,
		},
		{rule: framework.PickOne, flags: "greet=shy", fails: "shy: too shy; loud: left out by --param greet=shy"},
		{rule: framework.PickMany, flags: "greet=plain,broken", fails: "greet broken: out of order"},
		{rule: framework.PickOne, flags: "greet_broken_priority=99", fails: "out of order"},
		{rule: framework.PickOne, flags: "greet=^lowd", fails: `did you mean "loud"? available: broken, loud, plain, shy`},
	} {
		got, log, err := selectGreeters(t, c.rule, strings.Fields(c.flags)...)
		if !slices.Equal(got, c.want) || (log == "") != (c.log == "") || !strings.Contains(log, c.log) ||
			(err == nil) != (c.fails == "") || err != nil && !strings.Contains(err.Error(), c.fails) {
			t.Errorf("%q gives %q, logs %q, and fails with %v", c.flags, got, log, err)
		}
	}
}

func TestForgottenImport(t *testing.T) {
	f := &framework.Framework[greeter]{Name: "greet"}
	_, err := f.Select(t.Context(), new(framework.Registry), framework.NewSettings(nil, nil))
	if err == nil || !strings.Contains(err.Error(), `import _ "github.com/mca/mca/components"`) {
		t.Error(err)
	}
}
