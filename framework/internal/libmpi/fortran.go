package libmpi

// MPICH's libraries for Fortran and C++ call the C functions, and these of MPICH's own.

// MPIICommSetAttr is MPII_Comm_set_attr.
func MPIICommSetAttr(c *Comm, keyval int, value Pointer, as int) error {
	return c.setAttribute(CommNull, keyval, value, form(as))
}

// MPIICommGetAttr is MPII_Comm_get_attr.
func MPIICommGetAttr(c *Comm, keyval int, value Pointer, flag Out, as int) error {
	return c.getAttribute(CommNull, keyval, value, flag, form(as))
}

// MPIIWinSetAttr is MPII_Win_set_attr.
func MPIIWinSetAttr(w *Win, keyval int, value Pointer, as int) error {
	return w.setAttribute(WinNull, keyval, value, form(as))
}

// MPIIWinGetAttr is MPII_Win_get_attr.
func MPIIWinGetAttr(w *Win, keyval int, value Pointer, flag Out, as int) error {
	return w.getAttribute(WinNull, keyval, value, flag, form(as))
}

// MPIITypeSetAttr is MPII_Type_set_attr.
func MPIITypeSetAttr(t *Datatype, keyval int, value Pointer, as int) error {
	return t.setAttribute(datatypeNull, keyval, value, form(as))
}

// MPIITypeGetAttr is MPII_Type_get_attr.
func MPIITypeGetAttr(t *Datatype, keyval int, value Pointer, flag Out, as int) error {
	return t.getAttribute(datatypeNull, keyval, value, flag, form(as))
}

// MPIIKeyvalSetProxy is MPII_Keyval_set_proxy.
func MPIIKeyvalSetProxy(keyval int, copyProxy, deleteProxy Pointer) {
	if k := keyvals.find(Handle(keyval)); k != nil {
		k.copyProxy, k.deleteProxy = copyProxy, deleteProxy
	}
}

// MPIIGrequestSetLangF77 is MPII_Grequest_set_lang_f77.
func MPIIGrequestSetLangF77(r *Request) {
	if r.general != nil {
		r.general.fortran = true
	}
}

// createBoundErrhandler makes a handler that is given its arguments by value, and then the caller's own.
func createBoundErrhandler(kind Handle, function, destructor, extra Pointer) Handle {
	e := &Errhandler{kind: kind}
	e.notify = func(h Handle, code int32) {
		const byValue = 1
		shell.postHandler.call(uintptr(function), uintptr(h), uintptr(code), uintptr(extra), byValue)
	}
	if destructor != 0 {
		e.destroy = func() { destructor.call(uintptr(extra)) }
	}
	return e.publish()
}

// MPIXCommCreateErrhandlerX is MPIX_Comm_create_errhandler_x.
func MPIXCommCreateErrhandlerX(function, destructor, extra Pointer) (errhandler Handle) {
	return createBoundErrhandler(CommNull, function, destructor, extra)
}

// MPIXWinCreateErrhandlerX is MPIX_Win_create_errhandler_x.
func MPIXWinCreateErrhandlerX(function, destructor, extra Pointer) (errhandler Handle) {
	return createBoundErrhandler(WinNull, function, destructor, extra)
}

// MPIXFileCreateErrhandlerX is MPIX_File_create_errhandler_x.
func MPIXFileCreateErrhandlerX(function, destructor, extra Pointer) (errhandler Handle) {
	return createBoundErrhandler(FileNull, function, destructor, extra)
}
