package libmpi

// MPICH's libraries for Fortran and C++ call the C functions, and these private ones.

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
