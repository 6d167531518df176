package libmpi

import "cmp"

// A Status is an MPI_Status. It is nil if the program ignores it, which its methods allow for.
type Status struct {
	sizeLow     uint32 // The size is in bytes.
	sizeHigh    uint32 // It is shifted up by one bit, which says that the request was cancelled.
	source, tag int32
	code        int32 // Only the calls that complete many requests set it.
}

const cancelledBit = 1

// emptyStatus describes no message.
var emptyStatus = Status{source: anySource, tag: anyTag}

// StatusAt returns the program's status at an address, or nil.
func StatusAt(p Pointer) *Status {
	if p == statusIgnore {
		return nil
	}
	return At[Status](p)
}

// set describes a message that was not cancelled.
func (s *Status) set(source, tag int32, size int) {
	if s != nil {
		s.sizeLow, s.sizeHigh, s.source, s.tag = uint32(size), uint32(size>>32)<<1, source, tag
	}
}

// assign copies all but the error code.
func (s *Status) assign(from *Status) {
	if s != nil {
		s.sizeLow, s.sizeHigh, s.source, s.tag = from.sizeLow, from.sizeHigh, from.source, from.tag
	}
}

// clear makes the status that of no request.
func (s *Status) clear() {
	if s != nil {
		*s = emptyStatus
	}
}

// size returns the number of bytes. The status must not be nil.
func (s *Status) size() int { return int(s.sizeHigh>>1)<<32 | int(s.sizeLow) }

func (s *Status) setSize(size int) {
	if s != nil {
		s.sizeLow, s.sizeHigh = uint32(size), uint32(size>>32)<<1|s.sizeHigh&cancelledBit
	}
}

// require returns an error if the program has passed MPI_STATUS_IGNORE where it may not.
func (s *Status) require() error {
	if s == nil {
		return errorf(errArg, "the status is MPI_STATUS_IGNORE")
	}
	return nil
}

// TestCancelled is MPI_Test_cancelled.
func TestCancelled(status *Status) (flag bool, err error) {
	return status != nil && status.sizeHigh&cancelledBit != 0, status.require()
}

// StatusSetCancelled is MPI_Status_set_cancelled.
func StatusSetCancelled(status *Status, flag bool) error {
	if status != nil {
		status.sizeHigh &^= cancelledBit
		if flag {
			status.sizeHigh |= cancelledBit
		}
	}
	return status.require()
}

// StatusC2f is MPI_Status_c2f. A status is the same in all languages.
func StatusC2f(from, to *Status) error {
	if err := cmp.Or(from.require(), to.require()); err != nil {
		return err
	}
	*to = *from
	return nil
}
