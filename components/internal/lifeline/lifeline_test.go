package lifeline

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"
	"strings"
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

// Whatever a rank sends, the server must not crash, and must answer only in JSON.
func FuzzServe(f *testing.F) {
	f.Add(`{"Op":"join","Version":1}{"Op":"put","Key":"k","Value":"YQ=="}{"Op":"get","Key":"k"}{"Op":"finish"}`)
	f.Add(`{"Op":"get","Rank":-5}{"Op":"abort"}{"Op":"fence"}{"Op":`)
	f.Fuzz(func(t *testing.T, requests string) {
		r, w := io.Pipe()
		go func() {
			defer w.Close()
			Serve(struct {
				io.Reader
				io.Writer
			}{strings.NewReader(requests), w}, bootstrap.NewHub([]string{"a", "a"}).Module(0), func(int) {})
		}()
		replies, _ := io.ReadAll(r)
		for line := range bytes.Lines(replies) {
			if !json.Valid(line) {
				t.Fatalf("it answers %q", line)
			}
		}
	})
}
