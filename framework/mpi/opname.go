package mpi

import (
	"maps"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
)

var builtInOps = []string{"Sum", "Prod", "Min", "Max", "And", "Or", "Xor", "MinLoc", "MaxLoc"}

// opNames maps the address of an operator's code to its name, since the symbol table is too slow to search in
// every reduction. The map is replaced and never changed, so readers need no lock.
var opNames atomic.Pointer[map[uintptr]string]

// name returns the operator's coll.Call.OpName. Functions cannot be compared, so it goes by the symbol.
func (op Op[T]) name() string { return opNameAt(reflect.ValueOf(op).Pointer()) }

func opNameAt(code uintptr) string {
	var known map[uintptr]string
	if p := opNames.Load(); p != nil {
		known = *p
	}
	name, ok := known[code]
	if ok {
		return name
	}
	symbol := strings.TrimSuffix(runtime.FuncForPC(code).Name(), "[...]")
	name, ok = strings.CutPrefix(symbol, reflect.TypeFor[Comm]().PkgPath()+".")
	if !ok || !slices.Contains(builtInOps, name) {
		name = ""
	}
	more := map[uintptr]string{code: name}
	maps.Copy(more, known)
	opNames.Store(&more) // An entry that is lost to another goroutine's store is looked up again.
	return name
}
