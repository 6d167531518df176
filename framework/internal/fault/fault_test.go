package fault

import (
	"errors"
	"fmt"
	"syscall"
	"testing"

	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/params"
)

func TestOfKeepsTheKindOfAWrappedError(t *testing.T) {
	for want, err := range map[Kind]error{
		Unreachable: &Error{Kind: Unreachable},
		Damage:      &snapshot.DamageError{},
		Failed:      errors.New("no luck"),
		Usage:       params.Errorf("no such btl"),
	} {
		err = fmt.Errorf("opening: %w", err)
		got := Of(3, err)
		if *got != (Error{want, 3, err.Error()}) {
			t.Errorf("%v became %#v; want kind %d", err, got, want)
		}
		if _, usage := errors.AsType[*params.Error](got); usage != (want == Usage) {
			t.Errorf("kind %d unwraps to a *params.Error: %v", want, usage)
		}
	}
	if got := Of(3, nil); got != nil {
		t.Errorf("success became %#v", got)
	}
}

func TestTheRemedyForFewDescriptorsCrossesRanksOnce(t *testing.T) {
	got := Message(Of(1, fmt.Errorf("socket: %w", syscall.EMFILE)))
	if want := "socket: too many open files; raise the limit with ulimit -n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
