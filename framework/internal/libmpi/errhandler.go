package libmpi

import (
	"cmp"
	"errors"
	"fmt"
	"sync/atomic"
)

// An Errhandler decides what an error does.
type Errhandler struct {
	handle  Handle
	kind    Handle                          // It is the null handle of the objects that the program's handler is for.
	notify  func(object Handle, code int32) // It is nil if an error ends the job.
	destroy func()                          // Unless it is nil, it runs when the last reference ends.
	// references counts the program's handles and the objects that use it, since they all see one handle.
	references atomic.Int64
}

var (
	errhandlers = table[Errhandler]{noun: "error handler", null: errhandlerNull, class: errArg}

	fatalHandler  = &Errhandler{handle: errorsAreFatal}
	returnHandler = &Errhandler{handle: errorsReturn, notify: func(Handle, int32) {}}

	// noFile has the handler of MPI_FILE_NULL, which files inherit.
	noFile = object{errhandler: returnHandler}
)

func init() {
	errhandlers.define(errorsAreFatal, fatalHandler)
	errhandlers.define(errorsAbort, &Errhandler{handle: errorsAbort})
	errhandlers.define(errorsReturn, returnHandler)
	errhandlers.define(errorsThrow, &Errhandler{handle: errorsThrow, notify: returnHandler.notify})
}

// LookupErrhandler returns a handle's error handler.
func LookupErrhandler(h Handle) (*Errhandler, error) { return errhandlers.lookup(h) }

func (e *Errhandler) retain() *Errhandler {
	e.references.Add(1)
	return e
}

func (e *Errhandler) release() {
	if e != nil && e.references.Add(-1) == 0 && !e.handle.isPredefined() {
		errhandlers.remove(e.handle)
		if e.destroy != nil {
			e.destroy()
		}
	}
}

func (o *object) getErrhandler() *Errhandler {
	o.mu.Lock()
	defer o.mu.Unlock()
	return cmp.Or(o.errhandler, fatalHandler)
}

// setErrhandler gives the object a handler, which is another object's if this one is new.
func (o *object) setErrhandler(e *Errhandler) {
	o.mu.Lock()
	old := o.errhandler
	o.errhandler = e.retain()
	o.mu.Unlock()
	old.release()
}

// dropErrhandler is for an object that is being freed. The errors of its pending requests no longer reach the
// program's own handler, which may be gone, and are returned.
func (o *object) dropErrhandler() {
	if !o.getErrhandler().handle.isPredefined() {
		o.setErrhandler(returnHandler)
	}
}

// A subjectError is an error that belongs to an object which is not among the call's arguments.
type subjectError struct {
	subject *object
	error
}

func (e *subjectError) Unwrap() error { return e.error }

// errorOn directs an error, which may be nil, to an object's handler.
func errorOn(subject *object, err error) error {
	if err == nil || subject == nil {
		return err
	}
	return &subjectError{subject, err}
}

// subjectOf returns the object whose handler hears of the errors in a call on a handle, which may be bad.
func subjectOf(kind, h Handle) *object {
	switch c, w, f := comms.find(h), windows.find(h), files.find(h); {
	case kind == CommNull && c != nil:
		return &c.object
	case kind == WinNull && w != nil:
		return &w.object
	case kind == FileNull && f != nil:
		return &f.object
	case kind == FileNull:
		return &noFile
	case world.getErrhandler() == fatalHandler:
		return &self.object // MPI 4 moved such errors here, and programs are written to either standard.
	}
	return &world.object
}

// raise gives an error to its handler, and returns its code unless that ends the job.
func raise(call string, subject *object, err error) int32 {
	if e, ok := errors.AsType[*subjectError](err); ok {
		subject = e.subject
	}
	err = fmt.Errorf("%s: %w", call, err)
	code, handler := codeOf(err), subject.getErrhandler()
	if handler.notify == nil {
		if entry, _ := errorCodes.lookup(code); entry.class != success && entry.class <= lastCode {
			err = fmt.Errorf("%w (%s)", err, classes[entry.class].name)
		}
		fail(err)
	}
	handler.notify(subject.handle, code)
	return code
}

