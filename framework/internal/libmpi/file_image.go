package libmpi

import (
	"errors"
	"io/fs"
	"os"
	"sync"
)

// The shared pointers of the open files are the only state of libmpi's that lies outside the process. So each rank
// takes their values into its image, and puts them back when it is restored.
type pointerFiles struct {
	still sync.RWMutex // It is read-locked while a pointer's file is changed.
	mu    sync.Mutex
	saved map[string][]byte // It has the contents of each open file's pointer at the latest image, by its path.
}

var pointers = pointerFiles{saved: map[string][]byte{}}

func (p *pointerFiles) add(path string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.saved[path] = nil
}

func (p *pointerFiles) forget(path string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.saved, path)
}

func (p *pointerFiles) Hold()    { p.still.Lock() }
func (p *pointerFiles) Release() { p.still.Unlock() }

func (p *pointerFiles) Record() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for path := range p.saved {
		p.saved[path], _ = os.ReadFile(path) // Most often it is not there.
	}
}

// Restore may race with the other ranks, which all write the same.
func (p *pointerFiles) Restore() (failure error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for path, contents := range p.saved {
		var err error
		if len(contents) > 0 {
			err = os.WriteFile(path, contents, 0o600)
		} else if err = os.Remove(path); errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
		failure = errors.Join(failure, err)
	}
	return failure
}
