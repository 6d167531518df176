// Package preload puts libmpi in the place of MPICH's library. It finds libmpi, tells which MPI library a program
// needs, and gives the variable that makes the dynamic loader take libmpi instead.
//
// The loader takes a preloaded library for any other of the same soname, even one that a program's RPATH names.
package preload

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Wanted is the variable that --libmpi sets. It travels with a program's other variables.
const Wanted = "MCA_LIBMPI"

// runtimeFile is the Go part of libmpi. It marks the folder in which the libraries named as MPICH's are mca's own.
const runtimeFile = "libmca-mpi.so"

// sonames are those of MPICH's library. The second is Debian's.
var sonames = []string{"libmpi.so.12", "libmpich.so.12"}

// Dir returns libmpi's folder: the command's own in a build, and ../lib/mca in an installation.
func Dir() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	beside, installed := filepath.Dir(self), filepath.Join(self, "../../lib/mca")
	for _, dir := range []string{beside, installed} {
		if IsOwn(filepath.Join(dir, sonames[0])) {
			return dir, nil
		}
	}
	return "", fmt.Errorf("mca's libmpi is not in %s or %s; install mca from a package, "+
		"or run make libmpi or make install in its source", beside, installed)
}

// IsOwn reports whether the MPI library at a path is libmpi.
func IsOwn(path string) bool {
	_, err := os.Stat(filepath.Join(filepath.Dir(path), runtimeFile))
	return err == nil
}

// IsPart reports whether the file at a path is one of libmpi's.
func IsPart(path string) bool {
	name := filepath.Base(path)
	return (name == runtimeFile || slices.Contains(sonames, name)) && IsOwn(path)
}

// Variable returns LD_PRELOAD as NAME=VALUE. What was preloaded already comes first, so that it can wrap MPI's calls.
func Variable(preloaded string) (string, error) {
	dir, err := Dir()
	if err != nil {
		return "", err
	}
	if strings.ContainsAny(dir, " :") {
		return "", fmt.Errorf("libmpi cannot be preloaded from %q; move it to a path with no space or colon", dir)
	}
	for _, name := range sonames {
		if path := filepath.Join(dir, name); !strings.Contains(preloaded, path) {
			preloaded += ":" + path
		}
	}
	return "LD_PRELOAD=" + strings.TrimPrefix(preloaded, ":"), nil
}

// Library matches the name of any MPI's C library, with its version.
var Library = regexp.MustCompile(`\blibmpi(ch|_abi)?\.so(\.\d+)+`)

// Check returns an error unless the MPI library of the given name has MPICH's interface.
// The error continues a sentence.
func Check(library string) error {
	for _, soname := range sonames {
		if strings.HasPrefix(library+".", soname+".") {
			return nil
		}
	}
	whose := "a library with another binary interface"
	if strings.HasPrefix(library, "libmpi.so.") {
		whose = "Open MPI"
	}
	return errors.New(whose + " (" + library + "), and mca's libmpi has MPICH's binary interface; " +
		"build it with MPICH's mpicc, or install its MPICH variant")
}
