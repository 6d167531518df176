package loader

import (
	"os/exec"
	"time"

	"golang.org/x/sys/unix"
)

// timerSlack is how late the kernel may end a plugin's sleeps. Each message that
// a plugin relays wakes Go's monitor thread, which then polls every 20 µs. On a
// busy host those timers cost more than the relaying.
const timerSlack = 2 * time.Millisecond

// startCalm starts a plugin from a locked thread, whose timer slack it inherits.
// Where the slack cannot be set, a relay is only slower.
func startCalm(cmd *exec.Cmd) error {
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(timerSlack), 0, 0, 0)
	defer unix.Prctl(unix.PR_SET_TIMERSLACK, 0, 0, 0, 0) //nolint:errcheck // 0 restores the default
	return cmd.Start()
}
