// Package scaffold writes the starting module of a new plugin, for mca plugin new.
package scaffold

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"go/format"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"text/template"

	"github.com/mca/mca/params"
)

const module = "github.com/mca/mca"

// Frameworks lists the frameworks that take plugins.
var Frameworks = []string{"bootstrap", "oob", "btl", "memory", "store", "launch", "trace"}

//go:embed templates
var templates embed.FS

// Write makes a module in dir, which must be new or empty. The module requires the given version of mca.
// A btl is a byte stream unless packets is set.
func Write(dir, framework, name, version string, packets bool) error {
	if packets && framework != "btl" {
		return params.Errorf("only a btl can carry packets; leave out --packets")
	}
	if !slices.Contains(Frameworks, framework) {
		return params.Errorf("%q takes no plugins; choose one of %s", framework, strings.Join(Frameworks, ", "))
	}
	if !regexp.MustCompile(`^[a-z][a-z0-9]*$`).MatchString(name) {
		return params.Errorf("%q will not do as a name; use lower-case letters and digits", name)
	}
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		return fmt.Errorf("%s is not empty; name another folder after %s", dir, name)
	}
	all, err := template.ParseFS(templates, "templates/*")
	if err != nil {
		return err
	}
	files := map[string][]byte{}
	body := map[string]string{"btl": "transport", "oob": "transport"}[framework]
	if packets {
		body = "packets"
	} else if body == "" {
		body = framework
	}
	for file, source := range map[string]string{"main.go": "main", "component/component.go": body,
		"component/component_test.go": "test"} {
		var text bytes.Buffer
		data := map[string]string{"MCA": module, "Framework": framework, "Name": name}
		if err := all.ExecuteTemplate(&text, source+".tmpl", data); err != nil {
			return err
		}
		if files[file], err = format.Source(text.Bytes()); err != nil {
			return err
		}
	}
	head := fmt.Sprintf("module example.com/mca-%s-%s\n", framework, name)
	files["go.mod"], files["go.sum"] = againstSource(head)
	released := files["go.mod"] == nil
	if released {
		files["go.mod"] = fmt.Appendf(nil, "%s\ngo 1.26.0\n\nrequire %s %s\n", head, module,
			strings.Replace(version, "devel", "main", 1))
	}
	err = os.MkdirAll(filepath.Join(dir, "component"), 0o755)
	for file, text := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, file), text, 0o644))
	}
	if err != nil || !released {
		return err
	}
	tidy := exec.Command("go", "mod", "tidy")
	tidy.Dir = dir
	if out, err := tidy.CombinedOutput(); err != nil {
		return fmt.Errorf("wrote %s, but go mod tidy failed there (%w); run it yourself:\n%s", dir, err, out)
	}
	return nil
}

// againstSource returns a go.mod and go.sum that use the checkout which this
// command was built from, or nil if it was built from a release or that is gone.
func againstSource(head string) (mod, sum []byte) {
	_, file, _, _ := runtime.Caller(0)
	root := filepath.Join(file, "../../../..")
	own, modErr := os.ReadFile(filepath.Join(root, "go.mod"))
	sum, sumErr := os.ReadFile(filepath.Join(root, "go.sum"))
	rest, ours := bytes.CutPrefix(own, []byte("module "+module+"\n"))
	if modErr != nil || sumErr != nil || !ours || strings.Contains(filepath.Base(root), "@") {
		return nil, nil
	}
	return fmt.Appendf(nil, "%s%s\nrequire %s v0.0.0\n\nreplace %[3]s => %q\n", head, rest, module, root), sum
}
