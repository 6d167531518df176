// Package docs holds the tests of the manual's links and of the promised API in api.txt.
package docs

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "add what is new to api.txt")

const module = "github.com/mca/mca/"

// internalName matches an internal type. Programs cannot write its name, so the name is no part of the promise.
var internalName = regexp.MustCompile(`\binternal\.\w+`)

// Every exported name is a promise: api.txt may gain lines, and never loses one.
func TestAPIIsKept(t *testing.T) {
	now, promised := exported(), slices.Collect(strings.Lines(string(must(os.ReadFile("api.txt")))))
	for _, line := range promised {
		if !slices.Contains(now, line) {
			t.Error("this was promised, and is gone or has changed: ", line)
		}
	}
	if *update && !t.Failed() {
		must(0, os.WriteFile("api.txt", []byte(strings.Join(now, "")), 0o666))
		return
	}
	for _, line := range now {
		if !slices.Contains(promised, line) {
			t.Error("this is new; if it is meant as a promise, run make generate: ", line)
		}
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func exported() (lines []string) {
	files := map[string]string{}
	list := exec.Command("go", "list", "-export", "-f", "{{.ImportPath}} {{.Name}} {{.Export}}", "../...")
	list.Env = append(os.Environ(), "CGO_ENABLED=0") // Everything else is built this way, so the build cache is shared.
	for line := range strings.Lines(string(must(list.Output()))) {
		f := strings.SplitN(strings.TrimSpace(line), " ", 3)
		if len(f) == 3 && f[1] != "main" && !strings.Contains(f[0], "/internal/") && !strings.Contains(f[0], "/docs/") {
			files[f[0]] = f[2]
		}
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(files[path])
	})
	for path := range files {
		pkg := must(compiled.Import(path))
		for _, name := range pkg.Scope().Names() {
			if token.IsExported(name) {
				for _, text := range describe(pkg.Scope().Lookup(name)) {
					text = internalName.ReplaceAllString(text, "(internal)")
					lines = append(lines, fmt.Sprintln(strings.TrimPrefix(path, module)+":", text))
				}
			}
		}
	}
	slices.Sort(lines)
	return lines
}

// describe returns the lines of api.txt for one name. An interface gets a single line, because a new
// method breaks those who implement it. A struct gets a line for each field and method.
func describe(o types.Object) (lines []string) {
	short := func(p *types.Package) string {
		if p == o.Pkg() {
			return ""
		}
		if strings.Contains(p.Path(), "/internal/") {
			return "internal"
		}
		return p.Name()
	}
	whole := types.ObjectString(o, short)
	if _, ok := o.(*types.TypeName); !ok || types.IsInterface(o.Type()) {
		return []string{whole}
	}
	head, _, _ := strings.Cut(whole, "{")
	lines = []string{head}
	if s, ok := o.Type().Underlying().(*types.Struct); ok {
		for field := range s.Fields() {
			if field.Exported() {
				fieldType := types.TypeString(field.Type(), short)
				lines = append(lines, fmt.Sprint("field ", o.Name(), ".", field.Name(), " ", fieldType))
			}
		}
	}
	for method := range types.NewMethodSet(types.NewPointer(o.Type())).Methods() {
		if method.Obj().Exported() {
			signature := strings.TrimPrefix(types.TypeString(method.Type(), short), "func")
			lines = append(lines, fmt.Sprint("method ", o.Name(), ".", method.Obj().Name(), signature))
		}
	}
	return lines
}
