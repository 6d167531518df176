package contact

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"
)

// ErrBusy is Lock's error for a directory that another job is using.
var ErrBusy = errors.New("busy")

// lockWait lets a job that has just been killed finish dying.
const lockWait = 2 * time.Second

// Lock keeps a second job out of a checkpoint directory until the file is closed.
// Where the file system has no locks, generations still keep two jobs from
// damaging each other's snapshots.
func Lock(dir, job string, rerun bool) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	path, holder := filepath.Join(dir, "lock"), job+"\n"
	// An earlier run may live on, cut off, and hold it still.
	if rerun && heldBy(path, holder) {
		os.Remove(path)
	}
	f, err := openPrivate(path, os.O_RDWR|os.O_CREATE)
	if err != nil {
		return nil, err
	}
	for start := time.Now(); time.Since(start) < lockWait; time.Sleep(10 * time.Millisecond) {
		if free, err := tryLock(f); free {
			_, writeErr := f.WriteString(holder)
			return f, errors.Join(err, writeErr, f.Truncate(int64(len(holder))))
		}
	}
	return nil, errors.Join(ErrBusy, f.Close())
}

func heldBy(path, holder string) bool {
	f, err := openPrivate(path, os.O_RDONLY)
	if err != nil {
		return false
	}
	defer f.Close()
	held, _ := io.ReadAll(io.LimitReader(f, 256)) // what could not be read does not match
	return string(held) == holder
}
