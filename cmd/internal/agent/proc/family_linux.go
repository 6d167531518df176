//go:build !portable

package proc

import (
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// reapPause lets a rank's own Wait reap it first, so that the end of a rank costs no search for orphans.
	reapPause = 20 * time.Millisecond
	// sweepWait bounds the wait for orphans that cannot be killed, such as those of another user.
	sweepWait = time.Second
)

// watch begins to adopt and reap orphans, and to answer the ranks' descendants.
func (f *Family) watch() {
	if ownTable() {
		go f.watchLibraries()
	}
	if f.tree != nil {
		return
	}
	if _, alive := peekAtChildren(); alive {
		for pid := range f.orphans() {
			f.strangers[pid] = true
		}
	}
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // If it is refused, process groups are still killed.
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, unix.SIGCHLD)
	go func() {
		for range ended {
			time.Sleep(reapPause)
			if zombies, _ := peekAtChildren(); zombies {
				f.reap(0)
			}
		}
	}()
	f.listen()
}

// peekAtChildren reports whether a child of this process waits to be reaped, and whether there is any child at all.
func peekAtChildren() (zombies, some bool) {
	var info unix.Siginfo
	err := unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil)
	return info.Signo != 0, err == nil
}

// orphans returns the children that this process has adopted.
func (f *Family) orphans() map[int]entry {
	self := os.Getpid()
	return readTable(func(e entry) bool {
		rank := f.ranks[e.pid]
		return e.parent == self && !f.strangers[e.pid] && (rank == nil || rank.exited.Load())
	})
}

// reap sends sig to each orphan, reaps those that have ended, and returns how many it found.
func (f *Family) reap(sig unix.Signal) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	orphans := f.orphans()
	for pid := range orphans {
		_ = unix.Kill(pid, sig)                        // The pid is still this child's, since only this loop reaps it.
		_, _ = unix.Wait4(pid, nil, unix.WNOHANG, nil) // One that lives on is found again.
	}
	return len(orphans)
}

// KillOrphans kills what the ranks have left behind, in any group or session. The ranks must have been killed.
// The children of an orphan become orphans when it dies, so each round reaches one more generation.
func (f *Family) KillOrphans() {
	if f.tree != nil {
		f.tree.Close()
		return
	}
	for end := time.Now().Add(sweepWait); time.Now().Before(end); time.Sleep(time.Millisecond) {
		if _, some := peekAtChildren(); !some || f.allExited() && f.reap(unix.SIGKILL) == 0 {
			return
		}
	}
}

func (f *Family) allExited() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, p := range f.ranks {
		if !p.exited.Load() {
			return false
		}
	}
	return true
}
