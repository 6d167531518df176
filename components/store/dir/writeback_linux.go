//go:build !portable

package dir

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// eager starts the disk on what has been written while the rest is still being
// copied, instead of leaving it all to the final sync.
type eager struct{ file *os.File }

func eagerly(f *os.File) io.Writer { return eager{f} }

func (e eager) Write(p []byte) (int, error) {
	n, err := e.file.Write(p)
	if raw, rawErr := e.file.SyscallConn(); rawErr == nil && n >= 1<<20 {
		_ = raw.Control(func(fd uintptr) { _ = unix.SyncFileRange(int(fd), 0, 0, unix.SYNC_FILE_RANGE_WRITE) }) // it is only a hint
	}
	return n, err
}
