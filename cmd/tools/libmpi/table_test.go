package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const root = "../../.."

func loadSymbols(t *testing.T) []*symbol {
	t.Helper()
	symbols, err := load(root)
	if err != nil {
		t.Fatal(err)
	}
	return symbols
}

func TestEveryFunctionFitsTheTable(t *testing.T) {
	if _, err := goGlue(loadSymbols(t)); err != nil {
		t.Error(err)
	}
}

func TestMisfitsAreRefused(t *testing.T) {
	for _, signature := range []string{"(c *Comm)", "(g *Group) int", "(c *Comm, rank int)", "(c *Comm) (int, int)"} {
		file, err := parser.ParseFile(token.NewFileSet(), "", "package p; func CommRank"+signature, 0)
		if err != nil {
			t.Fatal(err)
		}
		symbols := parseTable("MPI_Comm_rank Comm int*")
		symbols[0].decl = file.Decls[0].(*ast.FuncDecl)
		if _, err := goGlue(symbols); err == nil || !strings.Contains(err.Error(), "CommRank does not fit") {
			t.Errorf("%s: got %v", signature, err)
		}
	}
}

func TestPageIsCurrent(t *testing.T) {
	page, err := os.ReadFile(root + "/docs/libmpi-unsupported.md")
	if err != nil || string(page) != string(unsupportedPage(loadSymbols(t))) {
		t.Errorf("docs/libmpi-unsupported.md is out of date; run make generate (%v)", err)
	}
}

// compile runs the C compiler on source that follows MPICH's header, and returns what it prints.
func compile(t *testing.T, source string, flags ...string) string {
	t.Helper()
	mpich := os.Getenv("MCA_TEST_MPICH")
	if mpich == "" {
		t.Skip("make test-libmpi runs this")
	}
	cc := exec.Command("cc", append(flags, "-I"+mpich+"/include", "-x", "c", "-")...)
	cc.Stdin = strings.NewReader("#include <mpi.h>\n" + source)
	out, err := cc.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return string(out)
}

// spell turns a C parameter into the table's name for its type.
func spell(param string) string {
	name := strings.Fields(strings.NewReplacer("const ", "", "*", " ").Replace(param))[0]
	if strings.Contains(name, "_function") {
		return "func"
	}
	stars := strings.Count(param, "*") + min(1, strings.Count(param, "["))
	return strings.TrimPrefix(name, "MPI_") + strings.Repeat("*", stars)
}

func TestTableIsTheHeaders(t *testing.T) {
	table := map[string]string{}
	for _, s := range loadSymbols(t) {
		if s.section != "private" {
			table[s.name] = fmt.Sprint(s.result, s.params)
		}
	}
	prototype := regexp.MustCompile(`(?m)^(\w+) (MPIX?_\w+)\(([^)]*)\)`)
	for _, m := range prototype.FindAllStringSubmatch(compile(t, "", "-E", "-P"), -1) {
		var params []string
		for param := range strings.SplitSeq(m[3], ",") {
			params = append(params, spell(param))
		}
		params = slices.DeleteFunc(params, func(p string) bool { return p == "void" || p == "..." })
		if want := fmt.Sprint(spell(m[1]), params); table[m[2]] != want {
			t.Errorf("%s: the table has %q, and the header %q", m[2], table[m[2]], want)
		}
		delete(table, m[2])
	}
	if len(table) > 0 {
		t.Errorf("the header lacks %v", table)
	}
}

// constants returns the values of the constants whose comment is one of the header's names, by that name.
func constants(t *testing.T) map[string]string {
	t.Helper()
	fset, values := token.NewFileSet(), map[string]string{}
	paths, _ := filepath.Glob(filepath.Join(root, chaptersDir, "*.go"))
	var files []*ast.File
	for _, path := range paths {
		file, err := parser.ParseFile(fset, path, nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		files = append(files, file)
	}
	// The constants need no imports, so the errors of going without are ignored.
	pkg, _ := (&types.Config{Error: func(error) {}, IgnoreFuncBodies: true}).Check("libmpi", fset, files, nil)
	headerName := regexp.MustCompile(`^MPI[RX]?_[A-Z0-9_]+$`)
	for _, file := range files {
		for node := range ast.Preorder(file) {
			spec, ok := node.(*ast.ValueSpec)
			if !ok {
				continue
			}
			name := strings.TrimSpace(spec.Comment.Text())
			if c, ok := pkg.Scope().Lookup(spec.Names[0].Name).(*types.Const); ok && headerName.MatchString(name) {
				values[name] = c.Val().ExactString()
			}
		}
	}
	return values
}

func TestConstantsAreTheHeaders(t *testing.T) {
	values := constants(t)
	if len(values) < 100 {
		t.Fatalf("found only %d constants", len(values))
	}
	var source strings.Builder
	for name, value := range values {
		fmt.Fprintf(&source, "_Static_assert((long)(%s) == (long)%sUL, \"%[1]s is not %[2]s\");\n", name, value)
	}
	source.WriteString(`_Static_assert(sizeof(MPI_Status) == 20 && __builtin_offsetof(MPI_Status, MPI_SOURCE) == 8, "");`)
	compile(t, source.String(), "-fsyntax-only")
}
