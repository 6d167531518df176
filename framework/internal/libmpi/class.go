package libmpi

// A class is a kind of error.
type class int32

const (
	success                 class = 0  // MPI_SUCCESS
	errBuffer               class = 1  // MPI_ERR_BUFFER
	errCount                class = 2  // MPI_ERR_COUNT
	errType                 class = 3  // MPI_ERR_TYPE
	errTag                  class = 4  // MPI_ERR_TAG
	errComm                 class = 5  // MPI_ERR_COMM
	errRank                 class = 6  // MPI_ERR_RANK
	errRoot                 class = 7  // MPI_ERR_ROOT
	errGroup                class = 8  // MPI_ERR_GROUP
	errOp                   class = 9  // MPI_ERR_OP
	errTopology             class = 10 // MPI_ERR_TOPOLOGY
	errDims                 class = 11 // MPI_ERR_DIMS
	errArg                  class = 12 // MPI_ERR_ARG
	errUnknown              class = 13 // MPI_ERR_UNKNOWN
	errTruncate             class = 14 // MPI_ERR_TRUNCATE
	errOther                class = 15 // MPI_ERR_OTHER
	errIntern               class = 16 // MPI_ERR_INTERN
	errInStatus             class = 17 // MPI_ERR_IN_STATUS
	errPending              class = 18 // MPI_ERR_PENDING
	errRequest              class = 19 // MPI_ERR_REQUEST
	errAccess               class = 20 // MPI_ERR_ACCESS
	errAmode                class = 21 // MPI_ERR_AMODE
	errBadFile              class = 22 // MPI_ERR_BAD_FILE
	errConversion           class = 23 // MPI_ERR_CONVERSION
	errDupDatarep           class = 24 // MPI_ERR_DUP_DATAREP
	errFileExists           class = 25 // MPI_ERR_FILE_EXISTS
	errFileInUse            class = 26 // MPI_ERR_FILE_IN_USE
	errFile                 class = 27 // MPI_ERR_FILE
	errInfo                 class = 28 // MPI_ERR_INFO
	errInfoKey              class = 29 // MPI_ERR_INFO_KEY
	errInfoValue            class = 30 // MPI_ERR_INFO_VALUE
	errInfoNokey            class = 31 // MPI_ERR_INFO_NOKEY
	errIO                   class = 32 // MPI_ERR_IO
	errName                 class = 33 // MPI_ERR_NAME
	errNoMem                class = 34 // MPI_ERR_NO_MEM
	errNotSame              class = 35 // MPI_ERR_NOT_SAME
	errNoSpace              class = 36 // MPI_ERR_NO_SPACE
	errNoSuchFile           class = 37 // MPI_ERR_NO_SUCH_FILE
	errPort                 class = 38 // MPI_ERR_PORT
	errQuota                class = 39 // MPI_ERR_QUOTA
	errReadOnly             class = 40 // MPI_ERR_READ_ONLY
	errService              class = 41 // MPI_ERR_SERVICE
	errSpawn                class = 42 // MPI_ERR_SPAWN
	errUnsupportedDatarep   class = 43 // MPI_ERR_UNSUPPORTED_DATAREP
	errUnsupportedOperation class = 44 // MPI_ERR_UNSUPPORTED_OPERATION
	errWin                  class = 45 // MPI_ERR_WIN
	errBase                 class = 46 // MPI_ERR_BASE
	errLocktype             class = 47 // MPI_ERR_LOCKTYPE
	errKeyval               class = 48 // MPI_ERR_KEYVAL
	errRMAConflict          class = 49 // MPI_ERR_RMA_CONFLICT
	errRMASync              class = 50 // MPI_ERR_RMA_SYNC
	errSize                 class = 51 // MPI_ERR_SIZE
	errDisp                 class = 52 // MPI_ERR_DISP
	errAssert               class = 53 // MPI_ERR_ASSERT
	errRMARange             class = 55 // MPI_ERR_RMA_RANGE
	errRMAAttach            class = 56 // MPI_ERR_RMA_ATTACH
	errRMAShared            class = 57 // MPI_ERR_RMA_SHARED
	errRMAFlavor            class = 58 // MPI_ERR_RMA_FLAVOR
	errSession              class = 75 // MPI_ERR_SESSION
	errProcAborted          class = 76 // MPI_ERR_PROC_ABORTED
	errValueTooLarge        class = 77 // MPI_ERR_VALUE_TOO_LARGE
	errErrhandler           class = 80 // MPI_ERR_ERRHANDLER
	errABI                  class = 81 // MPI_ERR_ABI

	lastCode = 0x3fffffff // MPI_ERR_LASTCODE
)

