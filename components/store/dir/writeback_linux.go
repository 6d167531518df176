//go:build !portable

package dir

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// A writebackFile starts the writeback of each large write at once, so that the
// disk works while the rest is being copied and the final sync has less to do.
type writebackFile struct{ file *os.File }

func withWriteback(f *os.File) io.Writer { return writebackFile{f} }

func (e writebackFile) Write(p []byte) (int, error) {
	n, err := e.file.Write(p)
	if raw, rawErr := e.file.SyscallConn(); rawErr == nil && n >= 1<<20 {
		// This is only a hint, so its errors do not matter.
		_ = raw.Control(func(fd uintptr) { _ = unix.SyncFileRange(int(fd), 0, 0, unix.SYNC_FILE_RANGE_WRITE) })
	}
	return n, err
}
