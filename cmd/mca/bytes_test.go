package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// stopsIn runs a shell command that must stop after a snapshot, and returns the restart command that it offers.
func stopsIn(t *testing.T, dir, command string, args ...string) (hint string) {
	t.Helper()
	cmd := exec.Command("sh", append([]string{"-c", command, "sh"}, args...)...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	_, hint, offered := strings.Cut(string(out), "to go on, run: ")
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 75 || !offered {
		t.Fatalf("%s: %v: %.500s", command, err, out)
	}
	return hint
}

func TestBytesSurviveARestart(t *testing.T) {
	const odd = "caf\xe9 it's $HOME"
	many := strings.Fields(strings.Repeat("an-input-file.dat ", 10_000))
	for name, args := range map[string][]string{"few": {odd, "", "a\nb"}, "many": append(many, odd)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			top := t.TempDir()
			dir := filepath.Join(top, odd, "run")
			if err := os.MkdirAll(dir, 0o700); err != nil {
				t.Skip("the file system takes only UTF-8:", err)
			}
			if err := os.Symlink(dir, filepath.Join(top, "link")); err != nil {
				t.Fatal(err)
			}
			conf := "checkpoint_dir = ../\xff 1\ncheckpoint_stop_after = 50ms\n"
			if err := os.WriteFile(filepath.Join(dir, "conf"), []byte(conf), 0o600); err != nil {
				t.Fatal(err)
			}
			const rank = `[ $MCA_RANK = 0 ] && printf '%s\0' "$V" "$@" >>seen; exec heat -steps 1000000000`
			hint := stopsIn(t, top, `cd link && mca run -n 2 --param-file conf "$@"`,
				append([]string{"-x", "V=" + odd, "sh", "-c", rank, "sh"}, args...)...)
			if _, err := os.Stat(filepath.Join(top, odd, "\xff 1")); err != nil {
				t.Fatal(err)
			}
			stopsIn(t, top, hint)
			seen, err := os.ReadFile(filepath.Join(dir, "seen"))
			if want := strings.Repeat(odd+"\x00"+strings.Join(args, "\x00")+"\x00", 2); string(seen) != want {
				t.Errorf("the two runs got %.200q, %v; want %.200q", seen, err, want)
			}
		})
	}
}
