package libmpi

import (
	"cmp"
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/mca/mca/framework/coll"
	"github.com/mca/mca/framework/internal/p2p"
	"github.com/mca/mca/framework/internal/window"
)

// Every call here is complete at the origin when it returns, except for a get from one run of bytes into another.

// A remote is the target's side of a call.
type remote struct {
	rank, offset int
	Buffer       // It has no address. Its count is 0 if there is nothing to do.
}

// locate checks the target's side of a call.
func (w *Win) locate(rank, disp, count int, t *Datatype) (remote, error) {
	switch {
	case count < 0:
		return remote{}, errorf(errCount, "the target's count is %d, which is negative", count)
	case !t.committed:
		return remote{}, errorf(errType, "the target's datatype has not been committed")
	case rank == procNull:
		return remote{Buffer: Buffer{datatype: t}}, nil
	case uint(rank) >= uint(len(w.access)):
		return remote{}, w.group.checkRank(rank)
	case epoch(w.access[rank].Load()) == noEpoch && !w.fenced.Load():
		return remote{}, errorf(errRMASync, "no fence, start or lock has begun an access epoch for rank %d", rank)
	case disp < 0 && w.flavor != flavorDynamic:
		return remote{}, errorf(errDisp, "the displacement is %d, which is negative", disp)
	}
	far, offset := bits.Mul64(uint64(disp), uint64(w.core.Unit(rank)))
	long, size := bits.Mul64(uint64(count), uint64(t.size))
	if far|long != 0 || disp >= 0 && int(offset) < 0 || int(size) < 0 {
		return remote{}, errorf(errRMARange, "%d elements at displacement %d are outside any window", count, disp)
	}
	return remote{rank, int(offset), Buffer{count: count, datatype: t}}, nil
}

// fits returns an error unless a buffer can take so many bytes.
func fits(size int, name string, room int) error {
	if size > room {
		return errorf(errTruncate, "%d bytes do not fit the %d of the %s", size, room, name)
	}
	return nil
}

// scattered acts on a target whose datatype is not contiguous.
func (w *Win) scattered(r remote, src, old []byte, op window.Operator) error {
	places := r.datatype.layout.Repeat(r.count, r.datatype.extent)
	if !places.Valid() {
		return errorf(errRMARange, "%d elements of the target's datatype are outside any window", r.count)
	}
	return w.core.UpdateScattered(ctx, src, old, r.rank, r.offset, &places, op)
}

// Put is MPI_Put.
func Put(origin Buffer, rank, disp, count int, t *Datatype, w *Win) error {
	r, err := w.locate(rank, disp, count, t)
	if err != nil || rank == procNull || origin.size() == 0 {
		return err
	}
	if err := fits(origin.size(), "target", r.size()); err != nil {
		return err
	}
	var data packed
	data.from(origin)
	if !t.contiguous {
		return winError(w.scattered(r, data.bytes, nil, window.Replace(1)))
	}
	return winError(w.core.Put(ctx, data.bytes, rank, r.offset))
}

// Rput is MPI_Rput.
func Rput(origin Buffer, rank, disp, count int, t *Datatype, w *Win) (request Handle, err error) {
	return w.completed(Put(origin, rank, disp, count, t, w))
}

// completed returns the request of a call that has nothing left to do.
func (w *Win) completed(err error) (Handle, error) {
	if err != nil {
		return 0, err
	}
	return newRequest(&w.object, p2p.Handle{}, nil), nil
}

// Get is MPI_Get.
func Get(origin Buffer, rank, disp, count int, t *Datatype, w *Win) error {
	h, err := w.get(origin, rank, disp, count, t)
	if err != nil || !h.Valid() {
		return err
	}
	return winError(w.gets.add(h))
}

// Rget is MPI_Rget.
func Rget(origin Buffer, rank, disp, count int, t *Datatype, w *Win) (request Handle, err error) {
	h, err := w.get(origin, rank, disp, count, t)
	if err != nil || !h.Valid() {
		return w.completed(err)
	}
	w.gets.requested.Store(true)
	return newRequest(&w.object, h, func(_ *Status, err error) error { return winError(err) }), nil
}

