// The race detector would take minutes over so many ranks.

//go:build !race

package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/mca/mca/checkpoint"
	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/framework/internal/checkpointer"
	"github.com/mca/mca/framework/internal/checkpointer/restart"
	"github.com/mca/mca/framework/internal/comm"
	"github.com/mca/mca/framework/internal/config"
	"github.com/mca/mca/framework/internal/jobctl"
	"github.com/mca/mca/framework/internal/oobtree"
	"github.com/mca/mca/framework/internal/rte"
	"github.com/mca/mca/framework/internal/testjob"
)

// A memoryStore is one opening of a store in memory. It counts the bytes of data and of listings that it hands out.
type memoryStore struct {
	files *sync.Map
	read  atomic.Int64
}

func (s *memoryStore) Put(ctx context.Context, name string, r io.Reader) error {
	data, err := io.ReadAll(r)
	return errors.Join(err, s.Publish(ctx, name, data))
}

func (s *memoryStore) Publish(_ context.Context, name string, data []byte) error {
	s.files.Store(name, data)
	return nil
}

func (s *memoryStore) ReadAt(_ context.Context, name string, p []byte, offset int64) error {
	data, ok := s.files.Load(name)
	if !ok {
		return fs.ErrNotExist
	}
	s.read.Add(int64(len(p)))
	if copy(p, data.([]byte)[offset:]) < len(p) {
		return io.ErrUnexpectedEOF
	}
	return nil
}

func (s *memoryStore) List(context.Context) (map[string]int64, error) {
	sizes := map[string]int64{}
	for name, data := range s.files.Range {
		sizes[name.(string)] = int64(len(data.([]byte)))
		s.read.Add(int64(len(name.(string))))
	}
	return sizes, nil
}

func (s *memoryStore) Remove(_ context.Context, name string) error {
	s.files.Delete(name)
	return nil
}

// withCheckpointer runs a simulated job. Its ranks have no btl between them, so it does without package mpi.
func withCheckpointer(
	t *testing.T, n int, settings string, program func(context.Context, int, *checkpointer.Checkpointer) error,
) *fabric {
	f, hosts := &fabric{make([]tally, n), make([]chan net.Conn, n)}, make([]string, n)
	for i := range n {
		f.dials[i], hosts[i] = make(chan net.Conn, 64), fmt.Sprint(i/4)
	}
	simulated.Store(f)
	defer simulated.Store(nil)
	hub := bootstrap.NewHub(hosts)
	settings += " store=wrapped oob=simulated btl=self memory=none" +
		" oob_timeout=1h net_connect_timeout=10m checkpoint_timeout=1h store_timeout=1h"
	check(testjob.Each(context.WithoutCancel(t.Context()), n, func(ctx context.Context, rank int) error {
		setup := config.Config{Bootstrap: hub.Module(rank), StoreSettings: jobctl.StoreSettings, Inherit: restart.Inherit}
		for _, opt := range options(settings) {
			opt(&setup)
		}
		r, outcome := rte.Open(ctx, setup)
		if r == nil {
			return outcome.Err
		}
		c, err := checkpointer.Start(r.Context(), r, comm.NewWorld(r))
		if err == nil {
			err = c.Finish(r.Context(), program(r.Context(), rank, c))
			c.Close()
		}
		if _, lost := errors.AsType[*oobtree.LostError](err); err != nil && !lost {
			t.Errorf("rank %d: %v", rank, err)
		}
		return r.Close(err).Err
	}))
	return f
}

// restartCost returns what a restart of n ranks costs: the most that a rank other than 0 reads from the store,
// and the bytes that cross the oob per rank.
func restartCost(t *testing.T, n int) (stored, sent int64) {
	var files sync.Map
	var mu sync.Mutex
	var opened []*memoryStore
	useWrappedStore(t, func(snapshot.Store) snapshot.Store {
		mu.Lock()
		defer mu.Unlock()
		opened = append(opened, &memoryStore{files: &files})
		return opened[len(opened)-1]
	})
	program := func(ctx context.Context, rank int, c *checkpointer.Checkpointer) error {
		step, part := 0, []int{0}
		vars := []checkpoint.Var{checkpoint.Replicated("step", &step), checkpoint.Part("part", &part, rank, n)}
		switch restored, err := c.Protect(ctx, vars, func() error { return nil }); {
		case err != nil:
			return err
		case !restored:
			step, part[0] = 7, rank
			return c.Checkpoint(ctx)
		case step != 7 || part[0] != rank:
			return fmt.Errorf("rank %d has restored %d and %v", rank, step, part)
		}
		return nil
	}
	settings := "checkpoint_dir=" + t.TempDir()
	withCheckpointer(t, n, settings, program)
	opened = nil
	f := withCheckpointer(t, n, settings+" checkpoint_restart=true", program)
	var reads []int64
	for _, s := range opened {
		reads = append(reads, s.read.Load())
	}
	for i := range f.tallies {
		sent += f.tallies[i].bytes.Load()
	}
	slices.Sort(reads)
	stored, sent = reads[len(reads)-3], sent/int64(n) // Rank 0 opens the store twice, first for the parameters.
	t.Logf("%d ranks: a rank reads at most %d bytes from the store, and sends %d on average", n, stored, sent)
	return stored, sent
}

func TestRestartCostGrowsNoFasterThanLogN(t *testing.T) {
	smallStored, smallSent := restartCost(t, 64)
	stored, sent := restartCost(t, 4096) // The tree is twice as deep, so a rank's messages are relayed twice as often.
	if smallStored == 0 || stored > smallStored || sent > 2*smallSent {
		t.Errorf("from 64 ranks to 4096, reads grew from %d to %d, and messages from %d to %d",
			smallStored, stored, smallSent, sent)
	}
}
