package criu

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/sys/unix"
)

const logFile = "criu.log"

// checkSockets refuses a process, or a descendant of it, that has a network socket. CRIU would save one that is not
// connected, and the restore would then depend on its address being free.
func checkSockets(pid int) error {
	dir := fmt.Sprint("/proc/", pid)
	descriptors, _ := filepath.Glob(dir + "/fd/*")
	for _, descriptor := range descriptors {
		name := make([]byte, 32)
		n, err := unix.Getxattr(descriptor, "system.sockprotoname", name)
		protocol := strings.TrimRight(string(name[:max(n, 0)]), "\x00")
		if err == nil && !strings.HasPrefix(protocol, "UNIX") && protocol != "NETLINK" {
			program, _ := os.ReadFile(dir + "/comm")
			return fmt.Errorf("%s (pid %d) has a %s socket open as descriptor %s, which an image cannot hold; "+
				"ask again when it has closed that (a child that was forked after MPI_Init has mca's own)",
				strings.TrimSpace(string(program)), pid, protocol,
				filepath.Base(descriptor))
		}
	}
	lists, _ := filepath.Glob(dir + "/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list) // The thread may have ended.
		for field := range strings.FieldsSeq(string(children)) {
			var child int
			_, _ = fmt.Sscan(field, &child) // The kernel writes numbers here.
			if err := checkSockets(child); err != nil {
				return err
			}
		}
	}
	return nil
}

// explain returns the cause of a failure of CRIU's, from the first errors in its log.
func explain(failure error, dir string) error {
	log, _ := os.ReadFile(filepath.Join(dir, logFile)) // CRIU may have failed before it had one.
	var causes []string
	for _, match := range regexp.MustCompile(`Error \([^)]*\): (.*)`).FindAllStringSubmatch(string(log), -1) {
		if !strings.Contains(match[1], "RLIMIT_NOFILE") && len(causes) < 2 { // It goes on after that complaint.
			causes = append(causes, strings.TrimSpace(match[1]))
		}
	}
	var space unix.Statfs_t
	switch cause := strings.Join(causes, "; "); {
	case strings.Contains(cause, "No space left") || unix.Statfs(dir, &space) == nil && space.Bavail == 0:
		return unix.ENOSPC // A full disk may have taken the log's last lines too.
	case strings.Contains(cause, "unix: ") && strings.Contains(strings.ToLower(cause), "external") ||
		strings.Contains(cause, "half of stream"):
		return fmt.Errorf("a rank has a Unix socket open to a process outside the job, which an image cannot hold; "+
			"ask again when it has closed that (CRIU says: %s)", causes[0])
	case strings.HasPrefix(cause, "tty:"):
		return fmt.Errorf("a rank has a terminal open, which an image cannot hold; ask again when it has closed that "+
			"(CRIU says: %s)", causes[0])
	case cause != "":
		return fmt.Errorf("CRIU says: %s", cause)
	}
	return fmt.Errorf("CRIU failed: %s", oneLine(failure))
}

func oneLine(err error) string { return strings.Join(strings.Fields(err.Error()), " ") }
