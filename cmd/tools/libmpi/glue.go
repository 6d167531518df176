package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"go/ast"
	"go/format"
	"go/types"
	"regexp"
	"slices"
	"strings"
)

// anytime matches the functions that may be called before MPI_Init and after MPI_Finalize.
var anytime = regexp.MustCompile(`^MPIX?_(Init|Abort|Info_|Error_|Add_error|Remove_error|Errhandler_free|Status_|Abi_)`)

// goGlue returns the Go that turns each call's words into the arguments of its function.
func goGlue(symbols []*symbol) ([]byte, error) {
	var table, adapters bytes.Buffer
	var errs []error
	for number, s := range symbols {
		if !s.crosses() {
			continue
		}
		fmt.Fprintf(&table, "%d: {Name: %q, Subject: %s, Anytime: %t",
			number, s.name, subject(s), anytime.MatchString(s.name))
		if s.decl != nil {
			a := adapter{symbol: s}
			fmt.Fprintf(&adapters, "func call%s(a *m.Args) (err error) {\n%s}\n\n", s.name, a.body())
			fmt.Fprintf(&table, ", Run: call%s", s.name)
			errs = append(errs, a.err)
		}
		table.WriteString("},\n")
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return format.Source(fmt.Appendf(nil, `%spackage libmpi

import m "github.com/mca/mca/framework/internal/libmpi"

func init() { functions = []m.Function{
%s}}

%s`, banner, &table, &adapters))
}

// subject returns the Go that says whose error handler hears of a call's errors.
func subject(s *symbol) string {
	kinds := []string{"Comm", "Win"}
	if strings.HasPrefix(s.name, "MPI_File_") {
		kinds = []string{"File"}
	}
	for _, kind := range kinds {
		if i := slices.Index(s.params, kind); i >= 0 {
			return fmt.Sprintf("m.Subject{Kind: m.%sNull, Arg: %d}", kind, i)
		}
		if slices.Equal(s.params, []string{kind + "*"}) && s.name != "MPI_Comm_get_parent" {
			return fmt.Sprintf("m.Subject{Kind: m.%sNull, Indirect: true}", kind)
		}
	}
	return fmt.Sprintf("m.Subject{Kind: m.%sNull, Arg: -1}", kinds[0])
}

var (
	handles  = []string{"Comm", "Datatype", "Errhandler", "File", "Group", "Info", "Message", "Op", "Request", "Win"}
	integers = []string{"int", "Fint", "Aint", "Count", "Offset"}
)

func pointersTo(names []string) (pointers []string) {
	for _, name := range names {
		pointers = append(pointers, name+"*")
	}
	return pointers
}

// An adapter writes the body of one symbol's glue. The Go function's parameters and then its results each
// take one or more of the C parameters, in order.
type adapter struct {
	*symbol
	next    int      // It is the first C parameter that is not yet taken.
	lookups []string // These statements come first, so that a bad handle is the error that is reported.
	checks  []string
	stores  []string
	err     error
}

type field struct{ name, typ string }

func fields(list *ast.FieldList) (all []field) {
	if list == nil {
		return nil
	}
	for _, f := range list.List {
		if len(f.Names) == 0 {
			all = append(all, field{"", types.ExprString(f.Type)})
		}
		for _, name := range f.Names {
			all = append(all, field{name.Name, types.ExprString(f.Type)})
		}
	}
	return all
}

func (a *adapter) body() string {
	var args, results []string
	for _, f := range fields(a.decl.Type.Params) {
		args = append(args, a.param(f))
	}
	assign := " = "
	for _, f := range fields(a.decl.Type.Results) {
		if f.typ == "error" {
			results = append(results, "err")
		} else {
			results, assign = append(results, a.output(f)), " := "
		}
	}
	if a.next != len(a.params) {
		a.fail("it takes %d of the %d C parameters", a.next, len(a.params))
	}
	call := fmt.Sprintf("m.%s(%s)", a.decl.Name, strings.Join(args, ", "))
	if len(results) > 0 {
		call = strings.Join(results, ", ") + assign + call
	}
	if len(a.stores) > 0 {
		call += "\nif err == nil {\n" + strings.Join(a.stores, "\n") + "\n}"
	}
	return strings.Join(slices.Concat(a.lookups, a.checks, []string{call, "return err\n"}), "\n")
}

func (a *adapter) fail(format string, args ...any) {
	a.err = cmp.Or(a.err, fmt.Errorf("%s does not fit %s(%s): %s",
		a.decl.Name, a.name, strings.Join(a.params, ", "), fmt.Sprintf(format, args...)))
}

// take uses up the next C parameter, which must have one of the types. It returns its word and its type.
func (a *adapter) take(f field, allowed ...string) (word, cType string) {
	if a.next < len(a.params) {
		cType = a.params[a.next]
	}
	if !slices.Contains(allowed, cType) {
		a.fail("%s %s cannot stand for C parameter %d", f.name, f.typ, a.next+1)
	}
	a.next++
	return fmt.Sprintf("a[%d]", a.next-1), cType
}

func (a *adapter) takePointer(f field) string {
	pointers := slices.DeleteFunc(slices.Clone(a.params), func(t string) bool { return !strings.HasSuffix(t, "*") })
	word, _ := a.take(f, append(pointers, "func")...)
	return word
}

func (a *adapter) takeInt(f field) string {
	word, cType := a.take(f, integers...)
	if wide(cType) {
		return "int(" + word + ")"
	}
	return "int(int32(" + word + "))"
}

// wide reports whether a C integer or handle, or what a pointer points to, has 64 bits.
func wide(cType string) bool {
	return slices.Contains([]string{"Aint", "Count", "Offset", "File"}, strings.TrimSuffix(cType, "*"))
}

func (a *adapter) notNull(word string, f field) {
	name := f.name
	if name == "" || name == "_" {
		name = fmt.Sprint("argument ", a.next)
	}
	a.checks = append(a.checks, fmt.Sprintf("if %s == 0 {\nreturn m.NullArgument(%q)\n}", word, name))
}

// out returns an Out for the next C parameter.
func (a *adapter) out(f field, allowed []string) string {
	word, cType := a.take(f, pointersTo(allowed)...)
	a.notNull(word, f)
	return fmt.Sprintf("m.NewOut(%s, %t)", word, wide(cType))
}

// fallible adds a statement that may fail, and returns the variable that has its value.
func (a *adapter) fallible(to *[]string, format string, args ...any) string {
	name := fmt.Sprint("p", a.next)
	*to = append(*to, name+", err := "+fmt.Sprintf(format, args...)+"\nif err != nil {\nreturn err\n}")
	return name
}

// param returns the argument for one of the Go function's parameters.
func (a *adapter) param(f field) string {
	switch object := strings.TrimPrefix(f.typ, "*"); f.typ {
	case "int":
		return a.takeInt(f)
	case "bool":
		return a.takeInt(f) + " != 0"
	case "Pointer":
		return a.takePointer(f)
	case "string":
		word, _ := a.take(f, "char*")
		a.notNull(word, f)
		return word + ".Text()"
	case "Buffer":
		address, count := a.takePointer(f), a.takeInt(f)
		datatype, _ := a.take(f, "Datatype")
		return a.fallible(&a.checks, "m.NewBuffer(%s, %s, m.Handle(%s))", address, count, datatype)
	case "Handle":
		word, _ := a.take(f, handles...)
		return "m.Handle(" + word + ")"
	case "*Handle":
		word, cType := a.take(f, pointersTo(handles)...)
		if wide(cType) {
			a.fail("%s needs the type Out", f.name)
		}
		a.notNull(word, f)
		return "m.At[m.Handle](" + word + ")"
	case "Out":
		return a.out(f, append(integers, "File"))
	case "Ints":
		word, cType := a.take(f, pointersTo(integers)...)
		return fmt.Sprintf("m.NewInts(%s, %t)", word, wide(cType))
	case "Array[Handle]", "Array[Status]":
		return "m." + strings.Replace(f.typ, "[", "[m.", 1) + "(" + a.takePointer(f) + ")"
	case "*Status":
		word, _ := a.take(f, "Status*", "F08_status*", "Fint*")
		a.notNull(word, f)
		return "m.StatusAt(" + word + ")"
	default:
		word, _ := a.take(f, object)
		return a.fallible(&a.lookups, "m.Lookup%s(m.Handle(%s))", object, word)
	}
}

// output returns the variable for one of the Go function's results, and arranges for it to be stored.
func (a *adapter) output(f field) string {
	name := fmt.Sprint("r", a.next)
	var store string
	switch f.typ {
	case "int":
		store = a.out(f, integers) + ".Set(" + name + ")"
	case "bool":
		store = a.out(f, integers) + ".SetBool(" + name + ")"
	case "Handle":
		store = a.out(f, handles) + ".Set(int(" + name + "))"
	case "Pointer":
		word := a.takePointer(f)
		a.notNull(word, f)
		store = "*m.At[m.Pointer](" + word + ") = " + name
	case "string":
		word, _ := a.take(f, "char*")
		a.notNull(word, f)
		store = word + ".SetText(" + name + ")"
		if a.next < len(a.params) {
			store += "\n" + a.out(f, integers) + ".Set(len(" + name + "))"
		}
	default:
		a.fail("no result can have the type %s", f.typ)
	}
	a.stores = append(a.stores, store)
	return name
}
