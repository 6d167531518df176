package jobctl

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// Where there is no link, a tool leaves ID.request for rank 0, or ID.move for the launcher, in a directory that both
// can see. The server takes the file by removing it, and answers in ID.reply.
const (
	requestExt = ".request"
	moveExt    = ".move"
	replyExt   = ".reply"
)

// replyPoll is how often a tool looks for its reply.
const replyPoll = 20 * time.Millisecond

// Poll calls look every period, on a goroutine of its own, until stop is called.
func Poll(period time.Duration, look func()) (stop func()) {
	stopped := make(chan struct{})
	var polling sync.WaitGroup
	polling.Go(func() {
		for {
			select {
			case <-time.After(period):
				look()
			case <-stopped:
				return
			}
		}
	})
	return func() {
		close(stopped)
		polling.Wait()
	}
}

// collect takes those requests of one kind in dir that are meant for the caller.
func collect[T any](dir, ext string, mine func(T) bool) (requests []T) {
	for _, path := range filesWithExt(dir, ext) {
		if r, err := readJSON[T](path); err == nil && mine(r) && os.Remove(path) == nil {
			requests = append(requests, r)
		}
	}
	return requests
}

// CollectMoves takes the requests to move a job that have been left in dir.
func CollectMoves(dir, job string) []Move {
	return collect(dir, moveExt, func(m Move) bool { return m.Job == job })
}

func replyFile(dir, id string) string { return filepath.Join(dir, filepath.Base(id)+replyExt) }

// WriteReply leaves the outcome of a request in dir.
func WriteReply(dir, id string, r Reply) error { return writeJSON(replyFile(dir, id), r) }

// awaitReply takes the reply that WriteReply leaves. It gives up once check says why none is going to come.
func awaitReply(ctx context.Context, dir, id string, check func() error) (Reply, error) {
	for {
		hopeless := check() // This comes first, since a job replies before it goes.
		if reply, err := readJSON[Reply](replyFile(dir, id)); err == nil {
			os.Remove(replyFile(dir, id))
			return reply, nil
		}
		if hopeless != nil {
			return Reply{}, hopeless
		}
		select {
		case <-time.After(replyPoll):
		case <-ctx.Done():
			return Reply{}, ctx.Err()
		}
	}
}
