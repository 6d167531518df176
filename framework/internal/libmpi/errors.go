package libmpi

import (
	"errors"
	"fmt"
	"sync"

	"github.com/mca/mca/framework/internal/comm"
	"github.com/mca/mca/framework/internal/p2p"
)

// A classError is an error whose class is known. Any other is of the class MPI_ERR_OTHER.
type classError struct {
	class class
	error
}

func (e *classError) Unwrap() error { return e.error }

func errorf(c class, format string, args ...any) error {
	return &classError{c, fmt.Errorf(format, args...)}
}

func classOf(err error) class {
	if e, ok := errors.AsType[*classError](err); ok {
		return e.class
	}
	if e, ok := errors.AsType[*comm.LengthError](err); ok && e.Sent > e.Expected || errors.Is(err, p2p.ErrTruncated) {
		return errTruncate
	}
	return errOther
}

// A codeError is an error code that comes from the program, and goes back to it unchanged.
type codeError int32

func (e codeError) Error() string { return errorCodes.text(int32(e)) }

// callbackError returns the error for what one of the program's callbacks has returned.
func callbackError(result uintptr) error {
	if int32(result) == 0 {
		return nil
	}
	return codeError(result)
}

// A code of the library's has its class in the low bits, and above them a serial number that leads to its message.
// The program's own codes and classes follow lastCode.
const classBits = 7

type codeTable struct {
	mu     sync.Mutex
	serial int32
	recent [256]codeEntry // The messages of older codes are forgotten.
	added  []codeEntry
}

type codeEntry struct {
	code  int32
	class class
	text  string
}

var errorCodes codeTable

func init() { environment.predefine(keyLastUsedCode, lastCode) }

// codeOf returns the error code that stands for err.
func codeOf(err error) int32 {
	if err == nil {
		return 0
	}
	c := classOf(err)
	if c == errInStatus {
		return int32(c) // Programs compare with this one directly.
	}
	if code, ok := errors.AsType[codeError](err); ok {
		return int32(code)
	}
	t := &errorCodes
	t.mu.Lock()
	defer t.mu.Unlock()
	t.serial = t.serial%(lastCode>>classBits) + 1
	code := t.serial<<classBits | int32(c)
	t.recent[uint8(t.serial)] = codeEntry{code, c, err.Error()}
	return code
}

// own returns the entry of one of the program's codes, or nil. The caller holds the lock.
func (t *codeTable) own(code int) *codeEntry {
	if i := code - lastCode - 1; i >= 0 && i < len(t.added) {
		return &t.added[i]
	}
	return nil
}

func (t *codeTable) lookup(code int32) (codeEntry, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if entry := t.own(int(code)); entry != nil {
		return *entry, nil
	}
	c := class(code & (1<<classBits - 1))
	known, ok := classes[c]
	if !ok || code < 0 || code > lastCode {
		return codeEntry{}, errorf(errArg, "%d is no error code", code)
	}
	if entry := t.recent[uint8(code>>classBits)]; entry.code == code && code != 0 {
		known.text += ": " + entry.text
	}
	return codeEntry{code, c, known.text}, nil
}

func (t *codeTable) text(code int32) string {
	if entry, _ := t.lookup(code); entry.text != "" {
		return entry.text
	}
	return fmt.Sprint("error code ", code)
}

// ErrorClass is MPI_Error_class.
func ErrorClass(code int) (errorclass int, err error) {
	entry, err := errorCodes.lookup(int32(code))
	return int(entry.class), err
}

// ErrorString is MPI_Error_string.
func ErrorString(code int) (text string, err error) {
	entry, err := errorCodes.lookup(int32(code))
	return truncate(entry.text, maxErrorString), err
}

// add returns a new code of the class, or a new class if that is success.
func (t *codeTable) add(c class) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	code := int32(lastCode + 1 + len(t.added))
	if c == success {
		c = class(code)
		environment.predefine(keyLastUsedCode, int(code))
	}
	t.added = append(t.added, codeEntry{code: code, class: c})
	return int(code)
}

// AddErrorClass is MPI_Add_error_class.
func AddErrorClass() (errorclass int) { return errorCodes.add(success) }

// AddErrorCode is MPI_Add_error_code.
func AddErrorCode(errorclass int) (errorcode int, err error) {
	entry, err := errorCodes.lookup(int32(errorclass))
	if err != nil || int(entry.class) != errorclass || entry.class == success {
		return 0, errorf(errArg, "%d is no error class", errorclass)
	}
	return errorCodes.add(entry.class), nil
}

// AddErrorString is MPI_Add_error_string.
func AddErrorString(code int, text string) error {
	if len(text) >= maxErrorString {
		return errorf(errArg, "the string has %d bytes, and the limit is %d", len(text), maxErrorString-1)
	}
	errorCodes.mu.Lock()
	defer errorCodes.mu.Unlock()
	entry := errorCodes.own(code)
	if entry == nil {
		return errorf(errArg, "%d is no error code that the program has added", code)
	}
	entry.text = text
	return nil
}
