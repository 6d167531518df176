package launch

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// ProcPid returns the number under which /proc has a process. That is not its pid in a namespace which has no /proc of
// its own. It is for the runtime's own use.
func ProcPid(pid int) int {
	if self, _ := os.Readlink("/proc/self"); self == strconv.Itoa(os.Getpid()) {
		return pid
	}
	fd, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return pid
	}
	defer unix.Close(fd)
	info, _ := os.ReadFile(fmt.Sprint("/proc/self/fdinfo/", fd))
	_, rest, _ := strings.Cut(string(info), "Pid:")
	_, _ = fmt.Sscan(rest, &pid) // It stays as it is if this fails.
	return pid
}
