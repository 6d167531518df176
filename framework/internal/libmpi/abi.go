package libmpi

// These are the numbers of MPICH's binary interface. A test compares each constant of this package whose comment is
// a name from the header with the header's value.

// The null handles, whose bits also tell the kinds of object apart, and the predefined ones.
const (
	CommNull       Handle = 0x04000000 // MPI_COMM_NULL
	WinNull        Handle = 0x20000000 // MPI_WIN_NULL
	FileNull       Handle = 0          // MPI_FILE_NULL
	groupNull      Handle = 0x08000000 // MPI_GROUP_NULL
	datatypeNull   Handle = 0x0c000000 // MPI_DATATYPE_NULL
	errhandlerNull Handle = 0x14000000 // MPI_ERRHANDLER_NULL
	infoNull       Handle = 0x1c000000 // MPI_INFO_NULL
	keyvalInvalid  Handle = 0x24000000 // MPI_KEYVAL_INVALID
	requestNull    Handle = 0x2c000000 // MPI_REQUEST_NULL
	messageNull    Handle = 0x2c000000 // MPI_MESSAGE_NULL

	commWorld      Handle = 0x44000000 // MPI_COMM_WORLD
	commSelf       Handle = 0x44000001 // MPI_COMM_SELF
	groupEmpty     Handle = 0x48000000 // MPI_GROUP_EMPTY
	errorsAreFatal Handle = 0x54000000 // MPI_ERRORS_ARE_FATAL
	errorsReturn   Handle = 0x54000001 // MPI_ERRORS_RETURN
	errorsThrow    Handle = 0x54000002 // MPIR_ERRORS_THROW_EXCEPTIONS
	errorsAbort    Handle = 0x54000003 // MPI_ERRORS_ABORT
	messageNoProc  Handle = 0x6c000000 // MPI_MESSAGE_NO_PROC
)

const (
	procNull  = -1     // MPI_PROC_NULL
	anySource = -2     // MPI_ANY_SOURCE
	anyTag    = -1     // MPI_ANY_TAG
	undefined = -32766 // MPI_UNDEFINED

	maxProcessorName = 128 // MPI_MAX_PROCESSOR_NAME
	maxErrorString   = 512 // MPI_MAX_ERROR_STRING
	maxObjectName    = 128 // MPI_MAX_OBJECT_NAME
)

const (
	inPlace      = ^Pointer(0) // MPI_IN_PLACE
	statusIgnore = Pointer(1)  // MPI_STATUS_IGNORE

	// firstAddress is above every null pointer and special address, and below all of the program's memory.
	firstAddress = Pointer(4096)
)
