package restart

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/hashicorp/go-hclog"

	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/framework/internal/config"
	"github.com/mca/mca/framework/internal/jobctl"
	"github.com/mca/mca/framework/launch"
	"github.com/mca/mca/framework/store"
	"github.com/mca/mca/params"
)

// A Holder holds a checkpoint directory for a run. It is rank 0, or the launcher if the snapshots are images.
type Holder interface {
	Identity() bootstrap.Identity
	Handoff() *launch.Handoff
	Settings() framework.Settings
}

// A Directory is a run's hold on the checkpoint directory. A lock file keeps other jobs out, and a lease in the
// store keeps a run that was given up for lost from doing harm. After Take, it is safe for concurrent use.
type Directory struct {
	lifetime context.Context
	holder   Holder
	store    snapshot.Store
	folder   *jobctl.Folder // It is nil if the job has no checkpoint directory.
	path     string
	launcher *jobctl.Reporter

	// Remade is called, as work on the folder, when the directory has been made anew.
	Remade func()

	lock     *os.File            // After Take, only work on the folder uses it.
	listing  *snapshot.Directory // It is what the store held when the run began.
	finished *snapshot.Run       // It is the earlier run, if this one restarts a job that had finished.

	lease      atomic.Pointer[snapshot.Tenure] // It is nil until the directory has been claimed.
	claimLater atomic.Bool                     // Only a restore may claim the directory.

	mu      sync.Mutex
	damaged map[int]bool // These snapshots do not count among those that are kept.
}

// NewDirectory returns a Directory that has yet to be taken. The folder may be nil.
func NewDirectory(
	lifetime context.Context, holder Holder, files snapshot.Store, folder *jobctl.Folder, launcher *jobctl.Reporter,
) *Directory {
	return &Directory{
		lifetime: lifetime, holder: holder, store: files, folder: folder, path: folder.Path(), launcher: launcher,
		damaged: map[int]bool{},
	}
}

func (d *Directory) params() *params.Set { return d.holder.Settings().Params }
func (d *Directory) log() hclog.Logger   { return d.holder.Settings().Logger("checkpoint") }

// Run returns what a manifest records of the job.
func (d *Directory) Run() snapshot.Run { return RunOf(d.holder) }

// RunOf is Run for a holder with no Directory.
func RunOf(holder Holder) snapshot.Run {
	handoff, id, set := holder.Handoff(), holder.Identity(), holder.Settings().Params
	run := snapshot.Run{
		Job: id.Job, Programs: handoff.Programs, Dir: handoff.WorkDir,
		CheckpointDir: store.Dir.Get(set), Params: map[string]string{},
	}
	// A handoff may be another job's, if one of its ranks started this program.
	unfit := func(p snapshot.Program) bool { return len(p.Argv) == 0 || p.Ranks < 1 || p.Ranks > id.Size }
	if len(run.Programs) == 0 || slices.ContainsFunc(run.Programs, unfit) {
		argv := slices.Clone(os.Args)
		if path, err := os.Executable(); err == nil { // A launcher may have searched a path that mca would not.
			argv = slices.Replace(argv, 0, min(len(argv), 1), path)
		}
		run.Programs = []snapshot.Program{{Ranks: id.Size, Argv: argv}}
		run.Dir, _ = os.Getwd() // A restart that needs the working directory says that it is missing.
	}
	run.Programs = slices.Clone(run.Programs)
	for i := range run.Programs {
		p := &run.Programs[i]
		p.Argv, p.Env = set.WithoutSecrets(p.Argv), set.WithoutSecrets(p.Env)
	}
	for _, e := range set.Entries() {
		kind := e.Setting.Source.Kind
		if !e.Place && !e.Secret && kind >= params.FromSnapshot && kind < params.FromOverride {
			run.Params[e.Name] = e.Value
		}
	}
	return run
}

// claim returns the run's lease, and takes it first if need be.
func (d *Directory) claim(ctx context.Context) (*snapshot.Tenure, error) {
	if lease := d.lease.Load(); lease != nil {
		return lease, nil
	}
	lease, err := d.listing.Claim(ctx, d.holder.Identity().Job, d.holder.Handoff().Rerun)
	if err != nil {
		return nil, err
	}
	d.lease.Store(lease)
	d.folder.Do(func() {
		if err := jobctl.RememberStore(ctx, d.path, d.store, d.listing.Generation+1, d.params()); err != nil {
			d.log().Warn("could not record the store, so give its parameters to every run", "error", err)
		}
	})
	return lease, nil
}

