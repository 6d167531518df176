package mpi

import (
	"maps"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/mca/mca/framework/coll"
)

// A function cannot travel to another rank, but the code of a built-in operator can.
const (
	codeSum = iota + 1
	codeProd
	codeMin
	codeMax
	codeAnd
	codeOr
	codeXor
	codeMinLoc
	codeMaxLoc
)

var builtinNames = [...]string{
	codeSum: "Sum", codeProd: "Prod", codeMin: "Min", codeMax: "Max", codeAnd: "And", codeOr: "Or", codeXor: "Xor",
	codeMinLoc: "MinLoc", codeMaxLoc: "MaxLoc",
}

// builtins has the operators on one element type, by code.
type builtins [len(builtinNames)]coll.Op

func (b *builtins) lookup(code uint16) coll.Op {
	if int(code) >= len(b) {
		return nil
	}
	return b[code]
}

// knownCodes has the code for each operator's entry point, since the symbol table is too slow to search in every
// reduction. The map is replaced and never changed, so readers need no lock.
var knownCodes atomic.Pointer[map[uintptr]uint16]

// code returns the operator's code, or 0 if it is not known to be a built-in.
func (op Op[T]) code() uint16 { return codeAt(reflect.ValueOf(op).Pointer()) }

// name returns the operator's coll.Call.OpName.
func (op Op[T]) name() string { return builtinNames[op.code()] }

// codeAt goes by the name of the function at an entry point, since Go cannot compare functions.
func codeAt(entry uintptr) uint16 {
	var known map[uintptr]uint16
	if p := knownCodes.Load(); p != nil {
		known = *p
	}
	code, ok := known[entry]
	if ok {
		return code
	}
	symbol := strings.TrimSuffix(runtime.FuncForPC(entry).Name(), "[...]")
	if name, ours := strings.CutPrefix(symbol, reflect.TypeFor[Comm]().PkgPath()+"."); ours {
		code = uint16(max(slices.Index(builtinNames[:], name), 0))
	}
	more := map[uintptr]uint16{entry: code}
	maps.Copy(more, known)
	knownCodes.Store(&more) // An entry that is lost to another goroutine's store is looked up again.
	return code
}

// builtinsOf returns the operators for a window's elements: those of their underlying type, or for a Loc those of its
// value's. Some of them may not fit the elements, but the compiler lets no program pass those.
func builtinsOf(elem reflect.Type) builtins {
	if elem.Kind() == reflect.Struct && elem.NumField() > 0 {
		elem = elem.Field(0).Type
	}
	switch elem.Kind() {
	case reflect.Bool:
		return bitwiseBuiltins[bool](builtins{})
	case reflect.Int:
		return integerBuiltins[int]()
	case reflect.Int8:
		return integerBuiltins[int8]()
	case reflect.Int16:
		return integerBuiltins[int16]()
	case reflect.Int32:
		return integerBuiltins[int32]()
	case reflect.Int64:
		return integerBuiltins[int64]()
	case reflect.Uint:
		return integerBuiltins[uint]()
	case reflect.Uint8:
		return integerBuiltins[uint8]()
	case reflect.Uint16:
		return integerBuiltins[uint16]()
	case reflect.Uint32:
		return integerBuiltins[uint32]()
	case reflect.Uint64:
		return integerBuiltins[uint64]()
	case reflect.Uintptr:
		return integerBuiltins[uintptr]()
	case reflect.Float32:
		return numberBuiltins[float32]()
	case reflect.Float64:
		return numberBuiltins[float64]()
	case reflect.Complex64:
		return arithmeticBuiltins[complex64]()
	case reflect.Complex128:
		return arithmeticBuiltins[complex128]()
	default:
		return builtins{}
	}
}

func arithmeticBuiltins[T Number | ~complex64 | ~complex128]() builtins {
	return builtins{codeSum: reducer[T](Sum[T]), codeProd: reducer[T](Prod[T])}
}

func numberBuiltins[T Number]() builtins {
	b := arithmeticBuiltins[T]()
	b[codeMin], b[codeMax] = reducer[T](Min[T]), reducer[T](Max[T])
	b[codeMinLoc], b[codeMaxLoc] = reducer[Loc[T]](MinLoc[T]), reducer[Loc[T]](MaxLoc[T])
	return b
}

func integerBuiltins[T Integer]() builtins { return bitwiseBuiltins[T](numberBuiltins[T]()) }

func bitwiseBuiltins[T Integer | ~bool](b builtins) builtins {
	b[codeAnd], b[codeOr], b[codeXor] = reducer[T](And[T]), reducer[T](Or[T]), reducer[T](Xor[T])
	return b
}
