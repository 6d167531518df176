package dir

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/mca/mca/framework/store/storetest"
)

func TestWithoutHardLinks(t *testing.T) {
	original := link
	defer func() { link = original }()
	link = func(_ *os.Root, from, to string) error {
		return &os.LinkError{Op: "link", Old: from, New: to, Err: syscall.EPERM}
	}
	storetest.Run(t, Component)
}

func TestLinksThatMayHideSnapshots(t *testing.T) {
	for _, c := range []struct{ link, target, want string }{
		{"ckpt", "gone", "is a link to gone"},
		{"ckpt/runs", "gone", "is a link to gone"},
		{"ckpt/7", "../elsewhere", "is a link, which is not followed"},
		{"ckpt/7/manifest.json", "../../elsewhere/manifest.json", "is a link or a special file"},
		{"ckpt/2024", "..", "<nil>"},
		{"ckpt/notes", "gone", "<nil>"},
	} {
		t.Chdir(t.TempDir())
		for _, err := range []error{
			os.Mkdir("elsewhere", 0o700), os.WriteFile("elsewhere/manifest.json", nil, 0o600),
			os.MkdirAll(filepath.Dir(c.link), 0o700), os.Symlink(c.target, c.link),
		} {
			if err != nil {
				t.Fatal(err)
			}
		}
		if _, err := folder("ckpt").List(t.Context()); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("with %s linked to %s: %v", c.link, c.target, err)
		}
	}
}