var classes = map[class]struct{ name, text string }{
	success:                 {"MPI_SUCCESS", "no error"},
	errBuffer:               {"MPI_ERR_BUFFER", "invalid buffer"},
	errCount:                {"MPI_ERR_COUNT", "invalid count"},
	errType:                 {"MPI_ERR_TYPE", "invalid datatype"},
	errTag:                  {"MPI_ERR_TAG", "invalid tag"},
	errComm:                 {"MPI_ERR_COMM", "invalid communicator"},
	errRank:                 {"MPI_ERR_RANK", "invalid rank"},
	errRoot:                 {"MPI_ERR_ROOT", "invalid root"},
	errGroup:                {"MPI_ERR_GROUP", "invalid group"},
	errOp:                   {"MPI_ERR_OP", "invalid operator"},
	errTopology:             {"MPI_ERR_TOPOLOGY", "invalid topology"},
	errDims:                 {"MPI_ERR_DIMS", "invalid dimensions"},
	errArg:                  {"MPI_ERR_ARG", "invalid argument"},
	errUnknown:              {"MPI_ERR_UNKNOWN", "unknown error"},
	errTruncate:             {"MPI_ERR_TRUNCATE", "message truncated"},
	errOther:                {"MPI_ERR_OTHER", "other error"},
	errIntern:               {"MPI_ERR_INTERN", "internal error"},
	errInStatus:             {"MPI_ERR_IN_STATUS", "the error is in a status"},
	errPending:              {"MPI_ERR_PENDING", "the request is pending"},
	errRequest:              {"MPI_ERR_REQUEST", "invalid request"},
	errAccess:               {"MPI_ERR_ACCESS", "permission denied"},
	errAmode:                {"MPI_ERR_AMODE", "invalid access mode"},
	errBadFile:              {"MPI_ERR_BAD_FILE", "invalid file name"},
	errConversion:           {"MPI_ERR_CONVERSION", "data conversion failed"},
	errDupDatarep:           {"MPI_ERR_DUP_DATAREP", "the data representation is already defined"},
	errFileExists:           {"MPI_ERR_FILE_EXISTS", "the file exists"},
	errFileInUse:            {"MPI_ERR_FILE_IN_USE", "the file is in use"},
	errFile:                 {"MPI_ERR_FILE", "invalid file"},
	errInfo:                 {"MPI_ERR_INFO", "invalid info object"},
	errInfoKey:              {"MPI_ERR_INFO_KEY", "invalid info key"},
	errInfoValue:            {"MPI_ERR_INFO_VALUE", "invalid info value"},
	errInfoNokey:            {"MPI_ERR_INFO_NOKEY", "no such info key"},
	errIO:                   {"MPI_ERR_IO", "input or output failed"},
	errName:                 {"MPI_ERR_NAME", "no such service name"},
	errNoMem:                {"MPI_ERR_NO_MEM", "out of memory"},
	errNotSame:              {"MPI_ERR_NOT_SAME", "the ranks passed different arguments"},
	errNoSpace:              {"MPI_ERR_NO_SPACE", "no space left"},
	errNoSuchFile:           {"MPI_ERR_NO_SUCH_FILE", "no such file"},
	errPort:                 {"MPI_ERR_PORT", "invalid port"},
	errQuota:                {"MPI_ERR_QUOTA", "quota exceeded"},
	errReadOnly:             {"MPI_ERR_READ_ONLY", "the file is read-only"},
	errService:              {"MPI_ERR_SERVICE", "invalid service name"},
	errSpawn:                {"MPI_ERR_SPAWN", "processes could not be spawned"},
	errUnsupportedDatarep:   {"MPI_ERR_UNSUPPORTED_DATAREP", "unsupported data representation"},
	errUnsupportedOperation: {"MPI_ERR_UNSUPPORTED_OPERATION", "unsupported operation"},
	errWin:                  {"MPI_ERR_WIN", "invalid window"},
	errBase:                 {"MPI_ERR_BASE", "invalid base address"},
	errLocktype:             {"MPI_ERR_LOCKTYPE", "invalid lock type"},
	errKeyval:               {"MPI_ERR_KEYVAL", "invalid keyval"},
	errRMAConflict:          {"MPI_ERR_RMA_CONFLICT", "conflicting accesses to a window"},
	errRMASync:              {"MPI_ERR_RMA_SYNC", "wrong synchronization of a window"},
	errSize:                 {"MPI_ERR_SIZE", "invalid size"},
	errDisp:                 {"MPI_ERR_DISP", "invalid displacement"},
	errAssert:               {"MPI_ERR_ASSERT", "invalid assertion"},
	errRMARange:             {"MPI_ERR_RMA_RANGE", "the access is outside the window"},
	errRMAAttach:            {"MPI_ERR_RMA_ATTACH", "the memory cannot be attached"},
	errRMAShared:            {"MPI_ERR_RMA_SHARED", "the memory cannot be shared"},
	errRMAFlavor:            {"MPI_ERR_RMA_FLAVOR", "the window has the wrong flavor"},
	errSession:              {"MPI_ERR_SESSION", "invalid session"},
	errProcAborted:          {"MPI_ERR_PROC_ABORTED", "a process has aborted"},
	errValueTooLarge:        {"MPI_ERR_VALUE_TOO_LARGE", "the value is too large"},
	errErrhandler:           {"MPI_ERR_ERRHANDLER", "invalid error handler"},
	errABI:                  {"MPI_ERR_ABI", "the binary interface does not fit"},
}
