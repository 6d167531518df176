//go:build linux

package libmpi

/*
#include <stdint.h>

// No callback has more than eight arguments, each fits a register, and an error handler is variadic.
typedef struct { uintptr_t a[8]; } words;

static inline uintptr_t invoke(uintptr_t function, words w) {
	return ((uintptr_t (*)(uintptr_t, ...))function)(w.a[0], w.a[1], w.a[2], w.a[3], w.a[4], w.a[5], w.a[6], w.a[7]);
}
*/
import "C"

import (
	"unsafe"

	"github.com/mca/mca/framework/internal/libmpi"
)

// functions is indexed by the shell's numbers. The glue that make libmpi generates fills it in.
var functions []libmpi.Function

func invoke(function libmpi.Pointer, args [8]uintptr) uintptr {
	return uintptr(C.invoke(C.uintptr_t(function), *(*C.words)(unsafe.Pointer(&args))))
}

//export mca_attach
func mca_attach(shell unsafe.Pointer) { libmpi.Attach((*libmpi.Shell)(shell), invoke) }

//export mca_adopt_thread
func mca_adopt_thread() { libmpi.AdoptThread() }

//export mca_call
func mca_call(function C.int, args unsafe.Pointer) C.int {
	return C.int(functions[function].Call((*libmpi.Args)(args)))
}
