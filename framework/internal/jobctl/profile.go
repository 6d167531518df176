package jobctl

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"runtime/pprof"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mca/mca/checkpoint/codec"
	"github.com/mca/mca/framework/internal/oobtree"
)

var errReplaced = errors.New("a later mca profile has taken its place")

// ServeProfile has a rank answer Client.Profile until ctx ends. A request ends the one before it, whose tool may have
// been interrupted long before its time is up.
func ServeProfile(ctx context.Context, m *oobtree.Messenger) {
	var endLatest atomic.Pointer[context.CancelCauseFunc]
	var profiler sync.Mutex
	m.Handle(profileTag, func(ask oobtree.Message) {
		ctx, end := context.WithCancelCause(ctx)
		if endEarlier := endLatest.Swap(&end); endEarlier != nil {
			(*endEarlier)(errReplaced)
		}
		go func() {
			defer end(nil)
			profiler.Lock()
			defer profiler.Unlock()
			length, err := codec.Decode[time.Duration](ask.Data)
			reply := RankProfile{Host: Self().Host}
			if err == nil {
				reply.Data, err = profile(ctx, length)
			}
			if err != nil {
				reply.Err = err.Error()
			}
			_ = oobtree.SendValue(m, ask.Origin, answerTag, reply) // The tool may have gone.
		}()
	})
}

func profile(ctx context.Context, length time.Duration) ([]byte, error) {
	// The profiler's signal would interrupt a C program, whose signals are its own.
	library := debug.BuildSetting{Key: "-buildmode", Value: "c-shared"}
	if build, ok := debug.ReadBuildInfo(); ok && slices.Contains(build.Settings, library) {
		return nil, errors.New("it is no Go program; use perf")
	}
	var out bytes.Buffer
	if err := pprof.StartCPUProfile(&out); err != nil {
		return nil, errors.New("the program is profiling itself; try again when that has ended")
	}
	select {
	case <-time.After(length):
	case <-ctx.Done():
	}
	pprof.StopCPUProfile()
	if errors.Is(context.Cause(ctx), errReplaced) {
		return nil, errReplaced
	}
	return out.Bytes(), nil
}

// Profile returns each rank's CPU profile over the time to come.
func (c *Client) Profile(ctx context.Context, length time.Duration) ([]RankProfile, error) {
	question, _ := codec.Encode(&length) // A number always encodes.
	// A rank that computes can be slow to start and to stop its profiler.
	all, _, err := askAllOnce[RankProfile](ctx, c, profileTag, question, length+3*answerTime)
	if errors.Is(err, errRefused) {
		err = fmt.Errorf("job %s ended or reopened its transports before the profile was complete", c.Contact.ID)
	}
	for rank := range all {
		if all[rank].Data == nil && all[rank].Err == "" {
			all[rank].Err = "it does not answer; is it suspended, or built with an older mca?"
		}
	}
	return all, err
}
