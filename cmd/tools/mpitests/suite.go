package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// folders are the parts of MPICH's suite that cover libmpi's scope.
var folders = []string{
	"attr", "coll", "comm", "datatype", "errhan", "group", "info", "init", "io", "pt2pt", "rma", "topo",
	"threads/coll", "threads/comm", "threads/init", "threads/pt2pt", "threads/rma",
}

// switches are the places in a list where the suite's configure script may put a comment sign.
var switches = regexp.MustCompile(`@\w+@`)

// readSuite reads the suite's lists of tests. Those in testlist.dtp try random datatypes.
func readSuite() ([]test, error) {
	var tests []test
	for _, folder := range folders {
		for _, list := range []string{"testlist", "testlist.in", "testlist.dtp"} {
			text, err := os.ReadFile(filepath.Join(*suiteDir, folder, list))
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
			for line := range strings.Lines(switches.ReplaceAllString(string(text), "")) {
				line, _, _ = strings.Cut(line, "#")
				t, ok := parseTest(folder, strings.Fields(line))
				// Some lines differ only in the variables that they set for MPICH.
				if ok && !slices.ContainsFunc(tests, t.sameJob) {
					tests = append(tests, t)
				}
			}
		}
	}
	if len(tests) == 0 {
		return nil, fmt.Errorf("MPICH's tests are not in %q; make test-libmpi fetches them", *suiteDir)
	}
	return tests, nil
}

func (t test) sameJob(u test) bool {
	return t.name == u.name && t.ranks == u.ranks && slices.Equal(t.args, u.args)
}

// parseTest reads a line of a list: a program, a number of ranks, and settings.
func parseTest(folder string, fields []string) (t test, ok bool) {
	if len(fields) < 2 {
		return t, false
	}
	ranks, err := strconv.Atoi(fields[1])
	t = test{name: folder + "/" + fields[0], ranks: ranks, check: noErrors}
	t.prepare = func(string) (command, error) { return compile(folder, fields[0]) }
	for _, field := range fields[2:] {
		switch key, value, _ := strings.Cut(field, "="); key {
		case "arg":
			t.addArg(value)
		case "mem": // It takes gigabytes.
			t.slow = true
		case "resultTest":
			t.check = exitsNonzero
		}
	}
	return t, err == nil
}

// addArg adds an argument. Without -full, a test of random datatypes tries only a few, and only short ones.
func (t *test) addArg(arg string) {
	name, value, _ := strings.Cut(arg, "=")
	n, _ := strconv.Atoi(value) // Only numbers matter here.
	if name == "-testsize" && !*full {
		arg = fmt.Sprint(name, "=", min(n, 4))
	}
	if (name == "-count" || name == "-sendcnt") && n > 10000 {
		t.slow = true
	}
	t.args = append(t.args, arg)
}

func noErrors(output string, status int) error {
	if status != 0 {
		return fmt.Errorf("exit status %d", status)
	}
	if !strings.EqualFold(strings.TrimSpace(output), "No Errors") {
		return errors.New(`its output is not the one line "No Errors"`)
	}
	return nil
}

// exitsNonzero passes a program that failed by its own choice, and not by a signal or for want of a library.
func exitsNonzero(_ string, status int) error {
	if status <= 0 || status >= 126 && status < 128+32 {
		return fmt.Errorf("exit status %d", status)
	}
	return nil
}

// compile builds a test against MPICH, unless that has been done.
func compile(folder, name string) (command, error) {
	binary := filepath.Join(*suiteDir, "bin", folder, name)
	program := command{argv: []string{binary}}
	if _, err := os.Stat(binary); err == nil {
		return program, nil
	}
	makefile, err := os.ReadFile(filepath.Join(*suiteDir, folder, "Makefile.am"))
	if err != nil {
		return program, err
	}
	if err := os.MkdirAll(filepath.Dir(binary), 0o777); err != nil {
		return program, err
	}
	partial, err := os.CreateTemp(filepath.Dir(binary), ".partial") // Another run may be compiling the same test.
	if err != nil {
		return program, err
	}
	partial.Close()
	defer os.Remove(partial.Name())
	sources := variable(makefile, name+"_SOURCES")
	if sources == nil {
		sources = []string{name + ".c"}
	}
	threads := "mtest_single.o"
	if strings.HasPrefix(folder, "threads/") {
		threads = "mtest_thread.o"
	}
	suite, lib := *suiteDir+"/", filepath.Join(*mpichDir, "lib")
	cc := exec.Command("cc", slices.Concat(variable(makefile, name+"_CPPFLAGS"), sources, []string{
		"-w", "-pipe", "-pthread", "-o", partial.Name(), "-I" + suite + "include", "-I" + suite + "dtpools/include",
		"-I" + filepath.Join(*mpichDir, "include"), suite + threads, suite + "libmtest.a",
		"-L" + lib, "-Wl,--gc-sections,--allow-shlib-undefined,-rpath," + lib, "-lmpi", "-lm",
	})...)
	cc.Dir = filepath.Join(*suiteDir, folder)
	if out, err := cc.CombinedOutput(); err != nil {
		return program, fmt.Errorf("cc: %w\n%.600s", err, out)
	}
	return program, os.Rename(partial.Name(), binary)
}

// variable returns the words of an automake variable, but for headers and other variables.
func variable(makefile []byte, name string) []string {
	found := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(name) + `\s*=(.*)`).FindSubmatch(makefile)
	if found == nil {
		return nil
	}
	return slices.DeleteFunc(strings.Fields(string(found[1])), func(word string) bool {
		return strings.HasPrefix(word, "$") || strings.HasSuffix(word, ".h")
	})
}
