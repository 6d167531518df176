package libmpi

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/mca/mca/framework/internal/hw"
	"github.com/mca/mca/framework/internal/rte"
)

// A Shell is what the library's C half shares with this one. It mirrors a struct in shell.c.
type Shell struct {
	phase      atomic.Int64
	threads    atomic.Int64 // It counts the program's living threads that have made a call.
	rank, size int64        // With these the shell answers for MPI_COMM_WORLD.
	environ    Pointer      // It is the address of C's variable.
	// These are C functions.
	malloc, free, flush, threadSelf, isAdopted, ignoreUnhandled, postHandler, combine Pointer

	scalars [256]Handle // It has each scalar datatype's handle at its low byte, for MPI_Type_size.
}

// These are the phases of a process.
const (
	unstarted = iota
	running
	finalized
)

var (
	shell  = new(Shell)
	invoke func(function Pointer, args [8]uintptr) uintptr
)

// Attach is the shell's first call. It passes a way to call C.
func Attach(s *Shell, call func(function Pointer, args [8]uintptr) uintptr) {
	shell, invoke, hw.OnForeignThread = s, call, onProgramThread
}

// adopting keeps one new thread from undoing what another has added to GOMAXPROCS.
var adopting sync.Mutex

// AdoptThread is the first call on each of the program's threads, which keeps its goroutine from then on.
// The thread also keeps a P while it computes or polls, so the runtime's own goroutines need one more.
func AdoptThread() {
	debug.SetPanicOnFault(true)
	adopting.Lock()
	defer adopting.Unlock()
	if wanted := int(shell.threads.Load()) + 1; wanted > runtime.GOMAXPROCS(0) {
		runtime.GOMAXPROCS(wanted)
	}
}

// onProgramThread reports whether the caller may run the program's callbacks.
func onProgramThread() bool { return uint8(shell.isAdopted.call()) != 0 }

// call runs a C function. An argument may be uintptr(unsafe.Pointer(&v)), if it is written so in the call itself.
//
//go:uintptrescapes
func (p Pointer) call(args ...uintptr) uintptr {
	var words [8]uintptr
	copy(words[:], args)
	return invoke(p, words)
}

// Args are a call's arguments, one to a word. The upper half of an int's word is arbitrary.
type Args [16]Pointer

// A Function is an entry of the generated glue.
type Function struct {
	Name    string
	Run     func(*Args) error // It is nil if the function is not supported.
	Subject Subject
	Anytime bool // It may be called before MPI_Init and after MPI_Finalize.
}

// A Subject says which argument of a function is the object whose handler hears of errors.
type Subject struct {
	Kind     Handle // It is the null handle of the object's kind.
	Arg      int    // It is negative if there is none.
	Indirect bool   // The argument points to the handle.
}

func (s Subject) handle(args *Args) Handle {
	switch {
	case s.Arg < 0 || s.Indirect && args[s.Arg] < firstAddress:
		return s.Kind
	case s.Indirect:
		return *At[Handle](args[s.Arg])
	}
	return Handle(args[s.Arg])
}

// Call runs the function for the program, and returns its error code.
func (f *Function) Call(args *Args) (code int32) {
	returned := false
	defer func() {
		if !returned {
			f.crash(recover())
		}
	}()
	var err error
	if f.Run != nil && (shell.phase.Load() == running || f.Anytime) {
		err = f.Run(args)
	} else {
		err = f.refuse()
	}
	if err != nil {
		code = raise(f.Name, subjectOf(f.Subject.Kind, f.Subject.handle(args)), err)
	}
	returned = true
	return code
}

func (f *Function) refuse() error {
	switch {
	case f.Run == nil:
		return errorf(errUnsupportedOperation, "mca's libmpi does not support this function")
	case shell.phase.Load() == unstarted:
		return errors.New("MPI_Init has not been called")
	}
	return errors.New("MPI_Finalize has been called")
}

// crash ends the job after a panic. No handler is asked, since a lock may be held.
func (f *Function) crash(recovered any) {
	if fault, ok := recovered.(interface{ Addr() uintptr }); ok {
		fail(fmt.Errorf("%s: the process has no usable memory at %#x; is a pointer or a count wrong?", f.Name, fault.Addr()))
	}
	if err, ok := recovered.(runtime.Error); ok && strings.HasSuffix(err.Error(), "floating point error") {
		fail(fmt.Errorf("%s: its arithmetic set off a floating-point trap that the program has enabled", f.Name))
	}
	fail(fmt.Errorf("%s: %w", f.Name, rte.PanicError(recovered)))
}
