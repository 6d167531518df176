package mpi_test

import (
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/mca/mca/checkpoint"
	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/components/store/dir"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/internal/jobctl"
	"github.com/mca/mca/framework/internal/testjob"
	"github.com/mca/mca/framework/mpi"
	"github.com/mca/mca/framework/store"
)

// wrapStore is what the store component "wrapped" does to store dir. Without it the component declines.
var wrapStore atomic.Pointer[func(snapshot.Store) snapshot.Store]

type wrappedModule struct{ store.Module }

func (m wrappedModule) At(ctx context.Context, path string) (snapshot.Store, error) {
	files, err := m.Module.At(ctx, path)
	return (*wrapStore.Load())(files), err
}

func init() {
	open := func(ctx context.Context, s framework.Settings) (store.Module, error) {
		if wrapStore.Load() == nil {
			return nil, framework.Decline("no test wraps it")
		}
		module, err := dir.Component.Open(ctx, framework.Settings{})
		return wrappedModule{module}, err
	}
	store.Framework.Register(store.Component{Name: "wrapped", Open: open})
}

func useWrappedStore(t *testing.T, wrap func(snapshot.Store) snapshot.Store) {
	wrapStore.Store(&wrap)
	t.Cleanup(func() { wrapStore.Store(nil) })
}

type unclaimableStore struct {
	snapshot.Store
	failure error
}

func (s unclaimableStore) Publish(context.Context, string, []byte) error { return s.failure }

func TestFilesAreCutOnlyWithAClaimOrAReadOnlyStore(t *testing.T) {
	for name, c := range map[string]struct {
		failure        error
		tail, contents string
		refused        bool
	}{
		"timed out":                   {context.DeadlineExceeded, ", and later", "saved, and later", true},
		"failed":                      {syscall.EIO, ", and later", "saved, and later", true},
		"failed, with nothing to cut": {syscall.EIO, "", "saved", false},
		"forbidden":                   {fs.ErrPermission, ", and later", "saved", false},
		"read-only":                   {syscall.EROFS, ", and later", "saved", false},
	} {
		t.Run(name, func(t *testing.T) {
			settings, path := "checkpoint_dir="+t.TempDir(), filepath.Join(t.TempDir(), "log")
			program := func(ctx context.Context, w *mpi.Comm) {
				log := appendTo(path)
				defer log.Close()
				if !must(mpi.Protect(ctx, w, checkpoint.AppendFile("log", log))) {
					must(log.WriteString("saved"))
					check(mpi.Checkpoint(ctx, w))
					must(log.WriteString(c.tail))
				}
			}
			job(t, 1, settings, program)
			useWrappedStore(t, func(s snapshot.Store) snapshot.Store { return unclaimableStore{s, c.failure} })
			err := jobOn(t, testjob.OneHost(1), io.Discard, settings+" store=wrapped checkpoint_restart=true", program)
			if (err != nil) != c.refused {
				t.Errorf("the restart gives %v", err)
			}
			equal(string(must(os.ReadFile(path))), c.contents)
		})
	}
}

func TestRemovedDirectoryIsLockedAgain(t *testing.T) {
	path := filepath.Join(t.TempDir(), "ckpt")
	var log strings.Builder
	check(jobOn(t, testjob.OneHost(1), &log, "checkpoint_dir="+path, func(ctx context.Context, w *mpi.Comm) {
		saveOnce(ctx, w)
		check(os.RemoveAll(path))
		check(mpi.Checkpoint(ctx, w))
		check(mpi.Checkpoint(ctx, w))
		_, err := jobctl.Lock(path, "another", false)
		is(err, jobctl.ErrBusy)
		equal(len(jobctl.ContactFiles(path)), 1)
	}))
	equal(strings.Count(log.String(), "removed or moved"), 1)
}
