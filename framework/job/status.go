package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mca/mca/checkpoint/codec"
	"github.com/mca/mca/framework/internal/jobctl"
	"github.com/mca/mca/framework/stream"
)

// answerTime is how long a rank's runtime may take to answer, and how long a look waits for a job to reopen.
const answerTime = 3 * time.Second

var (
	errSilent    = fmt.Errorf("no answer within %v; is it suspended?", answerTime)
	errRefused   = errors.New("it has ended, or is reopening its transports")
	errReopening = errors.New("the job is reopening its transports")
)

// Status asks every rank what it is doing. It waits a few seconds for a job that is
// reopening its transports, and then gives that as every rank's State.
func (j *Job) Status(ctx context.Context) ([]RankStatus, error) {
	all, err := poll[RankStatus](ctx, j, jobctl.StatusTag)
	unheard := "silent"
	if errors.Is(err, errReopening) {
		unheard, err = "reopening", nil
	}
	for rank := range all {
		all[rank].Rank, all[rank].State = rank, cmp.Or(all[rank].State, unheard)
	}
	return all, err
}

// Stacks returns each rank's goroutines as runtime.Stack prints them, or nil for one that does not answer.
func (j *Job) Stacks(ctx context.Context) ([][]byte, error) {
	all, err := poll[[]byte](ctx, j, jobctl.StackTag)
	if errors.Is(err, errReopening) {
		err = nil
	}
	return all, err
}

// poll asks every rank, and asks again if a reopening of the transports got in the way.
func poll[T any](ctx context.Context, j *Job, tag string) ([]T, error) {
	waiting, cancel := stream.WithWatchdog(ctx, answerTime, errReopening)
	defer cancel()
	for {
		j.rereadCard()
		if epoch := j.card.Epoch; !j.card.Reopening {
			all, whole, err := pollOnce[T](ctx, j, tag)
			if whole {
				return all, nil
			}
			j.rereadCard()
			// A job of an earlier release does not say that it is reopening.
			mayBeReopening := errors.Is(err, errRefused) && waiting.Err() == nil
			if !j.card.Reopening && j.card.Epoch == epoch && !mayBeReopening {
				return all, err
			}
		}
		if j.gone() {
			return nil, fmt.Errorf("job %s has ended", j.ID)
		}
		select {
		case <-time.After(pollTime / 4):
		case <-waiting.Done():
			if j.card.Reopening || ctx.Err() != nil {
				return make([]T, j.Ranks), context.Cause(waiting)
			}
		}
	}
}

// pollOnce asks every rank at once, and says whether all answered. One that does not gets the zero T.
func pollOnce[T any](ctx context.Context, j *Job, tag string) (all []T, whole bool, err error) {
	m, detach, err := j.attach(ctx)
	if err != nil {
		return nil, false, err
	}
	defer detach()
	ctx, cancel := stream.WithWatchdog(ctx, answerTime, errSilent)
	defer cancel()
	all = make([]T, j.Ranks)
	var answers atomic.Int64
	var wg sync.WaitGroup
	for rank := range all {
		if err := m.Send(rank, tag, []byte("answer")); err != nil {
			continue
		}
		wg.Go(func() {
			if reply, err := m.Recv(ctx, rank, "answer"); err == nil {
				if answer, err := codec.Decode[T](reply.Data); err == nil {
					all[rank] = answer
					answers.Add(1)
				}
			}
		})
	}
	wg.Wait()
	whole = int(answers.Load()) == j.Ranks
	if !whole && ctx.Err() == nil { // It was rank 0 that hung up, and no rank that was silent.
		return nil, false, fmt.Errorf("lost the link to job %s: %w", j.ID, errRefused)
	}
	return all, whole, nil
}
