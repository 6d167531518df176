package mpi

import (
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"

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

// codes remembers the code of each function's entry point.
var codes sync.Map

// codeOf returns the code of an Op, or 0 if it is not known to be a built-in. Go cannot compare functions, so this
// goes by the function's name.
func (b *builtins) codeOf(op any) uint16 {
	entry := reflect.ValueOf(op).Pointer()
	known, ok := codes.Load(entry)
	if !ok {
		ours, name := reflect.TypeFor[Comm]().PkgPath()+".", runtime.FuncForPC(entry).Name()
		name, isOurs := strings.CutPrefix(strings.TrimSuffix(name, "[...]"), ours)
		known = uint16(0)
		if isOurs {
			known = uint16(max(slices.Index(builtinNames[:], name), 0))
		}
		codes.Store(entry, known)
	}
	if code, _ := known.(uint16); b[code] != nil {
		return code
	}
	return 0
}

// builtinsOf returns the operators that fit a type, among others that no Op of that type can be.
// Those of its underlying type serve, and for a Loc those of its value's.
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
