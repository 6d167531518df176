//go:build unix

package proc

import (
	"errors"
	"net"
	"os"
	"syscall"
)

// Signal sends a signal to the rank's whole process group.
func (p *Process) Signal(sig syscall.Signal) {
	if !p.gone.Load() { // Once the group is gone, its number may be somebody else's.
		_ = syscall.Kill(-p.Pid(), sig)
	}
}

// SignalMember sends a signal to the process pid alone if that is in the rank's group, and otherwise to the group.
func (p *Process) SignalMember(pid int, sig syscall.Signal) {
	if group, err := syscall.Getpgid(pid); pid > 0 && err == nil && group == p.Pid() && !p.gone.Load() {
		_ = syscall.Kill(pid, sig) // The process may just have ended.
	} else {
		p.Signal(sig)
	}
}

// Kill kills the rank's whole process group.
func (p *Process) Kill() {
	p.killed.Store(true)
	p.Signal(syscall.SIGKILL)
}

// KillIfRunning kills the group of a rank that has not ended. One that has is left to Wait, so that its filters finish.
func (p *Process) KillIfRunning() {
	if !p.exited.Load() {
		p.Kill()
	}
}

// exit describes the end of a process that has been waited for.
func (p *Process) exit(status syscall.WaitStatus) Exit {
	e := Exit{Status: status.ExitStatus(), Killed: p.killed.Load()}
	if status.Signaled() {
		e.Signal, e.Status = status.Signal(), 128+int(status.Signal())
	}
	if reason := p.refused.Load(); reason != nil {
		e.Status, e.Err = 1, *reason
	}
	return e
}

// socketPair returns the agent's end of a lifeline, and the rank's.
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
	markLifeline(fds[0])
	ours, theirs := os.NewFile(uintptr(fds[0]), "lifeline"), os.NewFile(uintptr(fds[1]), "lifeline")
	defer ours.Close()
	conn, err := net.FileConn(ours)
	unixConn, ok := conn.(*net.UnixConn)
	if !ok {
		return nil, nil, errors.Join(err, theirs.Close())
	}
	return unixConn, theirs, nil
}
