package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A test is one job, and the rule for judging it.
type test struct {
	name  string
	ranks int
	args  []string
	slow  bool // Only -full runs it.
	// prepare puts the inputs in dir, and returns the words that come before args.
	prepare func(dir string) (command, error)
	check   func(output string, status int) error
}

// A command is a program, and what it takes to start it.
type command struct {
	argv        []string
	env         []string
	interpreted bool // It loads MPI after it has started.
}

// try runs the test unless it is excepted. It returns the outcome, and the text to print.
func (t test) try(ctx context.Context, transport string) (outcome, report string) {
	if kind := exception(t, transport); kind != "" && !*force {
		return "not run: " + kind, ""
	}
	if t.slow && !*full {
		return "not run: " + kinds["slow"], ""
	}
	start := time.Now()
	output, err := t.run(ctx, transport)
	title := fmt.Sprintf("%s -n %d %s over %s, %.1f s", t.name, t.ranks, t.args, transport, time.Since(start).Seconds())
	if lines := strings.SplitAfter(output, "\n"); len(lines) > 7 && !*verbose {
		output = strings.Join(slices.Concat(lines[:4], []string{"...\n"}, lines[len(lines)-3:]), "")
	}
	switch {
	case err != nil:
		return failed, fmt.Sprintf("FAIL %s: %v\n%s", title, err, indent(output))
	case *verbose:
		return passed, fmt.Sprintf("ok   %s\n%s", title, indent(output))
	}
	return passed, ""
}

func indent(text string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		out.WriteString("\t" + strings.TrimSuffix(line, "\n") + "\n")
	}
	return out.String()
}

func (t test) run(ctx context.Context, transport string) (output string, err error) {
	dir, err := os.MkdirTemp("", "mpitests")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	program, err := t.prepare(dir)
	if err != nil {
		return "", err
	}
	argv := slices.Concat(launcher(transport, t.ranks, program), program.argv, t.args)
	ctx, cancel := context.WithTimeout(ctx, *limit)
	defer cancel()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = dir, slices.Concat(os.Environ(), program.env, []string{"UCX_TLS=sm,self"})
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, 2*time.Second
	out, err := cmd.CombinedOutput()
	if output = string(out); *verbose {
		output = "$ " + strings.Join(slices.Concat(program.env, argv), " ") + "\n" + output
	}
	switch _, exited := errors.AsType[*exec.ExitError](err); {
	case ctx.Err() != nil:
		return output, fmt.Errorf("it did not end within %v", *limit)
	case err != nil && !exited:
		return output, err
	}
	return output, t.check(string(out), cmd.ProcessState.ExitCode())
}

// launcher returns the words that start a job.
func launcher(transport string, ranks int, program command) []string {
	if transport == "mpich" {
		return []string{filepath.Join(*mpichDir, "bin/mpiexec"), "-n", fmt.Sprint(ranks)}
	}
	argv := []string{*mcaPath, "run", "-n", fmt.Sprint(ranks), "--param", "btl=self," + transport}
	if transport == "tcp" {
		argv = append(argv, "--param", "coll=tuned") // Otherwise collectives would go through shared memory.
	}
	if program.interpreted {
		argv = append(argv, "--libmpi")
	}
	return argv
}
