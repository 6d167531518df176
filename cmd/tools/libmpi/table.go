package main

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A symbol is one function of the binary interface.
type symbol struct {
	name    string
	params  []string // These are C types, as the table spells them.
	result  string
	section string
	worker  string // It names the function that does the work, which is usually this one.

	inShell bool          // The shell defines it by hand.
	decl    *ast.FuncDecl // It is the Go function, or nil if there is none.
}

var conversion = regexp.MustCompile(`^MPI_[A-Za-z]+_(c2f|f2c|toint|fromint)$`)

// converts reports whether the symbol turns a handle into an integer or back, which changes nothing.
func (s *symbol) converts() bool { return conversion.MatchString(s.name) && len(s.params) == 1 }

func (s *symbol) crosses() bool { return !s.inShell && !s.converts() }

func (s *symbol) supported() bool { return s.decl != nil || !s.crosses() }

// load reads the table, and finds what implements each symbol.
func load(root string) ([]*symbol, error) {
	table, err := os.ReadFile(filepath.Join(root, chaptersDir, "functions.txt"))
	if err != nil {
		return nil, err
	}
	shell, err := os.ReadFile(filepath.Join(root, crossingDir, "shell/shell.c"))
	if err != nil {
		return nil, err
	}
	decls, err := exportedFunctions(filepath.Join(root, chaptersDir))
	if err != nil {
		return nil, err
	}
	symbols, unused := parseTable(string(table)), maps.Clone(decls)
	for _, s := range symbols {
		s.inShell = strings.Contains(string(shell), " "+s.defined()+"(")
		s.decl = decls[goName(s.worker)]
		delete(unused, goName(s.worker))
	}
	for _, name := range slices.Sorted(maps.Keys(unused)) {
		if doc := decls[name].Doc.Text(); strings.HasPrefix(doc, name+" is MPI") {
			return nil, fmt.Errorf("%s is not the Go name of any function in the table", name)
		}
	}
	return symbols, nil
}

// defined returns the name under which the function is defined. Its own is a weak alias, for tools to replace.
func (s *symbol) defined() string {
	if s.section == "private" {
		return s.name
	}
	return "P" + s.name
}

func parseTable(text string) (symbols []*symbol) {
	var section string
	for line := range strings.Lines(text) {
		switch line = strings.TrimSpace(line); {
		case line == "" || line[0] == '#':
			continue
		case line[0] == '[':
			section = strings.Trim(line, "[]")
			continue
		}
		line, worker, _ := strings.Cut(line, " = ")
		line, result, _ := strings.Cut(line, " -> ")
		words := strings.Fields(line)
		plain := symbol{name: words[0], result: cmp.Or(result, "int"), section: section, worker: cmp.Or(worker, words[0])}
		large := plain
		large.name, large.section = plain.name+"_c", "newer"
		for _, word := range words[1:] {
			small, big, _ := strings.Cut(word, "|")
			plain.params, large.params = append(plain.params, small), append(large.params, cmp.Or(big, small))
		}
		symbols = append(symbols, &plain)
		if strings.Contains(line, "|") {
			symbols = append(symbols, &large)
		}
	}
	return symbols
}

// goName turns MPI_Comm_rank into CommRank, and MPIX_Op_create_x into MPIXOpCreateX.
func goName(name string) (camel string) {
	for word := range strings.SplitSeq(strings.TrimPrefix(name, "MPI_"), "_") {
		camel += strings.ToUpper(word[:1]) + word[1:]
	}
	return camel
}

func exportedFunctions(dir string) (map[string]*ast.FuncDecl, error) {
	paths, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil {
		return nil, err
	}
	decls := map[string]*ast.FuncDecl{}
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		if err != nil {
			return nil, err
		}
		for _, decl := range file.Decls {
			if f, ok := decl.(*ast.FuncDecl); ok && f.Recv == nil && f.Name.IsExported() {
				decls[f.Name.Name] = f
			}
		}
	}
	return decls, nil
}
