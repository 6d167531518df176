package pmi2

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/framework/stream"
	"github.com/mca/mca/params"
)

var timeout = params.Duration(params.Spec{
	Name: "bootstrap_pmi2_timeout", Default: "10m", Min: "10ms", Level: params.Tuner, Place: true,
	Help: "How long a rank waits for the others to start.",
})

const (
	// failedKey holds the number of a rank that failed during start-up.
	failedKey = "failed"
	// slowStart is how long ranks wait for each other before the user hears of it.
	slowStart = 10 * time.Second
	hint      = "srun does not end a step when a task exits before it has joined, unless it has --kill-on-bad-exit"
)

// A module keeps ranks from waiting for one that has failed during start-up. By default srun lets the others
// run on, and they cannot watch each other until they have traded addresses in the first fence after Join.
//
// A rank that fails before that fence therefore still enters it, and leaves word there. PMI's own abort is
// not used, because it kills all ranks and loses the exit status.
type module struct {
	bootstrap.Module
	server   *server
	settings framework.Settings
	rank     int
	starting bool // It is set from the end of Join until the first fence.
	failed   atomic.Bool
}

// await runs a step of start-up within the time limit, since a rank that has died leaves no word.
func (m *module) await(ctx context.Context, step func(context.Context) error) error {
	limit := timeout.Get(m.settings.Params)
	ctx, cancel := stream.WithWatchdog(ctx, limit,
		fmt.Errorf("not all ranks started within %s=%v; %s", timeout.Name, limit, hint))
	defer cancel()
	// Only the first and the last rank warn. They are the least likely to have failed together.
	size, _ := strconv.Atoi(os.Getenv("PMI_SIZE")) // Join checks it.
	if rank := os.Getenv("PMI_RANK"); rank == "0" || rank == strconv.Itoa(size-1) {
		defer time.AfterFunc(slowStart, func() { m.settings.Log.Warn("still waiting for other ranks; " + hint) }).Stop()
	}
	return step(ctx)
}

func (m *module) Join(ctx context.Context) (id bootstrap.Identity, err error) {
	err = m.await(ctx, func(ctx context.Context) (err error) {
		id, err = m.Module.Join(ctx)
		return err
	})
	if err != nil {
		_ = m.Abort(bootstrap.Failure{}) // It cannot fail, and keeps Close from talking to the server.
	}
	m.rank, m.starting = id.Rank, err == nil
	return id, err
}

func (m *module) Fence(ctx context.Context) error {
	if !m.starting {
		return m.Module.Fence(ctx)
	}
	m.starting = false
	if err := m.await(ctx, m.Module.Fence); err != nil {
		return err
	}
	rank, found, err := m.server.Get(failedKey)
	if found {
		return fmt.Errorf("lost rank %s while the job was starting", rank)
	}
	return err
}

func (m *module) Abort(f bootstrap.Failure) error {
	m.failed.Store(true)
	return m.Module.Abort(f)
}

func (m *module) Close() (err error) {
	if m.starting && m.failed.Load() {
		if err = m.server.Put(failedKey, strconv.Itoa(m.rank)); err == nil {
			err = m.await(context.Background(), m.Module.Fence)
		}
	}
	m.starting = false
	return errors.Join(err, m.Module.Close())
}
