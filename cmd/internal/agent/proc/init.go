package proc

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"

	"github.com/mca/mca/framework/launch"
	"github.com/mca/mca/params/verbatim"
)

// A spawnRequest asks the init of a Tree to start a rank. It is one byte that carries the rank's descriptors, and then
// a line of JSON. The next is sent only after the answer.
type spawnRequest struct {
	Path, Dir string
	Args, Env []string
	CPUs      []int
}

func (r *spawnRequest) send(conn *net.UnixConn, files [streamsPerRank]*os.File) error {
	var fds []int
	for _, f := range files {
		if f != nil {
			fds = append(fds, int(f.Fd()))
		}
	}
	line, _ := verbatim.Marshal(r) // Plain data always encodes.
	if _, _, err := conn.WriteMsgUnix([]byte{0}, syscall.UnixRights(fds...), nil); err != nil {
		return err
	}
	_, err := conn.Write(append(line, '\n'))
	return err
}

func (r *spawnRequest) receive(conn *net.UnixConn) (files []*os.File, err error) {
	control := make([]byte, syscall.CmsgSpace(4*streamsPerRank))
	_, n, _, _, err := conn.ReadMsgUnix(make([]byte, 1), control)
	if err != nil {
		return nil, err
	}
	messages, _ := syscall.ParseSocketControlMessage(control[:n]) // The descriptors are counted below.
	for _, m := range messages {
		fds, _ := syscall.ParseUnixRights(&m)
		for _, fd := range fds {
			files = append(files, os.NewFile(uintptr(fd), "stream"))
		}
	}
	line, err := bufio.NewReader(conn).ReadBytes('\n')
	if err == nil && len(files) < streamsPerRank-1 {
		err = errors.New("a rank's descriptors have not come")
	}
	if err != nil {
		return nil, err
	}
	return files, verbatim.Unmarshal(line, r)
}

// ServeInit runs the first process of a Tree until its agent hangs up.
func ServeInit() error {
	signal.Notify(make(chan os.Signal, 1)) // Batch systems signal every process, and this one must outlive the rest.
	socket := os.NewFile(3, "agent")
	c, err := net.FileConn(socket)
	socket.Close()
	conn, ok := c.(*net.UnixConn)
	if !ok {
		return fmt.Errorf("only an agent runs this: %w", err)
	}
	var starting sync.Mutex // A child is not reaped until its start has been reported.
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, syscall.SIGCHLD)
	go func() {
		for range ended {
			starting.Lock()
			reapChildren(conn)
			starting.Unlock()
		}
	}()
	for {
		var r spawnRequest
		files, err := r.receive(conn)
		if err != nil {
			return nil //nolint:nilerr // The agent has hung up, and nobody reads what this prints.
		}
		starting.Lock()
		pid, errno := r.start(files)
		fmt.Fprintln(conn, "started", pid, launch.ProcPid(pid), int(errno))
		starting.Unlock()
	}
}

func (r *spawnRequest) start(files []*os.File) (pid int, errno syscall.Errno) {
	defer closeAll(files)
	cmd := &exec.Cmd{
		Path: r.Path, Args: r.Args, Env: r.Env, Dir: r.Dir, SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
		ExtraFiles: files[:1], Stdout: files[1], Stderr: files[2],
	}
	if len(files) == streamsPerRank {
		cmd.Stdin = files[3]
	}
	if err := (CPUShare{bound: r.CPUs}).start(cmd); err != nil {
		errno = syscall.EINVAL
		errors.As(err, &errno)
		return 0, errno
	}
	pid = cmd.Process.Pid
	_ = cmd.Process.Release() // This closes a descriptor that would otherwise have to be saved.
	return pid, 0
}

func reapChildren(conn *net.UnixConn) {
	for {
		var status syscall.WaitStatus
		pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG, nil) // It fails if there is no child.
		if pid <= 0 {
			return
		}
		fmt.Fprintln(conn, "ended", pid, uint32(status))
	}
}
