// Package launchtest is the conformance suite for launch components.
package launchtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"

	"github.com/mca/mca/framework/internal/testjob"
	"github.com/mca/mca/framework/launch"
)

// Run checks a component against a host that it reaches, which must have sh, cat
// and printf. settings are NAME=VALUE parameters.
func Run(t *testing.T, c launch.Component, host string, settings ...string) {
	t.Helper()
	testjob.Test(t, cases(c, host, settings))
}

// Check runs the same cases as Run outside a test. It passes each case's outcome to report.
func Check(
	ctx context.Context, c launch.Component, host string, report func(name string, err error), settings ...string,
) {
	testjob.Check(ctx, cases(c, host, settings), report)
}

func cases(c launch.Component, host string, settings []string) []testjob.Case {
	on := func(check func(command) error) func(context.Context) error {
		return func(ctx context.Context) error {
			modules, _, err := testjob.Open(ctx, launch.Framework, c, settings)
			if err != nil {
				return err
			}
			m := modules.Modules[0].Module
			err = check(func(argv ...string) (*exec.Cmd, error) { return m.Command(ctx, host, argv) })
			return errors.Join(err, m.Close(), m.Close()) // Closing twice must be safe.
		}
	}
	return []testjob.Case{
		{Name: "Arguments", Check: on(arguments)},
		{Name: "Conversation", Check: on(conversation)},
		{Name: "Failure", Check: on(failure)},
	}
}

type command func(argv ...string) (*exec.Cmd, error)

func arguments(run command) error {
	args := []string{"", "two words", "it's", `"$HOME" $(id) ` + "`id`", "*", `\n;&|`, "-x", "naïve", "a\nb"}
	cmd, err := run(append([]string{"printf", "<%s>"}, args...)...)
	if err != nil {
		return err
	}
	// A login may print something first.
	if out, err := cmd.Output(); err != nil || !strings.HasSuffix(string(out), "<"+strings.Join(args, "><")+">") {
		return errors.Join(fmt.Errorf("the arguments arrived as %q", out), err)
	}
	return nil
}

// conversation waits for each message to come back before it sends the next. It therefore fails if the
// component holds data back until a line ends or a buffer fills.
func conversation(run command) error {
	cmd, err := run("cat")
	if err != nil {
		return err
	}
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	var received []byte
	for i, size := range []int{16, 1, 3000, 40_000, 1} {
		sent := testjob.Pattern(i, size)
		_, err = in.Write(sent)
		// Output from a login may precede the first message, but no other.
		start := len(received)
		for err == nil && (len(received)-start < size || i == 0 && !bytes.HasSuffix(received, sent)) {
			var chunk [4096]byte
			var n int
			n, err = out.Read(chunk[:])
			received = append(received, chunk[:n]...)
		}
		if err != nil || !bytes.HasSuffix(received, sent) {
			err = errors.Join(fmt.Errorf("a message of %d bytes did not come back as it was sent", size), err)
			break
		}
	}
	in.Close() // Closing its input must end the command.
	_, _ = io.Copy(io.Discard, out)
	return errors.Join(err, cmd.Wait())
}

func failure(run command) error {
	cmd, err := run("sh", "-c", "echo no luck >&2; exit 7")
	if err != nil {
		return err
	}
	out, err := cmd.Output()
	exit, ok := errors.AsType[*exec.ExitError](err)
	if !ok || exit.ExitCode() != 7 ||
		!bytes.Contains(exit.Stderr, []byte("no luck")) || bytes.Contains(out, []byte("no luck")) {
		return errors.Join(errors.New("the status or the standard error of a failing command did not come back"), err)
	}
	return nil
}
