package agent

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

	mcaboot "github.com/mca/mca/components/bootstrap/mca"
)

// straggle is how long a rank's children may go on writing after it has ended.
const straggle = 250 * time.Millisecond

// A process is a rank, with whatever it starts: one process group.
type process struct {
	rank     Rank
	streams  Streams
	cmd      *exec.Cmd
	lifeline *net.UnixConn
	outputs  []*os.File
	copying  sync.WaitGroup

	exited, killed, gone atomic.Bool
}

func (p *process) start(orders Orders, local int, cpus cpuShare) Event {
	env := slices.Concat(os.Environ(), orders.Inherited, p.rank.Env, orders.Env)
	if lookup(env, "GOMAXPROCS") == "" {
		env = append(env, fmt.Sprint("GOMAXPROCS=", cpus.count))
	}
	env = append(env, fmt.Sprint("MCA_RANK=", p.rank.Number), fmt.Sprint("MCA_LOCAL_RANK=", local),
		fmt.Sprint("MCA_LOCAL_SIZE=", len(orders.Ranks)), mcaboot.EnvFD+"=3")
	p.cmd = &exec.Cmd{Args: p.rank.Argv, Dir: orders.Dir, Env: env, SysProcAttr: groupLeader()}

	childEnds, err := p.connect()
	defer func() {
		for _, f := range childEnds {
			f.Close()
		}
	}()
	if err != nil {
		return p.failed(1, err)
	}
	if _, err := os.Stat(orders.Dir); err != nil {
		return p.failed(1, fmt.Errorf("the working directory %s is not there", orders.Dir))
	}
	if p.cmd.Path, err = findProgram(p.rank.Argv[0], orders.Dir, lookup(env, "PATH")+":"+orders.Path); err == nil {
		err = cpus.start(p.cmd)
	}
	switch {
	case err == nil:
		return Event{Rank: p.rank.Number, Pid: p.cmd.Process.Pid}
	case errors.Is(err, fs.ErrNotExist):
		return p.failed(127, err)
	default:
		return p.failed(126, err)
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

func (p *process) failed(status int, err error) Event {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	if p.lifeline != nil {
		p.lifeline.Close()
	}
	return Event{Rank: p.rank.Number, Ended: true, Status: status, Err: fmt.Sprintf("cannot run %s: %v", p.rank.Argv[0], err)}
}

// connect joins the rank's descriptors to its streams, and returns the child's ends.
func (p *process) connect() (childEnds []*os.File, err error) {
	var theirs *os.File
	if p.lifeline, theirs, err = socketPair(); err != nil {
		return nil, err
	}
	childEnds, p.cmd.ExtraFiles = []*os.File{theirs}, []*os.File{theirs}
	go relay(p.lifeline, p.streams.Lifeline, func() {})
	go relay(p.streams.Lifeline, p.lifeline, func() {
		p.streams.Lifeline.Close()
		p.lifeline.Close()
	})
	for output, stream := range map[*io.Writer]net.Conn{&p.cmd.Stdout: p.streams.Stdout, &p.cmd.Stderr: p.streams.Stderr} {
		r, w, err := os.Pipe()
		if err != nil {
			return childEnds, err
		}
		*output, childEnds, p.outputs = w, append(childEnds, w), append(p.outputs, r)
		p.copying.Go(func() { relay(stream, lingering{r, &p.exited}, func() { r.Close() }) })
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

// relay copies until either side ends, which is all that its readers need to know.
func relay(dst io.Writer, src io.Reader, then func()) {
	_, _ = io.Copy(dst, src)
	then()
}

// lingering reads a rank's output. Once the rank has ended it gives up when
// nothing comes, since a daemon that the rank left may hold the pipe for ever.
type lingering struct {
	pipe   *os.File
	exited *atomic.Bool
}

func (l lingering) Read(b []byte) (int, error) {
	if l.exited.Load() {
		_ = l.pipe.SetReadDeadline(time.Now().Add(straggle)) // pipes have deadlines
	}
	return l.pipe.Read(b)
}

func (p *process) wait(report func(Event)) {
	_ = p.cmd.Wait() // the state says it all
	p.exited.Store(true)
	_ = p.lifeline.CloseRead() // what the rank wrote is still read first
	for _, r := range p.outputs {
		_ = r.SetReadDeadline(time.Now().Add(straggle))
	}
	event := Event{Rank: p.rank.Number, Ended: true, Status: p.cmd.ProcessState.ExitCode(), Killed: p.killed.Load()}
	if status, ok := p.cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		event.Signal, event.Status = status.Signal(), 128+int(status.Signal())
	}
	report(event)
	sweep := time.AfterFunc(straggle, p.kill)
	p.copying.Wait()
	sweep.Stop()
	p.kill()
	p.gone.Store(true)
	p.streams.Stdout.Close()
	p.streams.Stderr.Close()
}

func (p *process) closeStreams() {
	p.streams.Lifeline.Close()
	p.streams.Stdout.Close()
	p.streams.Stderr.Close()
}

func (p *process) hangUp() { _ = p.lifeline.CloseWrite() } // it may be closed already

func (p *process) signal(s syscall.Signal) {
	if !p.gone.Load() { // or the number may be somebody else's by now
		_ = syscall.Kill(-p.cmd.Process.Pid, s)
	}
}

func (p *process) holds(pid int) bool {
	group, err := syscall.Getpgid(pid)
	return err == nil && group == p.cmd.Process.Pid && !p.gone.Load()
}

func (p *process) kill() {
	p.killed.Store(true)
	p.signal(syscall.SIGKILL)
}

func socketPair() (*net.UnixConn, *os.File, error) {
	syscall.ForkLock.RLock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, err
	}
	ours, theirs := os.NewFile(uintptr(fds[0]), "lifeline"), os.NewFile(uintptr(fds[1]), "lifeline")
	defer ours.Close()
	conn, err := net.FileConn(ours)
	unixConn, ok := conn.(*net.UnixConn)
	if !ok {
		return nil, nil, errors.Join(err, theirs.Close())
	}
	return unixConn, theirs, nil
}
