//go:build !portable

package loader

import (
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// timerSlack is how late the kernel may end a plugin's sleeps. Each message that
// a plugin relays wakes Go's monitor thread, which then polls every 20 µs. On a
// busy host those timers cost more than the relaying.
const timerSlack = 2 * time.Millisecond

// startPlugin must be called on a locked thread. The plugin inherits that thread's timer slack, and is
// killed when the thread ends. If the slack cannot be set, relaying is only slower.
func startPlugin(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(timerSlack), 0, 0, 0)
	defer unix.Prctl(unix.PR_SET_TIMERSLACK, 0, 0, 0, 0) //nolint:errcheck // A value of 0 restores the default.
	return cmd.Start()
}
