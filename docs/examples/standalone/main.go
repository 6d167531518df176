//go:build unix

// Command standalone passes its input through a chain of filters. It shows frameworks, parameters, plugins and
// checkpoint states in a program that passes no messages.
//
//	standalone [--param NAME=VALUE]... [info [FRAMEWORK [COMPONENT]]]
//
// An empty line of input restarts the filters.
package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"

	"github.com/mca/mca/checkpoint"
	"github.com/mca/mca/docs/examples/standalone/filter"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/app"
	"github.com/mca/mca/params"
	"github.com/mca/mca/plugins/loader"
)

func main() {
	if err := run(context.Background()); err != nil {
		fmt.Fprintln(os.Stderr, "standalone:", err)
		if _, misuse := errors.AsType[*params.Error](err); misuse {
			os.Exit(2)
		}
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	registry := new(framework.Registry)
	if err := filter.Framework.RegisterIn(registry, trim, indent); err != nil {
		return err
	}
	if err := loader.AddFramework(registry, filter.Framework, filter.Adapter); err != nil {
		return err
	}
	flags := app.NewFlags(flag.CommandLine)
	words, err := flags.Parse(os.Args[1:])
	if err != nil {
		return err
	}
	a, err := flags.Load(ctx, registry)
	switch {
	case err != nil:
		return err
	case len(words) == 0:
		return filterInput(ctx, a)
	case words[0] != "info":
		return params.Errorf("unknown command %q; write info, or nothing to filter standard input", words[0])
	}
	info, err := a.Info(ctx, words[1:]...)
	if err != nil {
		return err
	}
	return info.Print(os.Stdout, true)
}

func filterInput(ctx context.Context, a *app.App) (err error) {
	filters := app.NewLayer(a, filter.Framework)
	stack := checkpoint.NewStack(a.Log, filters.Layer)
	if err := stack.Enter(ctx, checkpoint.Restart); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, stack.Enter(ctx, checkpoint.Terminate)) }()

	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		line := lines.Text()
		if line == "" {
			err = restart(ctx, stack)
		} else {
			line, err = apply(filters.Modules(), line)
		}
		if err != nil {
			return err
		}
		fmt.Println(line)
	}
	return lines.Err()
}

func apply(filters []framework.Selected[filter.Module], line string) (_ string, err error) {
	for _, f := range filters {
		if line, err = f.Module.Apply(line); err != nil {
			return "", fmt.Errorf("filter %s: %w", f.Name, err)
		}
	}
	return line, nil
}

// restart closes the filters and opens them anew. A program with state would save it after Checkpoint.
func restart(ctx context.Context, stack *checkpoint.Stack) error {
	for _, state := range []checkpoint.State{checkpoint.Checkpoint, checkpoint.RestartPre, checkpoint.Restart} {
		if err := stack.Enter(ctx, state); err != nil {
			return err
		}
	}
	return nil
}
