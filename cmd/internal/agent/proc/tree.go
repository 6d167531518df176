package proc

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

// InitSubcommand is the hidden mca command that runs ServeInit.
const InitSubcommand = "agent-init"

// A Tree is a host's ranks under an init process of their own, in a pid namespace and a time namespace. So they can be
// saved as one, and come back with the pids that they had and a clock that has stood still.
//
// The init is part of the image, so the agents of later releases must go on understanding its lines:
//
//	ended PID STATUS              A child has ended. PID is in the namespace, and STATUS is from wait4.
//	started PID OUTER_PID ERRNO   This answers a spawnRequest, and comes only before any image.
type Tree struct {
	root    *os.Process
	conn    *net.UnixConn
	name    string // It is that of the init's end of conn.
	started chan started
	members []member

	mu    sync.Mutex
	exits map[int]chan syscall.WaitStatus // The keys are pids in the namespace. It is nil once the init has gone.
}

type started struct {
	pid, outerPid int
	errno         syscall.Errno
	exit          <-chan syscall.WaitStatus
}

// A member is a rank in a Tree.
type member struct {
	*Process
	pid     int
	streams [streamsPerRank]string
}

// A rank's streams are its lifeline, output, error output and input.
const streamsPerRank, inputStream = 4, 3

// Saved says what is needed to save a Tree, and to restore it.
type Saved struct {
	Root int   // It is the init's pid, outside the namespace.
	Pids []int // It has each rank's pid in the namespace.
	// Streams names the init's socket, and then each rank's streams. An input that is not the agent's has no name.
	Streams []string
}

// NewTree returns a Tree that has yet to be started or restored.
func NewTree() *Tree {
	return &Tree{started: make(chan started, 1), exits: map[int]chan syscall.WaitStatus{}}
}

// connect returns the init's end of its socket.
func (t *Tree) connect() (theirs *os.File, err error) {
	if t.conn, theirs, err = socketPair(); err == nil {
		t.name = streamName(theirs)
	}
	return theirs, err
}

func streamName(f *os.File) string {
	name, _ := os.Readlink(fmt.Sprint("/proc/self/fd/", f.Fd())) // Without /proc, no image can be taken anyway.
	return name
}

// Start starts the init in a folder of its own, since CRIU makes one of a fixed name there.
func (t *Tree) Start(dir string) error {
	theirs, err := t.connect()
	if err != nil {
		return err
	}
	defer theirs.Close()
	cmd := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{"mca", InitSubcommand}, Dir: dir, Env: []string{"GOMAXPROCS=1"},
		ExtraFiles: []*os.File{theirs},
	}
	if err := startInit(cmd); err != nil {
		return fmt.Errorf("cannot make pid and time namespaces for the ranks, which takes root and Linux 5.6: %w", err)
	}
	t.root = cmd.Process
	go t.listen()
	return nil
}

// expect returns the channel on which the end of a child of the init will come.
func (t *Tree) expect(pid int) <-chan syscall.WaitStatus {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.exits[pid] = make(chan syscall.WaitStatus, 1)
	return t.exits[pid]
}

// listen reads the init's lines. When that ends, the kernel kills the whole namespace.
func (t *Tree) listen() {
	for lines := bufio.NewScanner(t.conn); lines.Scan(); {
		var s started
		var status syscall.WaitStatus
		if n, _ := fmt.Sscanf(lines.Text(), "started %d %d %d", &s.pid, &s.outerPid, &s.errno); n == 3 {
			s.exit = t.expect(s.pid)
			t.started <- s
		} else if n, _ := fmt.Sscanf(lines.Text(), "ended %d %d", &s.pid, &status); n == 2 {
			t.ended(s.pid, status)
		}
	}
	close(t.started)
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, exit := range t.exits {
		exit <- syscall.WaitStatus(syscall.SIGKILL)
	}
	t.exits = nil
}

func (t *Tree) ended(pid int, status syscall.WaitStatus) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if exit := t.exits[pid]; exit != nil {
		exit <- status
		delete(t.exits, pid)
	}
}

// childFiles returns the rank's ends of its streams. The last is nil if it gets no input.
func (p *Process) childFiles() [streamsPerRank]*os.File {
	stdout, _ := p.cmd.Stdout.(*os.File)
	stderr, _ := p.cmd.Stderr.(*os.File)
	stdin, _ := p.cmd.Stdin.(*os.File)
	return [...]*os.File{p.spare, stdout, stderr, stdin}
}

func (t *Tree) add(p *Process, pid, outerPid int, exit <-chan syscall.WaitStatus) {
	m := member{Process: p, pid: pid}
	for i, f := range p.childFiles() {
		if f != nil {
			m.streams[i] = streamName(f)
		}
	}
	p.pid, p.await = outerPid, func() syscall.WaitStatus { return <-exit }
	t.members = append(t.members, m)
}

// spawn has the init start a rank.
func (t *Tree) spawn(p *Process, cpus CPUShare) error {
	request := spawnRequest{Path: p.cmd.Path, Args: p.cmd.Args, Env: p.cmd.Environ(), Dir: p.cmd.Dir, CPUs: cpus.bound}
	if err := request.send(t.conn, p.childFiles()); err != nil {
		return err
	}
	s, alive := <-t.started
	switch {
	case !alive:
		return errors.New("the first process of its namespace has ended")
	case s.errno != 0:
		return s.errno
	}
	t.add(p, s.pid, s.outerPid, s.exit)
	return nil
}

// Describe returns what a crs module must know of the Tree. An input that has ended is left to be saved with the rank.
func (t *Tree) Describe() Saved {
	saved := Saved{Root: t.root.Pid, Streams: []string{t.name}}
	for _, m := range t.members {
		if m.stdinEnded.Load() {
			m.streams[inputStream] = ""
		}
		saved.Pids, saved.Streams = append(saved.Pids, m.pid), append(saved.Streams, m.streams[:]...)
	}
	return saved
}

// InputRead returns how much a rank of the frozen Tree has read of an input that was not saved with it.
func (t *Tree) InputRead(saved Saved) (int64, error) {
	for i, m := range t.members {
		if saved.Streams[1+streamsPerRank*i+inputStream] == "" {
			continue
		}
		if written := m.inputWritten.Load(); drained(m.input) {
			return written, nil
		}
		return 0, errors.New("a rank has yet to read its standard input, which has not ended, " +
			"and an image would lose the rest; have the program open its input as a file, or if it reads none, " +
			"start the job with --stdin none")
	}
	return 0, nil
}

// Kill kills every process of the Tree.
func (t *Tree) Kill() {
	if t.root != nil {
		_ = t.root.Kill() // It may have ended.
	}
}

// Close is Kill, and waits until they have gone.
func (t *Tree) Close() {
	t.Kill()
	if t.root != nil {
		_, _ = t.root.Wait() // How it ended does not matter.
	}
	if t.conn != nil {
		t.conn.Close()
	}
}
