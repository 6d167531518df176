package proc

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// findProgram looks for a program as a shell would, but on the rank's PATH, not the agent's.
func findProgram(name, dir, path string) (string, error) {
	inDir := func(file string) string {
		if filepath.IsAbs(file) {
			return file
		}
		return filepath.Join(dir, file)
	}
	if strings.Contains(name, "/") {
		if info, err := os.Stat(inDir(name)); err == nil && info.IsDir() {
			return "", fmt.Errorf("it is a folder; build the program first, with go build %s", name)
		}
		return inDir(name), nil
	}
	for _, folder := range filepath.SplitList(strings.Trim(path, ":")) {
		if found, err := exec.LookPath(inDir(filepath.Join(folder, name))); err == nil {
			return found, nil
		}
	}
	if _, err := exec.LookPath(inDir(name)); err == nil {
		return "", notFound("it is not on the PATH; did you mean ./" + name + "?")
	}
	return "", notFound("it is not on the PATH")
}

// A notFound is an error with its own text that counts as fs.ErrNotExist.
type notFound string

func (n notFound) Error() string { return string(n) }
func (notFound) Unwrap() error   { return fs.ErrNotExist }
