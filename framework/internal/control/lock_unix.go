package control

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

var errBusy = errors.New("busy")

// lockWait lets a job that has just been killed finish dying.
const lockWait = 2 * time.Second

// lock keeps a second job out of the directory for as long as this process
// lives. Where the file system has no locks, generations still keep two jobs
// from damaging each other's snapshots.
func (d *coordinator) lock(dir string) (err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	path, holder := filepath.Join(dir, "lock"), []byte(d.rt.ID.Job+"\n")
	// An earlier run may live on, cut off, and hold it still.
	if held, _ := os.ReadFile(path); d.rt.Handoff().Rerun > 0 && bytes.Equal(held, holder) {
		os.Remove(path)
	}
	if d.lockFile, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE|syscall.O_NOFOLLOW, 0o600); err != nil {
		return err
	}
	for start := time.Now(); time.Since(start) < lockWait; time.Sleep(10 * time.Millisecond) {
		if err := syscall.Flock(int(d.lockFile.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); !errors.Is(err, syscall.EWOULDBLOCK) {
			_, writeErr := d.lockFile.Write(holder)
			return errors.Join(err, writeErr, d.lockFile.Truncate(int64(len(holder))))
		}
	}
	return errBusy
}
