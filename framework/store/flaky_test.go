package store_test

import (
	"bytes"
	"context"
	"io"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/mca/mca/checkpoint/snapshot"
	_ "github.com/mca/mca/components"
	"github.com/mca/mca/components/store/dir"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/store"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// An interceptor stands between a store and each of its operations, which do carries out.
type interceptor func(ctx context.Context, what string, do func() error) error

// interceptors has one for each checkpoint directory that store flaky is to keep.
var interceptors sync.Map

// intercept makes the jobs that use path go through i, until stop is called.
func intercept(path string, i interceptor) (stop func()) {
	interceptors.Store(path, i)
	return func() { interceptors.Delete(path) }
}

func init() {
	open := func(ctx context.Context, s framework.Settings) (store.Module, error) {
		i, ok := interceptors.Load(store.Dir.Get(s.Params))
		if !ok {
			return nil, framework.Decline("nothing intercepts this directory")
		}
		m, err := dir.Component.Open(ctx, s)
		return flaky{Module: m, around: i.(interceptor)}, err
	}
	store.Framework.Register(store.Component{Name: "flaky", Priority: 99, Open: open})
}

// flaky is store dir behind an interceptor. It is both the module and its store.
type flaky struct {
	store.Module
	files  snapshot.Store
	around interceptor
}

func (f flaky) At(ctx context.Context, path string) (_ snapshot.Store, err error) {
	err = f.around(ctx, "open", func() (err error) {
		f.files, err = f.Module.At(ctx, path)
		return err
	})
	return f, err
}

func (f flaky) Put(ctx context.Context, name string, r io.Reader) error {
	data, err := io.ReadAll(r)
	if err != nil {
		return err
	}
	return f.around(ctx, "put "+name, func() error { return f.files.Put(ctx, name, bytes.NewReader(data)) })
}

func (f flaky) Publish(ctx context.Context, name string, data []byte) error {
	return f.around(ctx, "publish "+name, func() error { return f.files.Publish(ctx, name, data) })
}

func (f flaky) ReadAt(ctx context.Context, name string, p []byte, offset int64) error {
	return f.around(ctx, "read "+name, func() error { return f.files.ReadAt(ctx, name, p, offset) })
}

func (f flaky) Remove(ctx context.Context, name string) error {
	return f.around(ctx, "remove "+name, func() error { return f.files.Remove(ctx, name) })
}

func (f flaky) List(ctx context.Context) (files map[string]int64, err error) {
	err = f.around(ctx, "list", func() (err error) {
		files, err = f.files.List(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	return files, nil
}
