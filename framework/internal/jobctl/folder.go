package jobctl

import (
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/mca/mca/framework/stream"
)

// folderTimeout is how long a job waits for work on a Folder.
const folderTimeout = 5 * time.Second

// A Folder is a directory that a running job keeps small files in. It may be on a mount that hangs, and a system call
// cannot be cancelled, so all work on it runs on goroutines that can be abandoned. A nil Folder is none.
type Folder struct {
	path    string
	log     func() hclog.Logger
	timeout time.Duration

	mu        sync.Mutex
	last      chan struct{} // It is closed when the latest work has been done.
	abandoned chan struct{} // It is closed when the work that was last given up has been done.
}

// NewFolder returns the Folder at path, or nil if path is "".
func NewFolder(path string, log func() hclog.Logger) *Folder {
	if path == "" {
		return nil
	}
	return &Folder{path: path, log: log, timeout: folderTimeout}
}

// Path returns the Folder's path, or "".
func (f *Folder) Path() string {
	if f == nil {
		return ""
	}
	return f.path
}

// Do runs work that uses the Folder's files, after all earlier work. If that takes too long, it warns and returns,
// and from then on waits for no work until the Folder has caught up. On a nil Folder it does nothing.
func (f *Folder) Do(work func()) {
	if f == nil {
		return
	}
	done, expired := f.enqueue(work), make(chan struct{})
	if f.hung() {
		return
	}
	defer stream.NewWatchdog(f.timeout, func() { close(expired) }).Stop()
	select {
	case <-done:
	case <-expired:
		known := f.hung()
		f.mu.Lock()
		f.abandoned = done
		f.mu.Unlock()
		if !known {
			f.log().Warn("a directory does not answer, so the job goes on without waiting for it; is its mount hung?",
				"directory", f.path, "waited", f.timeout)
		}
	}
}

// Go is Do without the wait. A later Do still waits for the work, as it does for all earlier work.
func (f *Folder) Go(work func()) {
	if f != nil {
		f.enqueue(work)
	}
}

// enqueue runs work after all earlier work, and returns a channel that is closed when it has been done.
func (f *Folder) enqueue(work func()) chan struct{} {
	done := make(chan struct{})
	f.mu.Lock()
	earlier := f.last
	f.last = done
	f.mu.Unlock()
	go func() {
		defer close(done)
		if earlier != nil {
			<-earlier
		}
		work()
	}()
	return done
}

// hung reports whether work that was given up has yet to be done.
func (f *Folder) hung() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	select {
	case <-f.abandoned:
		return false
	default:
		return f.abandoned != nil
	}
}
