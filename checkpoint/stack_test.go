package checkpoint_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/mca/mca/checkpoint"
)

var errLayer = errors.New("layer failed")

// recorder is a stack of oob, btl and coll whose step named failAt fails.
type recorder struct {
	*checkpoint.Stack
	steps  []string
	failAt string
}

func newRecorder() *recorder {
	r := &recorder{}
	var layers []checkpoint.Layer
	for _, name := range []string{"oob", "btl", "coll"} {
		layers = append(layers, checkpoint.Layer{Name: name, Enter: func(_ context.Context, s checkpoint.State) error {
			step := name + " " + string(s)
			r.steps = append(r.steps, step)
			if step == r.failAt {
				return errLayer
			}
			return nil
		}})
	}
	r.Stack = checkpoint.NewStack(hclog.NewNullLogger(), layers...)
	return r
}

func (r *recorder) expect(t *testing.T, state checkpoint.State, wantErr error, want string) {
	t.Helper()
	r.steps = nil
	err := r.Enter(t.Context(), state)
	if got := strings.Join(r.steps, ", "); got != want || !errors.Is(err, wantErr) {
		t.Fatalf("%s: got %q, %v; want %q, %v", state, got, err, want, wantErr)
	}
}

func TestOrderAndUnwinding(t *testing.T) {
	r := newRecorder()
	r.failAt = "coll restart"
	r.expect(t, checkpoint.Restart, errLayer, "oob restart, btl restart, coll restart, btl restart-pre, oob restart-pre")
	r.failAt = "oob checkpoint"
	r.expect(t, checkpoint.Restart, nil, "oob restart, btl restart, coll restart")
	r.expect(t, checkpoint.Checkpoint, errLayer,
		"coll checkpoint, btl checkpoint, oob checkpoint, btl continue, coll continue")
	r.failAt = "btl terminate"
	r.expect(t, checkpoint.Checkpoint, nil, "coll checkpoint, btl checkpoint, oob checkpoint")
	r.expect(t, checkpoint.Continue, nil, "oob continue, btl continue, coll continue")
	r.expect(t, checkpoint.Checkpoint, nil, "coll checkpoint, btl checkpoint, oob checkpoint")
	r.expect(t, checkpoint.RestartPre, nil, "coll restart-pre, btl restart-pre, oob restart-pre")
	r.expect(t, checkpoint.Restart, nil, "oob restart, btl restart, coll restart")
	r.expect(t, checkpoint.Terminate, errLayer, "coll terminate, btl terminate, oob terminate")
}

func TestIllegalMoves(t *testing.T) {
	r := newRecorder()
	refuse := func(states ...checkpoint.State) {
		for _, state := range states {
			r.steps = nil
			if err := r.Enter(t.Context(), state); err == nil || r.steps != nil {
				t.Errorf("%s to %s: error %v after steps %q", r.State(), state, err, r.steps)
			}
		}
	}
	refuse(checkpoint.Checkpoint, checkpoint.Continue, checkpoint.RestartPre, "nonsense")
	r.expect(t, checkpoint.Restart, nil, "oob restart, btl restart, coll restart")
	refuse(checkpoint.Restart, checkpoint.RestartPre, checkpoint.Continue)
	r.expect(t, checkpoint.Terminate, nil, "coll terminate, btl terminate, oob terminate")
	refuse(checkpoint.Restart, checkpoint.Terminate)
}
