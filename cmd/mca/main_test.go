package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// TestMain builds the command and the programs that it launches, as a user would.
func TestMain(m *testing.M) {
	syscall.Umask(0o022) // A plugin that others can write to is refused.
	bin, err := os.MkdirTemp("", "mca-test")
	if err != nil || os.Chmod(bin, 0o755) != nil { // Some tests run as another user.
		panic(err)
	}
	build := exec.Command("go", "build", "-o", bin, ".", "./testdata/ranks", "./testdata/deny", "./testdata/odd",
		"../../docs/examples/...")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	status := 1
	if build.Run() == nil && buildPlugins(bin+"/plugins") == nil {
		pluginDir = bin + "/plugins"
		addCRSTools(bin)
		os.Setenv("PATH", bin+string(filepath.ListSeparator)+os.Getenv("PATH"))
		for _, variable := range []string{"MCA_SYSCONFDIR", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR"} {
			os.Setenv(variable, bin+"/home")
		}
		status = m.Run()
	}
	os.RemoveAll(bin)
	os.Exit(status)
}

// pluginDir holds the example plugins. It is on nobody's plugin_path unless a test says so.
var pluginDir string

func buildPlugins(dir string) (err error) {
	for _, name := range []string{"unix", "tls", "file", "memtrace", "seqpacket", "exec", "jsonl"} {
		build := exec.Command("go", "build", "-C", "../../plugins/examples/"+name, "-o", dir+"/", "./cmd/...")
		build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
		err = errors.Join(err, build.Run())
	}
	return err
}

func TestScripts(t *testing.T) { runScripts(t, "testdata/script") }

func runScripts(t *testing.T, dir string) {
	testscript.Run(t, testscript.Params{
		Dir: dir,
		Setup: func(env *testscript.Env) error {
			for _, variable := range []string{"MCA_SYSCONFDIR", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR"} {
				env.Setenv(variable, filepath.Join(env.WorkDir, strings.ToLower(variable)))
			}
			root, err := filepath.Abs("../..")
			env.Setenv("ROOT", root)
			for _, variable := range []string{"MPIEXEC", "MPIRUN", "PMIX_PLUGIN", "SLURM_CONF", "LIBMPI_BIN", "NETPIPE"} {
				env.Setenv(variable, os.Getenv(variable))
			}
			env.Setenv("PLUGINS", pluginDir)
			return err
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
	})
}

// exits STATUS COMMAND [ARG]... runs a command that must end with that status.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if fmt.Sprint(status) != args[0] {
		ts.Fatalf("the exit status is %d, not %s", status, args[0])
	}
}
