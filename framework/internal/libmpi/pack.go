package libmpi

// The packed form is that of a message: the bytes of the typemap, end to end.

// Pack is MPI_Pack.
func Pack(from Buffer, packed Pointer, size int, position Out, _ *Comm) error {
	room, err := advance(packed, size, position, from.size())
	if len(room) > 0 {
		data := from.layout()
		data.Pack(room, 0)
	}
	return err
}

// Unpack is MPI_Unpack.
func Unpack(packed Pointer, size int, position Out, to Buffer, _ *Comm) error {
	next, err := advance(packed, size, position, to.size())
	if len(next) > 0 {
		data := to.layout()
		data.Unpack(next, 0)
	}
	return err
}

// advance returns the next n bytes of a packed buffer, and moves its position past them.
func advance(packed Pointer, size int, position Out, n int) ([]byte, error) {
	at := position.get()
	switch {
	case size < 0:
		return nil, checkCount("size of the packed buffer", size)
	case at < 0:
		return nil, errorf(errArg, "the position is %d, which is negative", at)
	case n == 0:
		return nil, nil
	case n > size-at:
		return nil, errorf(errTruncate, "the packed buffer has %d bytes, and %d are needed after position %d", size, n, at)
	case packed < firstAddress:
		return nil, errorf(errBuffer, "the packed buffer is a null pointer")
	}
	position.Set(at + n)
	return packed.add(at).bytes(n), nil
}

// PackSize is MPI_Pack_size.
func PackSize(count int, t *Datatype, _ *Comm) (size int, err error) {
	if size = times(count, t.size); size == tooFar {
		size = undefined
	}
	return size, checkCount("count", count)
}
