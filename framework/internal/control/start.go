package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/internal/contact"
	"github.com/mca/mca/framework/internal/messenger"
	"github.com/mca/mca/framework/store"
	"github.com/mca/mca/params"
)

// A plan is rank 0's decision on how the run begins.
type plan struct {
	Candidates []int // the snapshots to try, newest first; none for a fresh start
	Finished   bool  // there is nothing left to do
	Err        string
	Misuse     bool
}

// Inherit returns the parameters that a restart takes over from its snapshot. It
// runs before any layer is open, and leaves it to begin to report what is wrong.
func Inherit(ctx context.Context, r *framework.Registry, s framework.Settings) []params.Setting {
	if store.Dir.Get(s.Params) == "" || !resume.Get(s.Params) && !restart.Get(s.Params) {
		return nil
	}
	files, modules, err := store.Open(ctx, r, s)
	if err != nil {
		return nil
	}
	defer modules.Close()
	d, err := snapshot.List(ctx, files)
	if err != nil {
		return nil
	}
	m, err := d.Newest(ctx, chosenSnapshot.Get(s.Params))
	if err != nil { // a job that has been started again may have pruned the chosen one
		m, err = d.Newest(ctx, 0)
	}
	if err != nil || m == nil {
		return nil
	}
	return m.Settings()
}

// describeRun returns what a manifest records of the job.
func (c *Control) describeRun() snapshot.Run {
	handoff := c.rt.Handoff()
	run := snapshot.Run{Job: c.rt.ID.Job, Programs: handoff.Programs, Dir: handoff.WorkDir, Params: map[string]string{}}
	if run.Programs == nil {
		argv := slices.Clone(os.Args)
		if path, err := os.Executable(); err == nil { // a launcher may have searched where we would not
			argv[0] = path
		}
		run.Programs = []snapshot.Program{{Ranks: c.rt.ID.Size, Argv: argv}}
		run.Dir, _ = os.Getwd() // a restart says so if it needs one
	}
	for _, e := range c.params().Entries() {
		if kind := e.Setting.Source.Kind; !e.Place && kind >= params.FromSnapshot && kind < params.FromOverride {
			run.Params[e.Name] = e.Value
		}
	}
	return run
}

// Restarting reports whether Protect is going to restore.
func (c *Control) Restarting() bool { return len(c.plan.Candidates) > 0 }

// AlreadyFinished reports whether the job was resumed after it had run to its end.
func (c *Control) AlreadyFinished() bool { return c.plan.Finished }

func (c *Control) begin(ctx context.Context) (err error) {
	if c.rt.ID.Rank == 0 {
		c.coord = newCoordinator(c)
		if c.plan, err = c.coord.takeDirectory(ctx); err != nil {
			_, c.plan.Misuse = errors.AsType[*params.Error](err)
			c.plan.Err = err.Error()
		} else {
			c.coord.open()
		}
	}
	// Rank 0 is the root, so its value is the one that survives.
	c.plan, err = messenger.Reduce(ctx, c.rt.World("plan"), c.plan, func(a, _ plan) plan { return a })
	if c.plan.Misuse {
		return params.Errorf("%s", c.plan.Err)
	}
	return cmp.Or(err, jobWide(c.plan.Err))
}

// takeDirectory decides how the run begins, and takes the checkpoint directory for it.
func (d *coordinator) takeDirectory(ctx context.Context) (p plan, err error) {
	set, dir := d.params(), d.Dir()
	resuming, restarting := resume.Get(set), restart.Get(set)
	if dir == "" {
		if resuming || restarting {
			return p, params.Errorf("there is nothing to resume from; add --param checkpoint_dir=DIR")
		}
		return p, nil
	}
	if d.lockFile, err = contact.Lock(dir, d.rt.ID.Job, d.rt.Handoff().Rerun > 0); errors.Is(err, contact.ErrBusy) {
		return p, params.Errorf("%s is in use by another running job (mca ps %[1]s shows it); stop that, or choose another checkpoint_dir", dir)
	}
	if d.listing, err = snapshot.List(ctx, d.rt.Store); err != nil {
		return p, fmt.Errorf("cannot read %s: %w", dir, err)
	}
	switch job, run := d.listing.Owner(ctx); {
	case job != d.rt.ID.Job || d.rt.Handoff().Rerun+run == 0:
		p, err = d.decide(ctx, resuming && !restarting, restarting)
	case run < d.rt.Handoff().Rerun:
		p, err = d.succeed(ctx)
	default:
		err = snapshot.ErrSuperseded
	}
	if err != nil || p.Finished {
		return p, err
	}
	if err := d.claim(ctx); err != nil { // a snapshot will try again
		d.log().Warn("snapshots cannot be written", "checkpoint_dir", dir, "error", err)
	}
	return p, nil
}

