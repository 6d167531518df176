package recovery

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/cmd/internal/launcher/blame"
	"github.com/mca/mca/cmd/internal/launcher/placement"
	"github.com/mca/mca/framework/job"
)

var (
	crash   = blame.Result{Status: 137, Crash: true}
	failure = blame.Result{Status: 3}
)

// spec returns a run on hosts a and b, which have two slots each. It has a program for each rank count.
func spec(ranks ...int) placement.RunSpec {
	s := placement.RunSpec{Hosts: []placement.Host{{Name: "a", Slots: 2}, {Name: "b", Slots: 2}}}
	for _, n := range ranks {
		s.Programs = append(s.Programs, snapshot.Program{Ranks: n})
	}
	return s
}

func TestDecide(t *testing.T) {
	earlier, stopped := spec(4), job.Progress{Stopped: true}
	spare, onTrial := Policy{MaxRestarts: 1}, Policy{MaxRestarts: 1, Fallback: &earlier}
	for name, c := range map[string]struct {
		policy Policy
		run    Run
		action Action
		status int
	}{
		"success":                   {onTrial, Run{}, Finish, 0},
		"a chosen failure":          {spare, Run{Result: failure}, Finish, 3},
		"a crash":                   {spare, Run{Result: crash}, Restart, 137},
		"no restarts allowed":       {Policy{}, Run{Result: crash}, Finish, 137},
		"no restarts left":          {Policy{MaxRestarts: 1, Restarts: 1}, Run{Result: crash}, GiveUp, 137},
		"a crash after Ctrl-C":      {onTrial, Run{Result: crash, Final: true}, Finish, 137},
		"a stop":                    {spare, Run{Progress: stopped}, Finish, 75},
		"an early stop":             {onTrial, Run{Result: blame.Result{Status: 75}}, Finish, 75},
		"a crash after a stop":      {spare, Run{Result: crash, Progress: stopped}, Finish, 75},
		"a failure after a stop":    {spare, Run{Result: failure, Progress: stopped}, Finish, 3},
		"a failure after shrinking": {onTrial, Run{Result: failure}, FallBack, 3},
		"a crash after shrinking":   {onTrial, Run{Result: crash}, Restart, 137},
		"a crash after migrating":   {onTrial, Run{Result: crash, Migrated: true}, FallBack, 137},
	} {
		before := c.policy.Restarts
		d := c.policy.Decide(c.run)
		if d.Action != c.action || d.Result.Status != c.status {
			t.Errorf("%s: got %+v, want action %d and status %d", name, d, c.action, c.status)
		}
		if used := c.policy.Restarts > before; used != (c.action == Restart) {
			t.Errorf("%s: the restarts went from %d to %d", name, before, c.policy.Restarts)
		}
		if c.action == FallBack && (!reflect.DeepEqual(d.Spec, earlier) || d.Shrink || d.Pause != 0) {
			t.Errorf("%s: got %+v, want the earlier run at once", name, d)
		}
	}
}

func TestARestartLeavesOutLostHosts(t *testing.T) {
	for ranks, shrink := range map[int]bool{4: true, 5: false} {
		p := Policy{MaxRestarts: 1}
		d := p.Decide(Run{Spec: spec(ranks), Result: crash, LostHosts: []string{"a"}})
		if !slices.Equal(d.Spec.Hosts, spec().Hosts[1:]) || d.Spec.Ranks() != ranks || d.Shrink != shrink {
			t.Errorf("%d ranks: got %+v", ranks, d)
		}
	}
}

func TestRepeatedCrashes(t *testing.T) {
	const ms = time.Millisecond
	p := Policy{MaxRestarts: 100}
	for i, c := range []struct {
		from, saved int
		hostsFailed bool
		pause       time.Duration
		avoid       int
	}{
		{},
		{pause: 100 * ms},
		{saved: 1},
		{from: 1, saved: 2},
		{from: 2, pause: 100 * ms},
		{from: 2, hostsFailed: true, pause: 200 * ms},
		{from: 2, pause: 400 * ms, avoid: 2},
		{from: 2, pause: 800 * ms},
		{from: 1, pause: 1600 * ms},
		{from: 1, saved: 3},
	} {
		progress := job.Progress{From: c.from, Saved: c.saved}
		d := p.Decide(Run{Result: crash, Progress: progress, HostsFailed: c.hostsFailed})
		if d.Pause != c.pause || d.Avoid != c.avoid {
			t.Errorf("crash %d: got pause %v and avoid %d, want %v and %d", i, d.Pause, d.Avoid, c.pause, c.avoid)
		}
	}
	if got := backOff(1000); got != 51200*ms {
		t.Errorf("the longest pause is %v", got)
	}
}

func TestFit(t *testing.T) {
	capped := spec(6)
	capped.Hosts[0].Max, capped.Hosts[1].Max = 2, 2
	for name, c := range map[string]struct {
		spec          placement.RunSpec
		saved, shrink bool
		ranks         int
	}{
		"enough slots":       {spec(3), true, true, 3},
		"too few slots":      {spec(6), true, true, 4},
		"no snapshot":        {spec(6), false, true, 6},
		"max_slots":          {capped, false, true, 4},
		"no leave to shrink": {spec(6), true, false, 6},
		"two programs":       {spec(3, 3), true, true, 6},
	} {
		p, whole := Policy{Saved: c.saved, Fallback: &placement.RunSpec{}}, c.spec.Ranks()
		if got := p.Fit(c.spec, c.shrink).Ranks(); got != c.ranks {
			t.Errorf("%s: got %d ranks, want %d", name, got, c.ranks)
		}
		if shrunk := c.ranks < whole; shrunk != (p.Fallback != nil) || shrunk && p.Fallback.Ranks() != whole {
			t.Errorf("%s: the fallback is %+v", name, p.Fallback)
		}
	}
}
