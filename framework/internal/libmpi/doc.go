// Package libmpi is the MPI standard's C interface, with MPICH's numbers, on the untyped layer of package comm.
//
// An MPI function is an ordinary Go function of the same name: MPI_Comm_rank is CommRank. The file functions.txt
// gives each one's C signature, and cmd/tools/libmpi generates the glue between the two. The glue looks up handles,
// refuses null pointers, and stores results. A function in the table that has no Go raises an error.
//
//	Go parameter           C parameters
//	int, bool              an int, MPI_Aint, MPI_Offset or MPI_Count, so one function serves the _c form too
//	*Comm, *Group, ...     a handle, which is valid
//	Handle                 a handle, which is not checked
//	Buffer                 a buffer, a count and a datatype, which are valid
//	Pointer                any pointer, which is not checked
//	string                 a string
//	*Handle, Out           a pointer to one handle or one integer
//	Array[Handle], Ints    an array of handles or of integers
//	*Status, Array[Status] statuses, which may be ignored
//
// The results stand for the C parameters that are left, and are stored unless there is an error. They may be an int,
// a bool, a Handle, a Pointer, or a string with its length. An error goes to the handler of the call's
// communicator, window or file.
//
// A call runs on the program's thread. Only there may the program's callbacks run.
package libmpi
