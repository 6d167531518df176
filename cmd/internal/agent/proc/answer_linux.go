//go:build !portable

package proc

// This file is the agent's side of launch.FindJob. It gives a rank's lifeline and variables to a program whose wrapper
// has lost them. The kernel says who asks, so there is no secret to lose.

import (
	"crypto/rand"
	"io"
	"net"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mca/mca/framework/launch"
)

func (f *Family) listen() {
	l, err := net.ListenUnix("unix", &net.UnixAddr{Name: launch.AgentAddress(os.Getpid())})
	if err != nil {
		return // Only a rank behind such a wrapper needs the listener, and it reports what it lacks.
	}
	go func() {
		for {
			if conn, err := l.AcceptUnix(); err == nil {
				go f.answer(conn)
			} else {
				time.Sleep(100 * time.Millisecond) // Descriptors have run out, and some may soon be closed.
			}
		}
	}()
}

func (f *Family) answer(conn *net.UnixConn) {
	defer conn.Close()
	var peer *unix.Ucred
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { peer, _ = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
	}
	if peer == nil {
		return
	}
	// Errors in writing are dropped, because the process that asked reports a missing answer.
	switch p := f.rankAbove(int(peer.Pid)); {
	case p == nil:
	case int(peer.Uid) != os.Geteuid() && peer.Uid != 0:
		_, _ = conn.Write([]byte{launch.AnswerOtherUser})
	case p.claim(peer.Pid):
		if raw, err := p.spare.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) {
				_, _, _ = conn.WriteMsgUnix([]byte{launch.AnswerRank}, unix.UnixRights(int(fd)), nil)
			})
		}
		_, _ = io.WriteString(conn, strings.Join(p.cmd.Environ(), "\x00"))
	default:
		_, _ = io.WriteString(conn, string(launch.AnswerChild)+strings.Join(p.cmd.Environ(), "\x00"))
	}
}

// rankAbove returns the rank that a process descends from, or nil. An orphan is known only by its process group.
func (f *Family) rankAbove(pid int) *Process {
	f.mu.Lock()
	defer f.mu.Unlock()
	for e, ok := readEntry(pid); ok; e, ok = readEntry(e.parent) {
		if e.parent != os.Getpid() {
			continue
		}
		for _, id := range []int{e.pid, e.group} {
			if p := f.ranks[id]; p != nil && !p.gone.Load() {
				return p
			}
		}
		break
	}
	return nil
}

// claim makes pid the rank's program, unless another process that is still running has used the lifeline.
func (p *Process) claim(pid int32) bool {
	holder := p.holder.Load()
	if e, ok := readEntry(int(holder)); ok && !e.zombie && holder != pid {
		return false
	}
	return p.holder.CompareAndSwap(holder, pid)
}

// markLifeline names the agent's end of a lifeline, so that a rank can tell it from other sockets,
// and has the kernel say who writes to it. Neither is needed by a rank that has no wrapper, so errors are dropped.
func markLifeline(fd int) {
	_ = unix.Bind(fd, &unix.SockaddrUnix{Name: launch.LifelinePrefix + rand.Text()})
	_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_PASSCRED, 1)
}

// readLifeline reads from the rank, and records which process wrote.
func (p *Process) readLifeline(b []byte) (int, error) {
	control := make([]byte, unix.CmsgSpace(unix.SizeofUcred))
	n, length, _, _, err := p.lifeline.ReadMsgUnix(b, control)
	if n <= 0 {
		return 0, io.EOF
	}
	messages, _ := unix.ParseSocketControlMessage(control[:length])
	for _, m := range messages {
		if writer, err := unix.ParseUnixCredentials(&m); err == nil {
			p.holder.Store(writer.Pid)
		}
	}
	return n, err
}
