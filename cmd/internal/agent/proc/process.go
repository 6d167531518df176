// Package proc owns the process of one rank: it finds the program, binds it to processors, relays its streams, and
// signals its process group. What differs between systems is in the group_ and cpus_ files.
package proc

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// outputGrace is how long a rank's children may go on writing after it has ended.
const outputGrace = 250 * time.Millisecond

// A Spec says what to start.
type Spec struct {
	Argv []string
	Env  []string
	Dir  string
	Path string // It is searched for the program after the PATH in Env.
	CPUs CPUShare
}

// Streams lead from one rank to the launcher. Only rank 0 has a Stdin.
type Streams struct{ Lifeline, Stdout, Stderr, Stdin net.Conn }

// An Exit says how a rank's process ended.
type Exit struct {
	Status int            // It is the status that a shell would give.
	Signal syscall.Signal // It is the signal that killed the process, or 0.
	Killed bool           // Kill had been called.
	Err    string         // It says why the process could not be started.
}

// A Process is a rank together with whatever it starts. They form one process group.
type Process struct {
	streams  Streams
	cmd      *exec.Cmd
	lifeline *net.UnixConn
	outputs  []*os.File
	copying  sync.WaitGroup

	exited, killed, gone atomic.Bool
}

// Start starts a rank, whose lifeline is descriptor 3. If it cannot, it returns nil and the reason.
func Start(spec Spec, streams Streams) (*Process, Exit) {
	env := spec.Env
	if lookup(env, "GOMAXPROCS") == "" {
		env = append(env, fmt.Sprint("GOMAXPROCS=", spec.CPUs.count))
	}
	p := &Process{streams: streams}
	p.cmd = &exec.Cmd{Args: spec.Argv, Dir: spec.Dir, Env: env, SysProcAttr: groupLeader()}

	childEnds, err := p.connect()
	defer func() {
		for _, f := range childEnds {
			f.Close()
		}
	}()
	if err != nil {
		return nil, p.startFailed(1, err)
	}
	if _, err := os.Stat(spec.Dir); err != nil {
		return nil, p.startFailed(1, fmt.Errorf("the working directory %s is not there", spec.Dir))
	}
	p.cmd.Path, err = findProgram(spec.Argv[0], spec.Dir, lookup(env, "PATH")+":"+spec.Path)
	if err == nil {
		err = spec.CPUs.start(p.cmd)
	}
	switch {
	case err == nil:
		return p, Exit{}
	case errors.Is(err, fs.ErrNotExist):
		return nil, p.startFailed(127, err)
	default:
		return nil, p.startFailed(126, err)
	}
}

func lookup(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

func (p *Process) startFailed(status int, err error) Exit {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if p.lifeline != nil {
		p.lifeline.Close()
	}
	return Exit{Status: status, Err: fmt.Sprintf("cannot run %s: %v", p.cmd.Args[0], err)}
}

// connect joins the rank's descriptors to its streams, and returns the child's ends.
func (p *Process) connect() (childEnds []*os.File, err error) {
	var theirs *os.File
	p.lifeline, theirs, err = socketPair()
	if err != nil {
		return nil, err
	}
	childEnds, p.cmd.ExtraFiles = []*os.File{theirs}, []*os.File{theirs}
	go relay(p.lifeline, p.streams.Lifeline, func() {})
	go relay(p.streams.Lifeline, p.lifeline, func() {
		p.streams.Lifeline.Close()
		p.lifeline.Close()
	})
	outputs := map[*io.Writer]net.Conn{&p.cmd.Stdout: p.streams.Stdout, &p.cmd.Stderr: p.streams.Stderr}
	for output, stream := range outputs {
		r, w, err := os.Pipe()
		if err != nil {
			return childEnds, err
		}
		*output, childEnds, p.outputs = w, append(childEnds, w), append(p.outputs, r)
		p.copying.Go(func() { relay(stream, outputReader{r, &p.exited}, func() { r.Close() }) })
	}
	if p.streams.Stdin != nil {
		r, w, err := os.Pipe()
		if err != nil {
			return childEnds, err
		}
		p.cmd.Stdin, childEnds = r, append(childEnds, r)
		go relay(w, p.streams.Stdin, func() { w.Close() })
	}
	return childEnds, nil
}

// relay copies until either side ends, and calls then. Readers need only see the end, so the error is dropped.
func relay(dst io.Writer, src io.Reader, then func()) {
	_, _ = io.Copy(dst, src)
	then()
}

// An outputReader reads a rank's output. Once the rank has ended it gives up when
// nothing comes, since a daemon that the rank left may hold the pipe for ever.
type outputReader struct {
	pipe   *os.File
	exited *atomic.Bool
}

func (r outputReader) Read(b []byte) (int, error) {
	if r.exited.Load() {
		_ = r.pipe.SetReadDeadline(time.Now().Add(outputGrace)) // A pipe accepts any deadline.
	}
	return r.pipe.Read(b)
}

// Wait calls report as soon as the rank's process has ended. It then lets the output drain, and kills whatever is
// left of the process group.
func (p *Process) Wait(report func(Exit)) {
	_ = p.cmd.Wait() // ProcessState holds the outcome.
	p.exited.Store(true)
	_ = p.lifeline.CloseRead() // What the rank has written is still read first.
	for _, r := range p.outputs {
		_ = r.SetReadDeadline(time.Now().Add(outputGrace))
	}
	report(p.exit())
	sweep := time.AfterFunc(outputGrace, p.Kill)
	p.copying.Wait()
	sweep.Stop()
	p.Kill()
	p.gone.Store(true)
	p.streams.Stdout.Close()
	p.streams.Stderr.Close()
}

// Close closes the streams of a rank that was not started.
func (s Streams) Close() {
	s.Lifeline.Close()
	s.Stdout.Close()
	s.Stderr.Close()
}

// HangUp closes the rank's lifeline, which tells an mca program to end.
func (p *Process) HangUp() { _ = p.lifeline.CloseWrite() } // The lifeline may be closed already.

// Pid returns the id of the rank's process, which is also that of its group.
func (p *Process) Pid() int { return p.cmd.Process.Pid }
