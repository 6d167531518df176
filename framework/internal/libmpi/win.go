package libmpi

import (
	"cmp"
	"encoding/binary"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/mca/mca/framework/internal/p2p"
	"github.com/mca/mca/framework/internal/window"
	"github.com/mca/mca/framework/shmem"
)

// The one-sided chapter wraps package window. This file makes and frees windows, win_access.go has the calls that
// move data, and win_sync.go has the epochs in which those are allowed.

const (
	keyWinSize     Handle = 0x66000003 // MPI_WIN_SIZE
	keyWinDispUnit Handle = 0x66000005 // MPI_WIN_DISP_UNIT
	keyWinFlavor   Handle = 0x66000007 // MPI_WIN_CREATE_FLAVOR

	modelUnified = 2 // MPI_WIN_UNIFIED
)

// A flavor says which call made a window.
type flavor int

const (
	flavorCreate   flavor = 1 // MPI_WIN_FLAVOR_CREATE
	flavorAllocate flavor = 2 // MPI_WIN_FLAVOR_ALLOCATE
	flavorDynamic  flavor = 3 // MPI_WIN_FLAVOR_DYNAMIC
	flavorShared   flavor = 4 // MPI_WIN_FLAVOR_SHARED
)

// A Win is a window.
type Win struct {
	object
	core   *window.Window
	group  *Group
	flavor flavor
	hints  *Info

	allocated Pointer        // It is the memory of MPI_Win_allocate.
	segment   *shmem.Segment // It holds the blocks of MPI_Win_allocate_shared.
	blocks    [][]byte

	epochs
	gets  pendingGets
	calls atomic.Uint64 // It roughly counts the calls in which the program may be polling.
}

var windows = table[Win]{noun: "window", null: WinNull, class: errWin}

// LookupWin returns a handle's window.
func LookupWin(h Handle) (*Win, error) { return windows.lookup(h) }

// winError gives the errors of package window their classes.
func winError(err error) error {
	if err == nil {
		return nil
	}
	if _, outside := errors.AsType[*window.RangeError](err); outside || errors.Is(err, p2p.ErrRefused) {
		return &classError{errRMARange, err}
	}
	return err
}

func checkExtent(size, unit int) error {
	switch {
	case size < 0:
		return errorf(errSize, "the size is %d, which is negative", size)
	case unit <= 0:
		return errorf(errDisp, "the displacement unit is %d, and must be positive", unit)
	}
	return nil
}

// open makes the window on all of c's ranks, and gives the program its handle.
func (w *Win) open(c *Comm, base Pointer, config window.Config, info *Info) (win Handle, err error) {
	if err := c.requireIntra(); err != nil {
		return 0, err
	}
	config.Operators = operatorOfCode
	if w.core, err = window.New(ctx, c.local, config); err != nil {
		return 0, err
	}
	w.group, w.access, w.hints = c.group, make([]atomic.Int32, len(c.group.ranks)), &Info{hints: slices.Clone(winHints)}
	WinSetInfo(w, info)
	for key, value := range map[Handle]int{
		keyWinBase: int(base), keyWinSize: len(config.Memory), keyWinDispUnit: config.Unit,
		keyWinFlavor: int(w.flavor), keyWinModel: modelUnified,
	} {
		w.predefine(key, value)
	}
	w.handle = windows.add(w)
	return w.handle, nil
}

// WinCreate is MPI_Win_create.
func WinCreate(base Pointer, size, unit int, info *Info, c *Comm) (win Handle, err error) {
	config := window.Config{Unit: unit, Invalid: cmp.Or(checkExtent(size, unit), checkArray("the base", base, size))}
	if config.Invalid == nil {
		config.Memory = base.bytes(size)
	}
	return (&Win{flavor: flavorCreate}).open(c, base, config, info)
}

// WinCreateDynamic is MPI_Win_create_dynamic.
func WinCreateDynamic(info *Info, c *Comm) (win Handle, err error) {
	return (&Win{flavor: flavorDynamic}).open(c, 0, window.Config{Unit: 1, Dynamic: true}, info)
}

// WinAllocate is MPI_Win_allocate.
func WinAllocate(size, unit int, info *Info, c *Comm) (base Pointer, win Handle, err error) {
	w, config := &Win{flavor: flavorAllocate}, window.Config{Unit: unit, Invalid: checkExtent(size, unit)}
	if config.Invalid == nil {
		w.allocated, config.Invalid = AllocMem(size, info)
	}
	if config.Invalid == nil {
		config.Memory = w.allocated.bytes(size)
	}
	if win, err = w.open(c, w.allocated, config, info); err != nil {
		return 0, 0, errors.Join(err, w.freeMemory())
	}
	return w.allocated, win, nil
}

// WinAllocateShared is MPI_Win_allocate_shared. The ranks' blocks always lie back to back.
func WinAllocateShared(size, unit int, info *Info, c *Comm) (base Pointer, win Handle, err error) {
	w, config := &Win{flavor: flavorShared}, window.Config{Unit: unit, Invalid: checkExtent(size, unit)}
	if err := w.share(c, max(size, 0)); err != nil {
		return 0, 0, err
	}
	if apart, _ := info.get("alloc_shared_noncontig"); apart == "true" {
		for rank, block := range w.blocks {
			if len(block) == 0 {
				w.blocks[rank] = nil // As in MPICH, an empty block then has no address.
			}
		}
	}
	config.Memory, config.Shared = w.blocks[c.group.rank], w.blocks
	if win, err = w.open(c, addressOf(config.Memory), config, info); err != nil {
		return 0, 0, errors.Join(err, w.freeMemory())
	}
	return addressOf(config.Memory), win, nil
}

