package memorytest

import (
	"context"
	"errors"
	"testing"

	"github.com/mca/mca/checkpoint"
	"github.com/mca/mca/framework/internal/testjob"
	"github.com/mca/mca/framework/memory"
)

// RunSubscriber checks that a subscriber takes a rank's memory events and checkpoint states without
// failing or hanging. It does not check what the subscriber does with them.
func RunSubscriber(t *testing.T, c memory.SubscriberComponent, params ...string) {
	t.Helper()
	testjob.Test(t, subscriberCases(c, params))
}

// CheckSubscriber runs the same cases as RunSubscriber outside a test. It passes each case's outcome to report.
func CheckSubscriber(
	ctx context.Context, c memory.SubscriberComponent, report func(name string, err error), params ...string,
) {
	testjob.Check(ctx, subscriberCases(c, params), report)
}

func subscriberCases(c memory.SubscriberComponent, params []string) []testjob.Case {
	return []testjob.Case{{Name: "Life", Check: func(ctx context.Context) error {
		modules, _, err := testjob.Open(ctx, memory.Subscribers, c, params)
		if err != nil || len(modules.Modules) == 0 {
			return errors.Join(errors.New("it does not open"), err)
		}
		module, space := modules.Modules[0].Module, memory.NewSpace(memory.Calls)
		defer space.Close()
		defer space.Subscribe(module)()
		for _, state := range []checkpoint.State{
			checkpoint.Restart, checkpoint.Checkpoint, checkpoint.Continue,
			checkpoint.Checkpoint, checkpoint.RestartPre, checkpoint.Restart,
		} {
			err = errors.Join(err, modules.Enter(ctx, state), testjob.Each(ctx, 4, func(context.Context, int) error {
				mem, err := space.Alloc(size)
				if err != nil {
					return err
				}
				return space.Free(mem)
			}))
		}
		return errors.Join(err, modules.Enter(ctx, checkpoint.Terminate), module.Close(), module.Close())
	}}}
}
