package store_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/components/store/dir"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/store"
	"github.com/mca/mca/params"
)

var remotePath = params.Path(params.Spec{Name: "store_remote_path", Place: true, Help: "Where the files go."})

// Store remote keeps a directory's files in another folder.
type remote struct {
	store.Module
	path string
}

func (r remote) At(ctx context.Context, _ string) (snapshot.Store, error) {
	return r.Module.At(ctx, r.path)
}

func init() {
	open := func(ctx context.Context, s framework.Settings) (store.Module, error) {
		m, err := dir.Component.Open(ctx, s)
		return remote{m, remotePath.Get(s.Params)}, err
	}
	store.Framework.Register(store.Component{
		Name: "remote", Priority: 1, Params: []params.Spec{remotePath.Spec}, Open: open,
	})
}

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(err), want) {
		t.Fatalf("got %v, want a refusal with %q", err, want)
	}
}

func TestDirectoryRemembersItsStore(t *testing.T) {
	c := counter{folder: t.TempDir(), ranks: 2}
	const resume = "checkpoint_resume=true "
	refused(t, c.run(t.Context(), resume+"store=remote store_remote_path="+t.TempDir(), 1, errCrash), errCrash.Error())
	refused(t, c.run(t.Context(), resume+"store=dir", 2, nil), "in another store")
	refused(t, c.run(t.Context(), resume+"store_remote_path="+t.TempDir(), 2, nil), "in another store")
	refused(t, c.run(t.Context(), "", 2, nil), "already holds snapshots")

	copied := counter{folder: filepath.Join(t.TempDir(), "copy"), ranks: 2}
	must(0, os.CopyFS(copied.folder, os.DirFS(c.folder)))
	must(0, os.Chmod(copied.dir()+"/mca-store.json", 0o600))
	refused(t, copied.run(t.Context(), resume, 2, nil), "taken with checkpoint_dir="+c.dir())

	// A record that others can write is not obeyed, and not ignored.
	must(0, os.Chmod(c.dir()+"/mca-store.json", 0o666))
	refused(t, c.run(t.Context(), resume, 2, nil), "in another store")
	must(0, os.Chmod(c.dir()+"/mca-store.json", 0o600))

	if err := c.run(t.Context(), resume, 2, nil); err != nil || c.began != 1 {
		t.Fatalf("began at %d: %v", c.began, err)
	}
}

func TestAnOldLocalClaimDoesNotHideAnotherStore(t *testing.T) {
	c := counter{folder: t.TempDir(), ranks: 1}
	must(0, os.MkdirAll(c.dir()+"/runs", 0o700))
	must(0, os.WriteFile(c.dir()+"/runs/1", []byte("\"earlier\" 0 AAAA\n"), 0o600))
	const resume = "checkpoint_resume=true "
	refused(t, c.run(t.Context(), resume+"store=remote store_remote_path="+t.TempDir(), 1, errCrash), errCrash.Error())
	refused(t, c.run(t.Context(), resume+"store=dir", 2, nil), "another store (remote) than this run's (dir)")
}

func TestLocalSnapshotsAreNotOverlooked(t *testing.T) {
	c := counter{folder: t.TempDir(), ranks: 1}
	refused(t, c.run(t.Context(), "", 1, errCrash), errCrash.Error())
	settings := "checkpoint_resume=true store=remote store_remote_path=" + t.TempDir()
	refused(t, c.run(t.Context(), settings, 2, nil), "store=dir")
}
