package checkpointer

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
	"github.com/mca/mca/framework/internal/config"
	"github.com/mca/mca/framework/internal/jobctl"
	"github.com/mca/mca/framework/internal/oobtree"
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

// Inherit returns the parameters that a restart takes over from its snapshot. It runs before any layer is
// open. It fails if the store does, since that may pass, and leaves it to begin to report what else is wrong.
func Inherit(ctx context.Context, r *framework.Registry, s framework.Settings) ([]params.Setting, error) {
	dir := store.Dir.Get(s.Params)
	if dir == "" || !config.Resume.Get(s.Params) && !config.Restart.Get(s.Params) {
		return nil, nil
	}
	files, modules, err := store.Open(ctx, r, s)
	if err != nil {
		return nil, err
	}
	defer modules.Close()
	d, err := snapshot.List(ctx, files)
	if err != nil {
		return nil, jobWide(fmt.Sprintf("cannot read %s: %v", dir, err))
	}
	number := config.Snapshot.Get(s.Params)
	if !slices.Contains(d.Numbers, number) { // A job that has been started again may have pruned it.
		number = 0
	}
	switch m, err := d.Newest(ctx, number); {
	case m != nil:
		return m.Settings(), nil
	case err != nil && !isDamage(err):
		return nil, jobWide(fmt.Sprintf("cannot restart from %s: %v", dir, err))
	}
	return nil, nil
}

func isDamage(err error) bool {
	_, damaged := errors.AsType[*snapshot.DamageError](err)
	return damaged
}

