package main_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestPrograms compiles C and Fortran against MPICH, and runs it on what make has put in bin.
func TestPrograms(t *testing.T) {
	mpich := os.Getenv("MCA_TEST_MPICH")
	if mpich == "" {
		t.Skip("make test-libmpi runs this")
	}
	bin, err := filepath.Abs("../../bin")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", bin+":"+env.Getenv("PATH"))
			env.Setenv("HOME", env.WorkDir)
			env.Setenv("CPATH", mpich+"/include")
			env.Setenv("LIBRARY_PATH", mpich+"/lib")
			env.Setenv("LD_RUN_PATH", mpich+"/lib")
			env.Setenv("PYTHON", os.Getenv("MCA_TEST_MPI4PY"))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
	})
}

// exits runs a command, and checks its exit status.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}
