package proc

import "sync"

// A Family is the ranks of one agent, with all their descendants. Under Linux it adopts the descendants that lose
// their parents, so that none can outlive the job, and tells a rank's program which rank it is if a wrapper has not.
type Family struct {
	mu        sync.Mutex       // It is held while a rank starts, so that a new rank is never taken for an orphan.
	ranks     map[int]*Process // The keys are pids.
	strangers map[int]bool     // It holds the children that this process had before it became an agent.
	started   chan struct{}    // It holds a value if a rank has started since it was last read.

	linkages map[[2]string]linkage // The keys are a program and its LD_LIBRARY_PATH.
	tree     *Tree                 // If it is set, the ranks are its init's children, and that adopts the orphans.
}

// NewFamily returns this process's Family. There must be only one. Its ranks start in the tree, unless that is nil.
func NewFamily(tree *Tree) *Family {
	f := &Family{
		ranks: map[int]*Process{}, strangers: map[int]bool{}, started: make(chan struct{}, 1),
		linkages: map[[2]string]linkage{}, tree: tree,
	}
	f.watch()
	return f
}

// Start starts a rank. If it cannot, it returns nil and the reason.
func (f *Family) Start(spec Spec, streams Streams) (*Process, Exit) {
	f.mu.Lock()
	defer f.mu.Unlock()
	p, exit := f.start(spec, streams)
	if p != nil {
		f.ranks[p.Pid()] = p
		select {
		case f.started <- struct{}{}:
		default:
		}
	}
	return p, exit
}