func (w *Win) get(origin Buffer, rank, disp, count int, t *Datatype) (h p2p.Handle, err error) {
	r, err := w.locate(rank, disp, count, t)
	if err != nil || r.size() == 0 {
		return h, err
	}
	if err := fits(r.size(), "origin", origin.size()); err != nil {
		return h, err
	}
	w.pace()
	dst, inPlace := origin.room(r.size())
	switch {
	case !t.contiguous:
		err = w.scattered(r, nil, dst, window.Operator{Elem: 1})
	case inPlace:
		h, err = w.core.Iget(ctx, dst, rank, r.offset)
	default:
		err = w.core.Get(ctx, dst, rank, r.offset)
	}
	if err == nil && !inPlace {
		origin.fill(dst)
	}
	return h, winError(err)
}

// room returns memory for the first bytes of the buffer's packed form, and reports whether that is the buffer's own.
func (b Buffer) room(size int) ([]byte, bool) {
	if mem, ok := b.contiguous(); ok {
		return mem[:size], true
	}
	return make([]byte, size), false
}

// fill unpacks data into the start of the buffer.
func (b Buffer) fill(data []byte) {
	places := b.layout()
	places.Unpack(data, 0)
}

// pendingGets are the gets that the next synchronization must wait for.
type pendingGets struct {
	mu        sync.Mutex // It is held during a wait, so that no thread's flush ends before its gets have.
	handles   []p2p.Handle
	some      atomic.Bool
	requested atomic.Bool // The program has had a request for one, which only it may wait for.
}

// maxPendingGets is enough to hide the latency.
const maxPendingGets = 128

func (g *pendingGets) add(h p2p.Handle) error {
	g.mu.Lock()
	g.handles = append(g.handles, h)
	g.some.Store(true)
	full := len(g.handles) >= maxPendingGets
	g.mu.Unlock()
	if full {
		return g.wait()
	}
	return nil
}

