package jobctl

import (
	"errors"
	"io/fs"
	"os"
	"testing"
)

func TestLockExcludesWhateverTheFileIs(t *testing.T) {
	for name, c := range map[string]struct {
		contents string
		mode     fs.FileMode
		own      bool
		shared   bool // Early releases lock it too.
	}{
		"an early release's":     {"0123abcd\n", 0o600, true, true},
		"another job's":          {lockMark + "other\n", 0o600, true, true},
		"the user's":             {"4711\n", 0o600, false, true},
		"the user's, empty":      {"", 0o644, false, true},
		"the user's and group's": {"4711\n", 0o664, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			err := errors.Join(os.WriteFile(dir+"/lock", []byte(c.contents), 0o600), os.Chmod(dir+"/lock", c.mode))
			if err != nil {
				t.Fatal(err)
			}
			held, err := Lock(dir, "first", false)
			if err != nil {
				t.Fatal(err)
			}
			defer held.Close()
			if now, _ := os.ReadFile(dir + "/lock"); (string(now) != c.contents) != c.own {
				t.Errorf("it now holds %q", now)
			}
			early, _ := os.Open(dir + "/lock")
			defer early.Close()
			if free, _ := tryLock(early); free == c.shared {
				t.Errorf("for an early release, free is %v", free)
			}
			if _, err := Lock(dir, "second", true); !errors.Is(err, ErrBusy) {
				t.Errorf("a second job gets %v", err)
			}
		})
	}
}
