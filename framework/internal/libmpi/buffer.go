package libmpi

import (
	"math"
	"math/bits"
	"reflect"
	"unsafe"

	"github.com/mca/mca/framework/internal/layout"
)

// A Buffer is some elements of a datatype in the program's memory.
type Buffer struct {
	address  Pointer
	count    int
	datatype *Datatype
}

// byteType is the element type that package comm is told of. A datatype has no Go type for mpi_check to compare.
var byteType = reflect.TypeFor[byte]()

// NewBuffer checks a buffer, a count and a datatype.
func NewBuffer(address Pointer, count int, datatype Handle) (Buffer, error) {
	if t := datatypes.find(datatype); t.isUsual(address, count) {
		return Buffer{address, count, t}, nil
	}
	return checkBuffer(address, count, datatype)
}

// isUsual is a quick check that passes most valid buffers, and no invalid one. The datatype may be nil.
func (t *Datatype) isUsual(address Pointer, count int) bool {
	return t != nil && t.committed && uint(count|t.size) <= math.MaxInt32 && int(address) >= int(firstAddress)
}

func checkBuffer(address Pointer, count int, datatype Handle) (Buffer, error) {
	if count < 0 {
		return Buffer{}, errorf(errCount, "the count is %d, which is negative", count)
	}
	if count == 0 && datatype == datatypeNull {
		datatype = typeByte // MPICH allows this, and programs rely on it.
	}
	t, err := datatypes.lookup(datatype)
	if err != nil {
		return Buffer{}, err
	}
	high, size := bits.Mul64(uint64(count), uint64(t.size))
	low, _ := t.layout.Bounds()
	switch {
	case !t.committed:
		return Buffer{}, errorf(errType, "the datatype has not been committed")
	case high != 0 || size > math.MaxInt64:
		return Buffer{}, errorf(errCount, "%d elements of %d bytes are more than memory can hold", count, t.size)
	case size > 0 && address == inPlace:
		return Buffer{}, errorf(errBuffer, "MPI_IN_PLACE is not allowed for this buffer")
	case size > 0 && int(address.add(low)) < int(firstAddress):
		return Buffer{}, errorf(errBuffer, "the buffer is a null pointer")
	}
	return Buffer{address, count, t}, nil
}

// size returns the length of the packed form.
func (b Buffer) size() int { return b.count * b.datatype.size }

// contiguous returns the buffer's memory, if its elements lie back to back from its address.
// If not, its layout may still be dense.
func (b Buffer) contiguous() ([]byte, bool) {
	if !b.datatype.contiguous {
		return nil, false
	}
	return b.address.bytes(b.size()), true
}

// layout returns the buffer as the untyped layer takes it.
func (b Buffer) layout() layout.Buffer {
	if b.size() == 0 {
		return layout.Buffer{} // The address may be a small number, which Go takes for a damaged pointer.
	}
	all := b.datatype.layout.Repeat(b.count, b.datatype.extent)
	return all.At(unsafe.Pointer(At[byte](b.address)))
}
