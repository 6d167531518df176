package testjob

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"

	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/framework/internal/config"
)

// OneHost returns the hosts of n ranks that share one.
func OneHost(n int) []string { return slices.Repeat([]string{"here"}, max(n, 0)) }

// Job runs a job in this process, with rank i pretending to be on hosts[i].
// The function start runs one rank, and must apply inProcess to its Config.
// Job plays the launcher: the first failure ends the other ranks, and is the one returned.
func Job(
	ctx context.Context, hosts []string, stderr io.Writer,
	start func(ctx context.Context, inProcess func(*config.Config)) error,
) error {
	if len(hosts) == 0 {
		return errors.New("a job needs at least one rank")
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	j := &job{cancel: cancel, stderr: stderr, culprit: -1}
	hub := bootstrap.NewHub(hosts)
	errs := make([]error, len(hosts))
	var wg sync.WaitGroup
	for i := range hosts {
		wg.Go(func() {
			errs[i] = start(ctx, func(c *config.Config) {
				c.Bootstrap, c.Stderr = rankBootstrap{hub.Module(i), j, i}, j
				c.Exit = func(int) { runtime.Goexit() }
			})
		})
	}
	wg.Wait()
	if j.culprit < 0 {
		return errors.Join(errs...)
	}
	err := errs[j.culprit]
	if err == nil { // The rank aborted, so start never returned.
		err = errors.New(j.failure.Message)
	}
	if j.failure.Detail != "" {
		return fmt.Errorf("rank %d: %w\n%s", j.culprit, err, j.failure.Detail)
	}
	return fmt.Errorf("rank %d: %w", j.culprit, err)
}

// A job stands in for the launcher. It serialises the ranks' output, and remembers the first failure.
type job struct {
	cancel context.CancelFunc

	mu      sync.Mutex
	stderr  io.Writer
	culprit int // It is the rank that failed first, or -1.
	failure bootstrap.Failure
}

func (j *job) Write(p []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.stderr.Write(p)
}

// A rankBootstrap is one rank's bootstrap module. It reports a failure to the job.
type rankBootstrap struct {
	bootstrap.Module
	job  *job
	rank int
}

func (m rankBootstrap) Abort(f bootstrap.Failure) error {
	m.job.mu.Lock()
	defer m.job.mu.Unlock()
	if m.job.culprit < 0 {
		m.job.culprit, m.job.failure = m.rank, f
	}
	m.job.cancel()
	return nil
}
