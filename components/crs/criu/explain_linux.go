package criu

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/sys/unix"
)

const logFile = "criu.log"

var errNameTaken = errors.New("another process has the name of one of its Unix sockets; end that, and try again")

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
	case strings.Contains(cause, "unix: Can't bind") && strings.Contains(cause, "Address already in use"):
		return fmt.Errorf("%w (CRIU says: %s)", errNameTaken, causes[0])
	case strings.HasPrefix(cause, "tty:"):
		return fmt.Errorf("a rank has a terminal open, which an image cannot hold; ask again when it has closed that "+
			"(CRIU says: %s)", causes[0])
	case cause != "":
		return fmt.Errorf("CRIU says: %s", cause)
	}
	return fmt.Errorf("CRIU failed: %s", oneLine(failure))
}

func oneLine(err error) string { return strings.Join(strings.Fields(err.Error()), " ") }
