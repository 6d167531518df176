// Package libmpi is the crossing between C and Go in the library that gives mca MPICH's binary interface.
// It exports no Go name. A main package that imports it and some components builds into that library's Go half.
//
// The other half is shell/shell.c, which has the MPI symbols and loads this one when it is first needed.
package libmpi
