package jobctl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mca/mca/checkpoint/codec"
	"github.com/mca/mca/framework/internal/oobtree"
	"github.com/mca/mca/framework/stream"
)

// maxStacks is the most bytes of goroutine stacks that a rank sends.
const maxStacks = 1 << 20

// ServeStatus has a rank answer Client.Status and Client.Stacks. A failure to send means that the tool has gone.
func ServeStatus(m *oobtree.Messenger, status func() RankStatus) {
	m.Handle(statusTag, func(ask oobtree.Message) { _ = oobtree.SendValue(m, ask.Origin, string(ask.Data), status()) })
	m.Handle(stacksTag, func(ask oobtree.Message) {
		dump := make([]byte, maxStacks)
		_ = oobtree.SendValue(m, ask.Origin, string(ask.Data), dump[:runtime.Stack(dump, true)])
	})
}

// answerTime is how long a rank's runtime may take to answer, and how long a tool waits for a job to reopen.
const answerTime = 3 * time.Second

var (
	errSilent    = fmt.Errorf("no answer within %v; is it suspended?", answerTime)
	errRefused   = errors.New("it has ended, or is reopening its transports")
	errReopening = errors.New("the job is reopening its transports")
)

// Status asks every rank what it is doing. It waits a few seconds for a job that is
// reopening its transports, and then gives that as every rank's State.
func (c *Client) Status(ctx context.Context) ([]RankStatus, error) {
	all, err := askAll[RankStatus](ctx, c, statusTag)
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
func (c *Client) Stacks(ctx context.Context) ([][]byte, error) {
	all, err := askAll[[]byte](ctx, c, stacksTag)
	if errors.Is(err, errReopening) {
		err = nil
	}
	return all, err
}

// askAll asks every rank, and asks again if a reopening of the transports got in the way.
func askAll[T any](ctx context.Context, c *Client, tag string) ([]T, error) {
	waiting, cancel := stream.WithWatchdog(ctx, answerTime, errReopening)
	defer cancel()
	for {
		c.rereadContact()
		if epoch := c.Contact.Epoch; !c.Contact.Reopening {
			all, whole, err := askAllOnce[T](ctx, c, tag, []byte(answerTag), answerTime)
			if whole {
				return all, nil
			}
			c.rereadContact()
			// A job of an earlier release does not say that it is reopening.
			mayBeReopening := errors.Is(err, errRefused) && waiting.Err() == nil
			if !c.Contact.Reopening && c.Contact.Epoch == epoch && !mayBeReopening {
				return all, err
			}
		}
		if c.Gone() {
			return nil, fmt.Errorf("job %s has ended", c.Contact.ID)
		}
		select {
		case <-time.After(replyPoll / 4):
		case <-waiting.Done():
			if c.Contact.Reopening || ctx.Err() != nil {
				return make([]T, c.Contact.Ranks), context.Cause(waiting)
			}
		}
	}
}

// askAllOnce asks every rank at once, and says whether all answered. One that does not gets the zero T.
func askAllOnce[T any](
	ctx context.Context, c *Client, tag string, question []byte, patience time.Duration,
) (all []T, whole bool, err error) {
	m, detach, err := c.attach(ctx)
	if err != nil {
		return nil, false, err
	}
	defer detach()
	ctx, cancel := stream.WithWatchdog(ctx, patience, errSilent)
	defer cancel()
	all = make([]T, c.Contact.Ranks)
	var answers atomic.Int64
	var wg sync.WaitGroup
	for rank := range all {
		if err := m.Send(rank, tag, question); err != nil {
			continue
		}
		wg.Go(func() {
			if reply, err := m.Recv(ctx, rank, answerTag); err == nil {
				if answer, err := codec.Decode[T](reply.Data); err == nil {
					all[rank] = answer
					answers.Add(1)
				}
			}
		})
	}
	wg.Wait()
	whole = int(answers.Load()) == c.Contact.Ranks
	if !whole && ctx.Err() == nil { // It was rank 0 that hung up, and no rank that was silent.
		return nil, false, fmt.Errorf("lost the link to job %s: %w", c.Contact.ID, errRefused)
	}
	return all, whole, nil
}