// checkLease fails if another run has taken the directory, and with it the program's files. If files are about to
// be cut, it also fails when that cannot be told.
func (d *Directory) checkLease(ctx context.Context, cutting bool) error {
	d.claimLater.Store(false)
	lease, err := d.claim(ctx)
	if err == nil {
		err = lease.Check(ctx)
	} else if !errors.Is(err, snapshot.ErrSuperseded) && (!cutting || readOnly(err)) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("cannot restart from %s: %w", d.path, err)
	}
	return nil
}

// readOnly reports whether a claim failed only because the store may not be written, which does not stop a restart.
func readOnly(err error) bool {
	return (errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS)) && !errors.Is(err, snapshot.ErrUnconfirmed)
}

// Place returns where the ranks are to write an attempt's data.
func (d *Directory) Place(ctx context.Context, attempt int) (snapshot.Place, error) {
	if d.claimLater.Load() {
		return snapshot.Place{}, errors.New("the program has not called mpi.Protect")
	}
	lease, err := d.claim(d.lifetime) // A claim that outlasts its attempt still serves the next.
	if err != nil {
		return snapshot.Place{}, err
	}
	place, err := lease.Place(ctx, attempt)
	if err == nil {
		d.folder.Do(d.relock)
	}
	return place, err
}

// relock locks the directory again if it was removed or moved under the job, which has now made it anew.
func (d *Directory) relock() {
	if d.lock == nil {
		return
	}
	held, heldErr := d.lock.Stat()
	named, err := os.Stat(d.lock.Name())
	if heldErr != nil || !errors.Is(err, fs.ErrNotExist) && (err != nil || os.SameFile(held, named)) {
		return
	}
	d.log().Warn("the checkpoint directory was removed or moved while the job ran; new snapshots go to its old path",
		"checkpoint_dir", d.path)
	d.lock.Close()
	if d.lock, err = jobctl.Lock(d.path, d.holder.Identity().Job, false); err != nil {
		d.log().Warn("could not lock the checkpoint directory again", "error", err)
	}
	d.Remade()
}

// Publish makes a snapshot of the data that the ranks have written at a place.
func (d *Directory) Publish(
	ctx context.Context, place snapshot.Place, shares []snapshot.Share,
) (*snapshot.Manifest, error) {
	return d.lease.Load().Publish(ctx, place, d.Run(), shares)
}

// Prune removes all but the newest checkpoint_keep good snapshots. It follows Publish.
func (d *Directory) Prune(ctx context.Context) error {
	return d.pruneTo(ctx, config.Keep.Get(d.params()))
}

func (d *Directory) pruneTo(ctx context.Context, keep int) error {
	d.mu.Lock()
	damaged := maps.Clone(d.damaged)
	d.mu.Unlock()
	return d.lease.Load().Prune(ctx, keep, damaged)
}

func (d *Directory) markDamaged(number int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.damaged[number] = true
}

// Record adds a line to the event log.
func (d *Directory) Record(event string) { d.folder.Do(func() { d.record(event) }) }

// QueueRecord is Record without the wait. Close waits for the line to be written.
func (d *Directory) QueueRecord(event string) { d.folder.Go(func() { d.record(event) }) }

func (d *Directory) record(event string) {
	if err := jobctl.Record(d.path, d.holder.Identity().Job, event); err != nil {
		d.log().Info("could not write the event log", "error", err)
	}
}

// RecordFinished tells later runs that the given run came to its end, so that there is nothing to resume.
func (d *Directory) RecordFinished(ctx context.Context, run snapshot.Run) {
	if lease := d.lease.Load(); lease != nil {
		if err := lease.Finish(ctx, run); err != nil {
			d.log().Warn("could not record that the job has finished", "error", err)
		}
	}
}

// Close lets other jobs have the directory.
func (d *Directory) Close() {
	d.folder.Do(func() {
		if d.lock != nil {
			d.lock.Close()
		}
	})
}