// publish gives the program the handle of a new handler.
func (e *Errhandler) publish() Handle {
	e.handle = errhandlers.add(e.retain())
	return e.handle
}

func createErrhandler(kind Handle, function Pointer) (Handle, error) {
	if function == 0 {
		return 0, NullArgument("the function")
	}
	e := &Errhandler{kind: kind}
	e.notify = func(h Handle, code int32) { shell.postHandler.call(uintptr(function), uintptr(h), uintptr(code)) }
	return e.publish(), nil
}

// CommCreateErrhandler is MPI_Comm_create_errhandler.
func CommCreateErrhandler(function Pointer) (Handle, error) {
	return createErrhandler(CommNull, function)
}

// WinCreateErrhandler is MPI_Win_create_errhandler.
func WinCreateErrhandler(function Pointer) (Handle, error) {
	return createErrhandler(WinNull, function)
}

// FileCreateErrhandler is MPI_File_create_errhandler.
func FileCreateErrhandler(function Pointer) (Handle, error) {
	return createErrhandler(FileNull, function)
}

func (o *object) chooseErrhandler(kind Handle, e *Errhandler) error {
	if !e.handle.isPredefined() && e.kind != kind {
		return errorf(errArg, "the error handler was made for another kind of object")
	}
	o.setErrhandler(e)
	return nil
}

// CommSetErrhandler is MPI_Comm_set_errhandler.
func CommSetErrhandler(c *Comm, e *Errhandler) error { return c.chooseErrhandler(CommNull, e) }

// WinSetErrhandler is MPI_Win_set_errhandler.
func WinSetErrhandler(w *Win, e *Errhandler) error { return w.chooseErrhandler(WinNull, e) }

// fileOrDefault returns a file's object, or that of MPI_FILE_NULL.
func fileOrDefault(h Handle) (*object, error) {
	if h == FileNull {
		return &noFile, nil
	}
	f, err := files.lookup(h)
	if err != nil {
		return nil, err
	}
	return &f.object, nil
}

// FileSetErrhandler is MPI_File_set_errhandler.
func FileSetErrhandler(file Handle, e *Errhandler) error {
	o, err := fileOrDefault(file)
	if err != nil {
		return err
	}
	return o.chooseErrhandler(FileNull, e)
}

// CommGetErrhandler is MPI_Comm_get_errhandler.
func CommGetErrhandler(c *Comm) Handle { return c.getErrhandler().retain().handle }

// WinGetErrhandler is MPI_Win_get_errhandler.
func WinGetErrhandler(w *Win) Handle { return w.getErrhandler().retain().handle }

// FileGetErrhandler is MPI_File_get_errhandler.
func FileGetErrhandler(file Handle) (Handle, error) {
	o, err := fileOrDefault(file)
	if err != nil {
		return 0, err
	}
	return o.getErrhandler().retain().handle, nil
}

// CommCallErrhandler is MPI_Comm_call_errhandler.
func CommCallErrhandler(c *Comm, code int) {
	raise("MPI_Comm_call_errhandler", &c.object, codeError(code))
}

// WinCallErrhandler is MPI_Win_call_errhandler.
func WinCallErrhandler(w *Win, code int) {
	raise("MPI_Win_call_errhandler", &w.object, codeError(code))
}

// FileCallErrhandler is MPI_File_call_errhandler.
func FileCallErrhandler(file Handle, code int) error {
	o, err := fileOrDefault(file)
	if err == nil {
		raise("MPI_File_call_errhandler", o, codeError(code))
	}
	return err
}

// ErrhandlerFree is MPI_Errhandler_free.
func ErrhandlerFree(errhandler *Handle) error {
	e, err := errhandlers.lookup(*errhandler)
	if err != nil {
		return err
	}
	e.release()
	*errhandler = errhandlerNull
	return nil
}
