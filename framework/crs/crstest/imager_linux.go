package crstest

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/mca/mca/framework/crs"
)

var imagerChecks = map[string]func(ctx context.Context, m crs.Imager, dir string) error{
	"SaveAndRestore": saveAndRestore, "FailedSave": failedSave, "FailedRestore": failedRestore,
}

// A counter is a shell that answers each line with its pid and a count, which it also adds to a log.
type counter struct {
	root     *os.Process
	in, out  *os.File
	answers  *bufio.Scanner
	theirs   []*os.File
	streams  []string
	dir, log string
}

const script = `exec 3>>log; n=0; while read line; do n=$((n+1)); echo $n >&3; echo $$ $n; done`

// newCounter makes the pipes and the working directory of a counter that has yet to be started or restored.
func newCounter(dir string) (*counter, error) {
	theirIn, in, inErr := os.Pipe()
	out, theirOut, outErr := os.Pipe()
	err := errors.Join(inErr, outErr, os.Mkdir(dir, 0o700))
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	c := &counter{in: in, out: out, answers: bufio.NewScanner(out), theirs: []*os.File{theirIn, theirOut}, dir: dir}
	c.log = filepath.Join(dir, "log")
	return c, err
}

func startCounter(dir string) (*counter, error) {
	c, err := newCounter(dir)
	if err != nil {
		return c, err
	}
	cmd := exec.Command("sh", "-c", script)
	cmd.Dir, cmd.Stdin, cmd.Stdout = c.dir, c.theirs[0], c.theirs[1]
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Cloneflags: unix.CLONE_NEWPID | unix.CLONE_NEWTIME}
	if err := cmd.Start(); err != nil {
		return c, err
	}
	for _, f := range c.theirs {
		name, _ := os.Readlink(fmt.Sprint("/proc/self/fd/", f.Fd()))
		c.streams = append(c.streams, name)
		f.Close()
	}
	c.root = cmd.Process
	return c, c.counts(1)
}

func (c *counter) counts(want int) error {
	fmt.Fprintln(c.in)
	if c.answers.Scan(); c.answers.Text() != fmt.Sprint(1, want) {
		return fmt.Errorf("the process says %q, and not that it is pid 1 at count %d", c.answers.Text(), want)
	}
	return nil
}

func (c *counter) close() {
	if c.root != nil {
		_ = c.root.Kill() // It may have ended.
		_, _ = c.root.Wait()
	}
	for _, f := range append(c.theirs, c.in, c.out) {
		f.Close()
	}
}

// restoreCopy restores a copy of a counter that was saved at count 1, in another folder and with a log that has grown.
func restoreCopy(ctx context.Context, m crs.Imager, original *counter, dir string, outcome error) (*counter, error) {
	c, err := newCounter(filepath.Join(dir, "copy"))
	if err = errors.Join(err, os.WriteFile(c.log, []byte("1\nmore\n"), 0o600)); err != nil {
		return c, err
	}
	in := crs.Surroundings{
		Streams: map[string]*os.File{original.streams[0]: c.theirs[0], original.streams[1]: c.theirs[1]},
		Paths:   map[string]string{original.dir: c.dir, original.log: c.log},
	}
	defer c.theirs[1].Close()
	fmt.Fprintln(c.in) // A process that ran too early would answer this before its log is cut.
	return c, m.Restore(ctx, filepath.Join(dir, "image"), in, func(pid int) (err error) {
		c.root, err = os.FindProcess(pid)
		return errors.Join(err, os.Truncate(c.log, 2), outcome)
	})
}

// save starts a counter and saves it, and checks that it lives on.
func save(ctx context.Context, m crs.Imager, dir string, saved func(*counter, []crs.File) error) (*counter, error) {
	c, err := startCounter(filepath.Join(dir, "original"))
	image := filepath.Join(dir, "image")
	if err = errors.Join(err, os.Mkdir(image, 0o700)); err != nil {
		return c, err
	}
	err = m.Save(ctx, c.root.Pid, c.streams, image, func(files []crs.File) error { return saved(c, files) })
	if dead := c.counts(2); dead != nil {
		return c, dead
	}
	return c, err
}

func checkFiles(c *counter, files []crs.File) error {
	if !slices.Contains(files, crs.File{Path: c.log, Size: 2, Written: true}) ||
		!slices.Contains(files, crs.File{Path: c.dir, Folder: true}) ||
		!slices.ContainsFunc(files, func(f crs.File) bool { return f.Mapped && !f.Written }) {
		return fmt.Errorf("the log, the working directory or the shell is missing from %+v", files)
	}
	return nil
}

func saveAndRestore(ctx context.Context, m crs.Imager, dir string) error {
	original, err := save(ctx, m, dir, checkFiles)
	defer original.close()
	if err != nil {
		return err
	}
	restored, err := restoreCopy(ctx, m, original, dir, nil)
	defer restored.close()
	if err != nil {
		return err
	}
	restored.answers.Scan()
	if err := errors.Join(restored.counts(3), original.counts(3)); err != nil {
		return err
	}
	if log, _ := os.ReadFile(restored.log); string(log) != "1\n2\n3\n" {
		return fmt.Errorf("the restored process has left %q in its log", log)
	}
	restored.in.Close()
	if state, err := restored.root.Wait(); err != nil || !state.Success() {
		return fmt.Errorf("the restored process is no child that ends well: %v, %w", state, err)
	}
	return nil
}

var errRefused = errors.New("the caller refuses")

func failedSave(ctx context.Context, m crs.Imager, dir string) error {
	c, err := save(ctx, m, dir, func(*counter, []crs.File) error { return errRefused })
	defer c.close()
	if !errors.Is(err, errRefused) {
		return fmt.Errorf("the error of Save is not that of its function: %w", err)
	}
	return nil
}

func failedRestore(ctx context.Context, m crs.Imager, dir string) error {
	original, err := save(ctx, m, dir, checkFiles)
	defer original.close()
	if err != nil {
		return err
	}
	restored, err := restoreCopy(ctx, m, original, dir, errRefused)
	defer restored.close()
	if !errors.Is(err, errRefused) {
		return fmt.Errorf("the error of Restore is not that of its function: %w", err)
	}
	if restored.answers.Scan() {
		return errors.New("the process has run, although its restore failed")
	}
	return nil
}
