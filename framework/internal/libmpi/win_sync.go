package libmpi

import (
	"cmp"
	"errors"
	"sync/atomic"

	"github.com/mca/mca/framework/internal/hw"
	"github.com/mca/mca/framework/internal/p2p"
	"github.com/mca/mca/framework/internal/window"
)

// Package window needs no epochs, so they are kept only to find the program's mistakes and to know what a call ends.

const (
	lockExclusive = 234 // MPI_LOCK_EXCLUSIVE
	lockShared    = 235 // MPI_LOCK_SHARED

	modeNoCheck   = 1024  // MPI_MODE_NOCHECK
	modeNoStore   = 2048  // MPI_MODE_NOSTORE
	modeNoPut     = 4096  // MPI_MODE_NOPUT
	modeNoPrecede = 8192  // MPI_MODE_NOPRECEDE
	modeNoSucceed = 16384 // MPI_MODE_NOSUCCEED
)

// An epoch is what allows this rank to access one target, apart from a fence.
type epoch int32

const (
	noEpoch epoch = iota
	startEpoch
	lockEpoch
	uncheckedEpoch // It is a lock under MPI_MODE_NOCHECK, which is not really taken.
)

// epochs may be read by any thread. The standard has the program order the calls that change the same one.
type epochs struct {
	access    []atomic.Int32 // It has an epoch for each target.
	fenced    atomic.Bool
	locks     atomic.Int32 // It counts the targets in a lockEpoch or an uncheckedEpoch.
	lockedAll atomic.Bool
	started   atomic.Pointer[[]int]        // These are the targets of MPI_Win_start.
	exposure  atomic.Pointer[[]p2p.Handle] // These receive the origins' word that they have completed.
}

// These are the tags of the messages on a window's own communicator.
const (
	postTag = iota
	completeTag
)

func checkAssertion(assertion, allowed int) error {
	if assertion&^allowed != 0 {
		return errorf(errAssert, "the assertion %d has modes that this call does not take", assertion)
	}
	return nil
}

func (e *epochs) requireNoAccess() error {
	if e.locks.Load() > 0 {
		return errorf(errRMASync, "this rank still holds a lock on the window")
	}
	return e.requireNotStarted()
}

func (e *epochs) requireNotStarted() error {
	if e.started.Load() != nil {
		return errorf(errRMASync, "MPI_Win_start has not been followed by MPI_Win_complete")
	}
	return nil
}

func (e *epochs) requireNoExposure() error {
	if e.exposure.Load() != nil {
		return errorf(errRMASync, "MPI_Win_post has not been followed by MPI_Win_wait")
	}
	return nil
}

// callsPerPoll makes the cost of polling vanish among the calls.
const callsPerPoll = 128

// pace is for the calls with which a program may wait for another rank, without ever waiting in the engine. Now and
// then it polls, which also yields the processor if the other rank needs that.
func (w *Win) pace() {
	calls := w.calls.Load() + 1
	hw.Publish(&w.calls, calls)
	if calls%callsPerPoll == 0 {
		process.Engine.Poll()
	}
}

// WinFence is MPI_Win_fence.
func WinFence(assertion int, w *Win) error {
	invalid := checkAssertion(assertion, modeNoCheck|modeNoStore|modeNoPut|modeNoPrecede|modeNoSucceed)
	if err := cmp.Or(invalid, w.requireNoAccess(), w.requireNoExposure()); err != nil {
		return err
	}
	w.fenced.Store(assertion&modeNoSucceed == 0)
	return winError(errors.Join(w.gets.wait(), w.core.Fence(ctx)))
}

// WinPost is MPI_Win_post.
func WinPost(g *Group, assertion int, w *Win) error {
	origins, err := w.group.ranksOf(g, "window")
	invalid := checkAssertion(assertion, modeNoCheck|modeNoStore|modeNoPut)
	if err := cmp.Or(err, invalid, w.requireNoExposure()); err != nil {
		return err
	}
	c, completions := w.core.Comm(), make([]p2p.Handle, len(origins))
	for i, rank := range origins {
		if completions[i], err = c.Irecv(ctx, nil, rank, completeTag); err != nil {
			return err
		}
		if err := c.Send(ctx, nil, byteType, rank, postTag, p2p.Standard); err != nil {
			return err
		}
	}
	w.exposure.Store(&completions)
	return nil
}

// WinStart is MPI_Win_start. It waits until all the targets have posted.
func WinStart(g *Group, assertion int, w *Win) error {
	targets, err := w.group.ranksOf(g, "window")
	if err := cmp.Or(err, checkAssertion(assertion, modeNoCheck), w.requireNoAccess()); err != nil {
		return err
	}
	for _, rank := range targets {
		if _, err := w.core.Comm().Recv(ctx, nil, byteType, rank, postTag); err != nil {
			return err
		}
		w.access[rank].Store(int32(startEpoch))
	}
	w.fenced.Store(false)
	w.started.Store(&targets)
	return nil
}

// WinComplete is MPI_Win_complete. It needs no flush, since its messages follow this rank's writes.
func WinComplete(w *Win) error {
	targets := w.started.Swap(nil)
	if targets == nil {
		return errorf(errRMASync, "there has been no MPI_Win_start")
	}
	err := w.completeLocally(window.All)
	hw.Fence()
	for _, rank := range *targets {
		w.access[rank].Store(int32(noEpoch))
		err = cmp.Or(err, w.core.Comm().Send(ctx, nil, byteType, rank, completeTag, p2p.Standard))
	}
	return err
}