// share maps a segment that has a block for each rank.
func (w *Win) share(c *Comm, size int) error {
	if err := c.requireIntra(); err != nil {
		return err
	}
	if !c.local.OneHost() {
		return errorf(errRMAShared, "the ranks are on several hosts; use MPI_Comm_split_type first")
	}
	all, err := c.local.Announce(ctx, binary.AppendUvarint(nil, uint64(size)))
	if err != nil {
		return err
	}
	starts := make([]int, len(all)+1)
	for rank, encoded := range all {
		theirs, _ := binary.Uvarint(encoded)
		if theirs > maxAllocation {
			return errorf(errNoMem, "rank %d asks for %d bytes", rank, theirs)
		}
		starts[rank+1] = starts[rank] + int(theirs)
	}
	var plan shmem.Plan
	region := plan.Reserve(starts[len(all)] + 1) // With the extra byte, even an empty last block has an address.
	if w.segment, err = c.local.Share(ctx, &plan); err != nil {
		return &classError{errNoMem, err}
	}
	for rank := range all {
		w.blocks = append(w.blocks, w.segment.Bytes(region)[starts[rank]:starts[rank+1]])
	}
	return nil
}

func (w *Win) freeMemory() error {
	if w.segment != nil {
		return w.segment.Close()
	}
	return FreeMem(w.allocated)
}

// WinSharedQuery is MPI_Win_shared_query. As MPI 4.1 allows, it also takes a window of another flavor, in which
// memory that this rank has not mapped has the size 0.
func WinSharedQuery(w *Win, rank int) (size, unit int, base Pointer, err error) {
	if w.flavor == flavorDynamic {
		return 0, 0, 0, errorf(errRMAFlavor, "the window is dynamic")
	}
	if rank == procNull {
		rank = max(slices.IndexFunc(w.blocks, func(block []byte) bool { return len(block) > 0 }), 0)
	}
	if err := w.group.checkRank(rank); err != nil {
		return 0, 0, 0, err
	}
	mem := w.core.Mapped(rank)
	if w.blocks != nil {
		mem = w.blocks[rank]
	}
	return len(mem), w.core.Unit(rank), addressOf(mem), nil
}

func (w *Win) requireDynamic() error {
	if w.flavor != flavorDynamic {
		return errorf(errRMAFlavor, "the window is not from MPI_Win_create_dynamic")
	}
	return nil
}

// WinAttach is MPI_Win_attach.
func WinAttach(w *Win, base Pointer, size int) error {
	if err := cmp.Or(w.requireDynamic(), checkExtent(size, 1), checkArray("the base", base, size)); err != nil {
		return err
	}
	if err := w.core.Attach(int(base), base.bytes(size)); err != nil {
		return &classError{errRMAAttach, err}
	}
	return nil
}

// WinDetach is MPI_Win_detach.
func WinDetach(w *Win, base Pointer) error {
	if err := w.requireDynamic(); err != nil {
		return err
	}
	if err := w.core.Detach(int(base)); err != nil {
		return &classError{errBase, err}
	}
	return nil
}

// WinFree is MPI_Win_free.
func WinFree(win *Handle) error {
	w, err := windows.lookup(*win)
	if err != nil {
		return err
	}
	if err := cmp.Or(w.requireNoAccess(), w.requireNoExposure()); err != nil {
		return err
	}
	if err := w.deleteAttributes(); err != nil {
		return err
	}
	if err := errors.Join(w.gets.wait(), w.core.Close(ctx)); err != nil {
		return winError(err)
	}
	w.dropErrhandler()
	windows.remove(*win)
	*win = WinNull
	return errors.Join(w.freeMemory(), allocations.releaseFreed())
}

// WinGetGroup is MPI_Win_get_group.
func WinGetGroup(w *Win) (group Handle) { return w.group.publish() }

// WinSetName is MPI_Win_set_name.
func WinSetName(w *Win, name string) { w.setName(name) }

// WinGetName is MPI_Win_get_name.
func WinGetName(w *Win) (name string) { return w.getName() }

// winHints are the standard's, with their defaults. They are promises that the program makes, and none is relied on.
var winHints = []hint{
	{"no_locks", "false"}, {"accumulate_ordering", "rar,raw,war,waw"}, {"accumulate_ops", "same_op_no_op"},
	{"same_size", "false"}, {"same_disp_unit", "false"}, {"alloc_shared_noncontig", "false"},
}

// WinSetInfo is MPI_Win_set_info.
func WinSetInfo(w *Win, info *Info) {
	for _, h := range winHints {
		if value, ok := info.get(h.key); ok {
			w.hints.set(h.key, value)
		}
	}
}

// WinGetInfo is MPI_Win_get_info.
func WinGetInfo(w *Win) (info Handle) { return infos.add(w.hints.clone()) }
