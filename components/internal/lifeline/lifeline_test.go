package lifeline

import (
	"context"
	"io"
	"net"
	"sync"
	"testing"

	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/framework/bootstrap/bootstraptest"
)

func TestConformance(t *testing.T) {
	hub := bootstrap.NewHub([]string{"a", "b", "a", "b", "c"})
	var servers sync.WaitGroup
	defer servers.Wait()
	bootstraptest.RunModules(t, 5, func(_ context.Context, rank int) (bootstrap.Module, error) {
		ours, theirs := net.Pipe()
		servers.Go(func() { Serve(theirs, hub.Module(rank), func(int) {}) })
		return New(func() (io.ReadWriteCloser, error) { return ours, nil }, io.EOF), nil
	})
}