func (g *pendingGets) wait() (first error) {
	if !g.some.Load() {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, h := range g.handles {
		_, err := h.Wait()
		first = cmp.Or(first, err)
	}
	g.handles = g.handles[:0]
	g.some.Store(false)
	return first
}

// An operator's code is the index of its predefined datatype, followed by the low byte of its own handle.

func operatorOfCode(code uint16) coll.Op {
	if a := arithmetics[code>>8]; a != nil && int(uint8(code)) < len(a.ops) {
		return a.ops[uint8(code)]
	}
	return nil
}

// inWindow returns the operator for the elements of a target's datatype. MPI_NO_OP has a nil Op.
func (op *Op) inWindow(t *Datatype) (window.Operator, error) {
	elem := 1
	if t.basic != nil {
		elem = t.basic.size
	}
	switch {
	case op.function != 0:
		return window.Operator{}, errorf(errOp, "a one-sided call takes only the predefined operators")
	case op.handle == opReplace:
		return window.Replace(elem), nil
	case op.handle == opNoOp:
		return window.Operator{Elem: elem}, nil
	case t.basic == nil:
		return window.Operator{}, errorf(errType, "the target's datatype is made of several predefined ones")
	}
	apply, err := op.on(t.basic)
	code := uint16(predefinedIndex(t.basic.handle))<<8 | uint16(uint8(op.handle))
	return window.Operator{Op: apply, Elem: elem, Code: code}, err
}

// update combines origin into the target, and fills old unless that is nil.
func (w *Win) update(origin Buffer, old []byte, r remote, op *Op) error {
	operator, err := op.inWindow(r.datatype)
	if err != nil {
		return err
	}
	var src packed
	if operator.Op != nil {
		src.from(origin)
	}
	switch size := len(src.bytes); {
	case size > r.size():
		return fits(size, "target", r.size())
	case size%operator.Elem != 0:
		return errorf(errType, "the origin's %d bytes are no whole number of the target's elements", size)
	case operator.Op != nil && size < len(old): // The elements that the origin has none for are only read.
		if err := w.update(origin, old, r, ops.find(opNoOp)); err != nil {
			return err
		}
		old = old[:size]
	}
	switch {
	case !r.datatype.contiguous:
		err = w.scattered(r, src.bytes, old, operator)
	case operator.Op == nil:
		err = w.core.Fetch(ctx, old, r.rank, r.offset, operator.Elem)
	default:
		err = w.core.Accumulate(ctx, src.bytes, old, r.rank, r.offset, operator)
	}
	return winError(err)
}

// Accumulate is MPI_Accumulate.
func Accumulate(origin Buffer, rank, disp, count int, t *Datatype, op *Op, w *Win) error {
	r, err := w.locate(rank, disp, count, t)
	switch {
	case err != nil || rank == procNull || origin.size() == 0:
		return err
	case op.handle == opNoOp:
		return errorf(errOp, "MPI_NO_OP is only for the calls that fetch")
	}
	return w.update(origin, nil, r, op)
}

// Raccumulate is MPI_Raccumulate.
func Raccumulate(origin Buffer, rank, disp, count int, t *Datatype, op *Op, w *Win) (request Handle, err error) {
	return w.completed(Accumulate(origin, rank, disp, count, t, op, w))
}

// GetAccumulate is MPI_Get_accumulate.
func GetAccumulate(
	address Pointer, originCount int, originType Handle, result Buffer, rank, disp, count int, t *Datatype, op *Op, w *Win,
) error {
	r, err := w.locate(rank, disp, count, t)
	var origin Buffer
	if err == nil && op.handle != opNoOp {
		origin, err = NewBuffer(address, originCount, originType)
	}
	if err != nil || r.size() == 0 {
		return err
	}
	if err := fits(r.size(), "result", result.size()); err != nil {
		return err
	}
	w.pace()
	old, inPlace := result.room(r.size())
	if err = w.update(origin, old, r, op); err == nil && !inPlace {
		result.fill(old)
	}
	return err
}

// RgetAccumulate is MPI_Rget_accumulate.
func RgetAccumulate(
	address Pointer, originCount int, originType Handle, result Buffer, rank, disp, count int, t *Datatype, op *Op, w *Win,
) (request Handle, err error) {
	return w.completed(GetAccumulate(address, originCount, originType, result, rank, disp, count, t, op, w))
}

// FetchAndOp is MPI_Fetch_and_op.
func FetchAndOp(origin, result Pointer, t *Datatype, rank, disp int, op *Op, w *Win) error {
	if !t.isPermanent() {
		return errorf(errType, "the datatype must be a predefined one")
	}
	if rank == procNull {
		return nil
	}
	into, err := NewBuffer(result, 1, t.handle)
	if err != nil {
		return err
	}
	return GetAccumulate(origin, 1, t.handle, into, rank, disp, 1, t, op, w)
}

// CompareAndSwap is MPI_Compare_and_swap.
func CompareAndSwap(origin, compare, result Pointer, t *Datatype, rank, disp int, w *Win) error {
	if !t.isPermanent() || t.basic.kind != kindDiscrete {
		return errorf(errType, "the datatype must be a predefined integer, logical or byte")
	}
	r, err := w.locate(rank, disp, 1, t)
	if err != nil || rank == procNull {
		return err
	}
	if t.size > 8 {
		return errorf(errType, "the datatype has more than 8 bytes")
	}
	if min(origin, compare, result) < firstAddress {
		return errorf(errBuffer, "a buffer is a null pointer")
	}
	w.pace()
	was, err := w.core.CompareAndSwap(ctx, rank, r.offset, t.size,
		window.LoadInteger(compare.bytes(t.size)), window.LoadInteger(origin.bytes(t.size)))
	if err == nil {
		window.StoreInteger(result.bytes(t.size), was)
	}
	return winError(err)
}