func (d *coordinator) decide(ctx context.Context, resuming, restarting bool) (p plan, err error) {
	dir, numbers := d.Dir(), d.listing.Numbers
	if earlier, finished := d.listing.Finished(ctx); resuming && finished {
		return plan{Finished: true}, d.sameArguments(earlier)
	}
	switch {
	case len(numbers) == 0 && restarting:
		return p, fmt.Errorf("there is no snapshot in %s", dir)
	case len(numbers) == 0:
		return p, nil
	case !resuming && !restarting:
		return p, params.Errorf("%s already holds snapshots; go on from them with mca restart %[1]s or mca run --resume, or choose another checkpoint_dir", dir)
	}
	chosen := chosenSnapshot.Get(d.params())
	m, err := d.listing.Newest(ctx, chosen)
	if err == nil {
		err = d.distrust(m)
	}
	if err != nil {
		return p, fmt.Errorf("cannot restart from %s: %w", dir, err)
	}
	if chosen > 0 {
		numbers = []int{chosen}
	}
	if err := m.CheckRanks(d.rt.ID.Size); err != nil {
		return p, params.Errorf("%w", err)
	}
	if resuming {
		err = d.sameArguments(m.Run)
	}
	return plan{Candidates: numbers}, err
}

// distrust refuses a snapshot that another user could have planted, unless it was asked for by number.
func (c *Control) distrust(m *snapshot.Manifest) error {
	if m.Number == chosenSnapshot.Get(c.params()) {
		return nil
	}
	return m.Foreign
}

// succeed decides for a run that the launcher has started in place of the directory's last.
func (d *coordinator) succeed(ctx context.Context) (p plan, err error) {
	if _, finished := d.listing.Finished(ctx); finished || len(d.listing.Numbers) == 0 {
		return plan{Finished: finished}, nil
	}
	if chosen := chosenSnapshot.Get(d.params()); chosen > 0 {
		d.listing.Numbers = slices.DeleteFunc(d.listing.Numbers, func(number int) bool {
			m, err := d.listing.Manifest(ctx, number)
			return number != chosen && (err != nil || m.Job != d.rt.ID.Job)
		})
	}
	for _, number := range d.rt.Handoff().Avoid {
		if i := slices.Index(d.listing.Numbers, number); i >= 0 && len(d.listing.Numbers) > 1 {
			d.listing.Numbers, d.damaged[number] = slices.Delete(d.listing.Numbers, i, i+1), true
		}
	}
	m, err := d.listing.Newest(ctx, 0)
	if err != nil || m == nil {
		return p, fmt.Errorf("cannot restart from %s: %w", d.Dir(), cmp.Or(err, fs.ErrNotExist))
	}
	if err := m.CheckRanks(d.rt.ID.Size); err != nil {
		return p, params.Errorf("%w", err)
	}
	return plan{Candidates: d.listing.Numbers}, nil
}

// sameArguments lets the program move or be rebuilt.
func (d *coordinator) sameArguments(earlier snapshot.Run) error {
	now := d.describeRun()
	if slices.EqualFunc(earlier.Programs, now.Programs, func(a, b snapshot.Program) bool { return len(a.Argv) > 0 && slices.Equal(a.Argv[1:], b.Argv[1:]) }) {
		return nil
	}
	remedy := "choose another checkpoint_dir"
	if len(d.listing.Numbers) > 0 {
		remedy += ", or go on regardless with mca restart " + d.Dir() + " PROGRAM ARG..."
	}
	return params.Errorf("cannot resume with changed arguments: %s was run as %q, not %q; %s", d.Dir(), earlier.CommandLine(), now.CommandLine(), remedy)
}

func (d *coordinator) claim(ctx context.Context) (err error) {
	if d.tenure == nil {
		d.tenure, err = d.listing.Claim(ctx, d.rt.ID.Job, d.rt.Handoff().Rerun)
	}
	return err
}
