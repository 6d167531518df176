package libmpi

import (
	"errors"
	"os"
	"slices"
	"sync"

	"github.com/mca/mca/framework/internal/comm"
)

const (
	// maxAllocation is more than any host has, and small enough that the ranks' sizes can be added.
	maxAllocation = 1 << 46
	// A process can have only so many mappings. Beyond this number, pieces smaller than a page come from malloc.
	smallMappings = 1024
)

// An allocationTable has what MPI_Alloc_mem has returned.
type allocationTable struct {
	mu     sync.Mutex
	mapped map[Pointer][]byte // The value is nil for memory from malloc.
	freed  [][]byte           // The program has freed these mappings while they were still in a window.
}

var allocations = allocationTable{mapped: map[Pointer][]byte{}}

// AllocMem is MPI_Alloc_mem. The other ranks of the host can map the memory, as that of mpi.Alloc.
func AllocMem(size int, _ *Info) (base Pointer, err error) {
	if size < 0 {
		return 0, errorf(errArg, "the size is %d, which is negative", size)
	}
	t := &allocations
	t.mu.Lock()
	defer t.mu.Unlock()
	var mem []byte
	if size > 0 && size <= maxAllocation && (size >= os.Getpagesize() || len(t.mapped) < smallMappings) {
		mem, _ = process.Memory.Alloc(size) // If this fails, malloc may not.
	}
	if base = addressOf(mem); mem == nil {
		base = Pointer(shell.malloc.call(uintptr(max(size, 1))))
	}
	if base == 0 {
		return 0, errorf(errNoMem, "cannot allocate %d bytes", size)
	}
	t.mapped[base] = mem
	return base, nil
}

// FreeMem is MPI_Free_mem. Programs often free a window's memory just before the window, so that is only put off.
func FreeMem(base Pointer) error {
	t := &allocations
	t.mu.Lock()
	mem, ok := t.mapped[base]
	delete(t.mapped, base)
	if mem != nil {
		t.freed = append(t.freed, mem)
	}
	t.mu.Unlock()
	switch {
	case !ok && base != 0:
		return errorf(errBase, "%#x is not from MPI_Alloc_mem, or has been freed", base)
	case mem == nil:
		shell.free.call(uintptr(base))
		return nil
	}
	return t.releaseFreed()
}

// releaseFreed unmaps the freed memory that is in no window.
func (t *allocationTable) releaseFreed() (err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.freed = slices.DeleteFunc(t.freed, func(mem []byte) bool {
		if process.Engine.Exposes(func(exposed []byte) bool { return comm.Overlap(exposed, mem) }) {
			return false
		}
		err = errors.Join(err, process.Memory.Free(mem))
		return true
	})
	return err
}