// describeRun returns what a manifest records of the job.
func (c *Control) describeRun() snapshot.Run {
	handoff := c.rt.Handoff()
	run := snapshot.Run{
		Job: c.rt.ID.Job, Programs: handoff.Programs, Dir: handoff.WorkDir,
		CheckpointDir: c.Dir(), Params: map[string]string{},
	}
	// A handoff may be another job's, if one of its ranks started this program.
	unfit := func(p snapshot.Program) bool { return len(p.Argv) == 0 || p.Ranks < 1 || p.Ranks > c.rt.ID.Size }
	if len(run.Programs) == 0 || slices.ContainsFunc(run.Programs, unfit) {
		argv := slices.Clone(os.Args)
		if path, err := os.Executable(); err == nil { // a launcher may have searched where we would not
			argv = slices.Replace(argv, 0, min(len(argv), 1), path)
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
	c.plan, err = oobtree.Reduce(ctx, c.rt.World("plan"), c.plan, func(a, _ plan) plan { return a })
	if c.plan.Misuse {
		return params.Errorf("%s", c.plan.Err)
	}
	return cmp.Or(err, jobWide(c.plan.Err))
}

// takeDirectory decides how the run begins, and takes the checkpoint directory for it.
func (d *coordinator) takeDirectory(ctx context.Context) (p plan, err error) {
	set, dir := d.params(), d.Dir()
	resuming, restarting := config.Resume.Get(set), config.Restart.Get(set)
	if dir == "" {
		if resuming || restarting {
			return p, params.Errorf("there is nothing to resume from; add --param checkpoint_dir=DIR")
		}
		return p, nil
	}
	rerun := d.rt.Handoff().Rerun
	d.lockFile, err = jobctl.Lock(dir, d.rt.ID.Job, rerun > 0)
	busy := errors.Is(err, jobctl.ErrBusy)
	inUse := params.Errorf("%s is in use by another running job (mca ps %[1]s shows it); "+
		"stop that, or choose another checkpoint_dir", dir)
	if busy && rerun == 0 {
		return p, inUse
	}
	if d.listing, err = snapshot.List(ctx, d.rt.Store); err != nil {
		return p, fmt.Errorf("cannot read %s: %w", dir, err)
	}
	switch job, run, readErr := d.listing.ReadOwner(ctx); {
	case readErr != nil:
		err = fmt.Errorf("cannot read %s: %w", dir, readErr)
	case busy && job != d.rt.ID.Job: // Otherwise an earlier run of this job holds a lock file of the user's.
		err = inUse
	case job != d.rt.ID.Job || rerun+run == 0:
		p, err = d.decide(ctx, resuming && !restarting, restarting)
	case run < rerun:
		p, err = d.succeed(ctx)
	default:
		err = snapshot.ErrSuperseded
	}
	if err != nil || p.Finished {
		return p, err
	}
	if d.rt.Handoff().Saved && len(p.Candidates) == 0 {
		return p, fmt.Errorf("the job has taken snapshots, and none is in %s on host %s; "+
			"all hosts must share checkpoint_dir", dir, jobctl.Self().Host)
	}
	if len(p.Candidates) > 0 {
		// A claim would make a finished job an unfinished one, so it waits until the restore is sure.
		if d.finished, _ = d.listing.ReadFinished(ctx); d.finished != nil {
			return p, nil
		}
	}
	if err := d.claim(ctx); errors.Is(err, snapshot.ErrSuperseded) {
		return p, fmt.Errorf("%s: %w", dir, err)
	} else if err != nil { // a snapshot will try again
		d.log().Warn("snapshots cannot be written", "checkpoint_dir", dir, "error", err)
	}
	return p, nil
}

func (d *coordinator) decide(ctx context.Context, resuming, restarting bool) (p plan, err error) {
	dir, numbers := d.Dir(), d.listing.Numbers
	if err := jobctl.CheckStore(dir, d.listing); err != nil && (resuming || restarting) {
		return p, err
	} else if err != nil {
		d.log().Warn("starting afresh, though earlier snapshots are in another store", "checkpoint_dir", dir)
	}
	if resuming {
		if earlier, err := d.listing.ReadFinished(ctx); err != nil {
			return p, fmt.Errorf("cannot resume from %s: %w", dir, err)
		} else if earlier != nil {
			return plan{Finished: true}, d.sameArguments(*earlier)
		}
	}
	switch {
	case len(numbers) == 0 && restarting:
		return p, fmt.Errorf("there is no snapshot in %s", dir)
	case len(numbers) == 0:
		if resuming && d.listing.Unpublished > 1 { // A first snapshot may simply never have been finished.
			d.log().Warn("starting afresh: there is data of earlier snapshots, but their manifests are gone",
				"checkpoint_dir", dir)
		}
		return p, nil
	case !resuming && !restarting:
		return p, params.Errorf("%s already holds snapshots; go on from them with mca restart %[1]s or mca run --resume, or choose another checkpoint_dir", dir)
	}
	chosen := config.Snapshot.Get(d.params())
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
	if m.Number == config.Snapshot.Get(c.params()) {
		return nil
	}
	return m.Foreign
}

// succeed decides for a run that the launcher has started in place of the directory's last.
func (d *coordinator) succeed(ctx context.Context) (p plan, err error) {
	finished, err := d.listing.ReadFinished(ctx)
	if err != nil {
		return p, fmt.Errorf("cannot restart from %s: %w", d.Dir(), err)
	}
	if finished != nil || len(d.listing.Numbers) == 0 {
		return plan{Finished: finished != nil}, nil
	}
	if chosen := config.Snapshot.Get(d.params()); chosen > 0 {
		if d.listing.Numbers, err = d.descendants(ctx, chosen); err != nil {
			return p, fmt.Errorf("cannot restart from %s: %w", d.Dir(), err)
		}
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

// descendants returns the numbers of the chosen snapshot and of those that this job has taken since.
func (d *coordinator) descendants(ctx context.Context, chosen int) (numbers []int, err error) {
	for _, number := range d.listing.Numbers {
		m, err := d.listing.Manifest(ctx, number)
		if err != nil && !isDamage(err) {
			return nil, err
		}
		if number == chosen || err == nil && m.Job == d.rt.ID.Job {
			numbers = append(numbers, number)
		}
	}
	return numbers, nil
}

// equalArguments lets the program move or be rebuilt.
func equalArguments(earlier, now snapshot.Run) bool {
	return slices.EqualFunc(earlier.Programs, now.Programs, func(a, b snapshot.Program) bool {
		return len(a.Argv) > 0 && len(b.Argv) > 0 && slices.Equal(a.Argv[1:], b.Argv[1:])
	})
}

func (d *coordinator) sameArguments(earlier snapshot.Run) error {
	now := d.describeRun()
	if equalArguments(earlier, now) {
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
		d.tenure, err = d.lease(ctx)
	}
	return err
}

// lease returns the run's tenure, which it claims if need be. Any goroutine may call it.
func (d *coordinator) lease(ctx context.Context) (*snapshot.Tenure, error) {
	tenure, err := d.listing.Claim(ctx, d.rt.ID.Job, d.rt.Handoff().Rerun)
	if err != nil {
		return nil, err
	}
	if err := jobctl.RememberStore(ctx, d.Dir(), d.rt.Store, d.listing.Generation+1, d.params()); err != nil {
		d.log().Warn("could not record the store, so give its parameters to every run", "error", err)
	}
	return tenure, nil
}
