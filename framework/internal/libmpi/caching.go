package libmpi

// The calls on attributes are the same for communicators, windows and datatypes.

// CommCreateKeyval is MPI_Comm_create_keyval.
func CommCreateKeyval(copyFn, deleteFn Pointer, keyval Out, extra Pointer) {
	createKeyval(CommNull, copyFn, deleteFn, keyval, extra)
}

// CommFreeKeyval is MPI_Comm_free_keyval.
func CommFreeKeyval(keyval Out) error { return freeKeyval(CommNull, keyval) }

// CommSetAttr is MPI_Comm_set_attr.
func CommSetAttr(c *Comm, keyval int, value Pointer) error {
	return c.setAttribute(CommNull, keyval, value, asPointer)
}

// CommGetAttr is MPI_Comm_get_attr.
func CommGetAttr(c *Comm, keyval int, value Pointer, flag Out) error {
	return c.getAttribute(CommNull, keyval, value, flag, asPointer)
}

// CommDeleteAttr is MPI_Comm_delete_attr.
func CommDeleteAttr(c *Comm, keyval int) error { return c.deleteAttribute(CommNull, keyval) }

// WinCreateKeyval is MPI_Win_create_keyval.
func WinCreateKeyval(copyFn, deleteFn Pointer, keyval Out, extra Pointer) {
	createKeyval(WinNull, copyFn, deleteFn, keyval, extra)
}

// WinFreeKeyval is MPI_Win_free_keyval.
func WinFreeKeyval(keyval Out) error { return freeKeyval(WinNull, keyval) }

// WinSetAttr is MPI_Win_set_attr.
func WinSetAttr(w *Win, keyval int, value Pointer) error {
	return w.setAttribute(WinNull, keyval, value, asPointer)
}

// WinGetAttr is MPI_Win_get_attr.
func WinGetAttr(w *Win, keyval int, value Pointer, flag Out) error {
	return w.getAttribute(WinNull, keyval, value, flag, asPointer)
}

// WinDeleteAttr is MPI_Win_delete_attr.
func WinDeleteAttr(w *Win, keyval int) error { return w.deleteAttribute(WinNull, keyval) }

// TypeCreateKeyval is MPI_Type_create_keyval.
func TypeCreateKeyval(copyFn, deleteFn Pointer, keyval Out, extra Pointer) {
	createKeyval(datatypeNull, copyFn, deleteFn, keyval, extra)
}

// TypeFreeKeyval is MPI_Type_free_keyval.
func TypeFreeKeyval(keyval Out) error { return freeKeyval(datatypeNull, keyval) }

// TypeSetAttr is MPI_Type_set_attr.
func TypeSetAttr(t *Datatype, keyval int, value Pointer) error {
	return t.setAttribute(datatypeNull, keyval, value, asPointer)
}

// TypeGetAttr is MPI_Type_get_attr.
func TypeGetAttr(t *Datatype, keyval int, value Pointer, flag Out) error {
	return t.getAttribute(datatypeNull, keyval, value, flag, asPointer)
}

// TypeDeleteAttr is MPI_Type_delete_attr.
func TypeDeleteAttr(t *Datatype, keyval int) error { return t.deleteAttribute(datatypeNull, keyval) }