var errNoPost = errorf(errRMASync, "there has been no MPI_Win_post")

// WinWait is MPI_Win_wait.
func WinWait(w *Win) (first error) {
	completions := w.exposure.Swap(nil)
	if completions == nil {
		return errNoPost
	}
	for _, h := range *completions {
		_, err := h.Wait()
		first = cmp.Or(first, err)
	}
	return first
}

// WinTest is MPI_Win_test.
func WinTest(w *Win) (flag bool, err error) {
	completions := w.exposure.Load()
	if completions == nil {
		return false, errNoPost
	}
	for _, h := range *completions {
		if !h.Test() {
			return false, nil
		}
	}
	return true, WinWait(w)
}

// WinLock is MPI_Win_lock. It waits until it has the lock.
func WinLock(kind, rank, assertion int, w *Win) error {
	mode := window.Shared
	if kind == lockExclusive {
		mode = window.Exclusive
	} else if kind != lockShared {
		return errorf(errLocktype, "%d is neither MPI_LOCK_SHARED nor MPI_LOCK_EXCLUSIVE", kind)
	}
	if rank == procNull {
		return nil
	}
	if err := cmp.Or(w.group.checkRank(rank), checkAssertion(assertion, modeNoCheck), w.requireNotStarted()); err != nil {
		return err
	}
	w.pace()
	return w.lock(rank, mode, assertion)
}

func (w *Win) lock(rank int, mode window.Mode, assertion int) error {
	begun := lockEpoch
	if assertion&modeNoCheck != 0 {
		begun = uncheckedEpoch
	}
	if !w.access[rank].CompareAndSwap(int32(noEpoch), int32(begun)) {
		return errorf(errRMASync, "this rank holds the lock on rank %d already", rank)
	}
	w.locks.Add(1)
	w.fenced.Store(false)
	if begun == uncheckedEpoch {
		return nil
	}
	return w.core.Lock(ctx, rank, mode)
}

// WinUnlock is MPI_Win_unlock.
func WinUnlock(rank int, w *Win) error {
	if rank == procNull {
		return nil
	}
	if err := w.requireLocked(rank); err != nil {
		return err
	}
	if w.lockedAll.Load() {
		return errorf(errRMASync, "the lock is from MPI_Win_lock_all, which MPI_Win_unlock_all ends")
	}
	return winError(errors.Join(w.gets.wait(), w.unlock(rank)))
}

func (w *Win) unlock(rank int) error {
	w.locks.Add(-1)
	if epoch(w.access[rank].Swap(int32(noEpoch))) == uncheckedEpoch {
		return w.core.Flush(ctx, rank)
	}
	return w.core.Unlock(rank)
}

// WinLockAll is MPI_Win_lock_all.
func WinLockAll(assertion int, w *Win) error {
	err := cmp.Or(checkAssertion(assertion, modeNoCheck), w.requireNoAccess())
	for rank := 0; rank < len(w.access) && err == nil; rank++ {
		err = w.lock(rank, window.Shared, assertion)
	}
	if err == nil {
		w.lockedAll.Store(true)
	}
	return err
}

// WinUnlockAll is MPI_Win_unlock_all.
func WinUnlockAll(w *Win) error {
	if !w.lockedAll.Swap(false) {
		return errorf(errRMASync, "there has been no MPI_Win_lock_all")
	}
	err := w.flush(window.All)
	for rank := range w.access {
		err = cmp.Or(err, w.unlock(rank))
	}
	return err
}

func (w *Win) requireLocked(rank int) error {
	if uint(rank) >= uint(len(w.access)) {
		return w.group.checkRank(rank)
	}
	if epoch(w.access[rank].Load()) < lockEpoch {
		return errorf(errRMASync, "this rank does not hold the lock on rank %d", rank)
	}
	return nil
}

func (w *Win) requireSomeLock() error {
	if w.locks.Load() == 0 {
		return errorf(errRMASync, "this rank holds no lock on the window")
	}
	return nil
}

func (w *Win) flush(rank int) error {
	err := w.core.Flush(ctx, rank)
	return winError(cmp.Or(w.gets.wait(), err))
}

// completeLocally waits for the gets. Only a flush can wait for those whose requests the program has.
func (w *Win) completeLocally(rank int) error {
	if w.gets.requested.Load() {
		return w.flush(rank)
	}
	return winError(w.gets.wait())
}

// WinFlush is MPI_Win_flush.
func WinFlush(rank int, w *Win) error {
	if rank == procNull {
		return nil
	}
	if err := w.requireLocked(rank); err != nil {
		return err
	}
	return w.flush(rank)
}

// WinFlushAll is MPI_Win_flush_all.
func WinFlushAll(w *Win) error {
	if err := w.requireSomeLock(); err != nil {
		return err
	}
	w.pace()
	return w.flush(window.All)
}

// WinFlushLocal is MPI_Win_flush_local.
func WinFlushLocal(rank int, w *Win) error {
	if rank == procNull {
		return nil
	}
	if err := w.requireLocked(rank); err != nil {
		return err
	}
	return w.completeLocally(rank)
}

// WinFlushLocalAll is MPI_Win_flush_local_all.
func WinFlushLocalAll(w *Win) error {
	if err := w.requireSomeLock(); err != nil {
		return err
	}
	return w.completeLocally(window.All)
}

// WinSync is MPI_Win_sync.
func WinSync(w *Win) {
	w.pace()
	hw.Fence()
}
