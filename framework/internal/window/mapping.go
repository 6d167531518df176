package window

import (
	"os"

	"github.com/mca/mca/checkpoint/codec"
	"github.com/mca/mca/framework/memory"
)

// The mappings belong to the window and not to a btl, so they outlast a reconfiguration. Whatever cannot be mapped
// is no error, since orders reach it.

// A file is what another process needs in order to map one of this rank's.
type file struct {
	Pid, FD int
	Inode   uint64
}

func fileOf(f memory.File) *file { return &file{os.Getpid(), f.FD, f.Inode} }

func (f *file) mapping() []byte { return memory.MapFile(f.Pid, memory.File{FD: f.FD, Inode: f.Inode}) }

// offer says how the ranks of this host can map this member, if they can. Its control block then moves to a page
// that they can map too.
func (w *Window) offer(mine *announcement, config Config) {
	space := w.comm.Runtime().Memory
	data, offset, mappable := space.Locate(config.Memory)
	if len(config.Memory) == 0 || len(w.members) == 1 || !mappable && config.Shared == nil {
		return
	}
	w.page, _ = space.Map(codec.SizeOf[control]())
	page, _, ok := space.Locate(w.page)
	if !ok {
		return
	}
	w.target.control = &codec.Elements[control](w.page)[0]
	mine.Control = fileOf(page)
	if mappable {
		mine.Data, mine.Offset = fileOf(data), offset
	}
}

// attach gives this rank direct access to a member, if it can have it. A job that was told not to use shm does not
// share memory here either.
func (w *Window) attach(rank int, theirs *announcement, config Config) {
	m := &w.members[rank]
	if rank == w.comm.Rank() {
		m.mem, m.control = w.target.mem, w.target.control
		return
	}
	if theirs.Control == nil || w.comm.Transport(rank) != "shm" {
		return
	}
	page, data := theirs.Control.mapping(), []byte(nil)
	m.mappings[0] = page
	if config.Shared != nil {
		data = config.Shared[rank]
	} else if theirs.Data != nil {
		m.mappings[1] = theirs.Data.mapping()
		data = m.mappings[1][min(theirs.Offset, len(m.mappings[1])):]
	}
	if page != nil && len(data) >= m.size {
		m.mem, m.control = data[:m.size], &codec.Elements[control](page)[0]
	}
}

func (w *Window) unmap() error {
	for rank := range w.members {
		for _, mapping := range w.members[rank].mappings {
			memory.UnmapFile(mapping)
		}
	}
	if w.page == nil {
		return nil
	}
	return w.comm.Runtime().Memory.Unmap(w.page)
}
