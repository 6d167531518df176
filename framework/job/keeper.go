package job

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/internal/jobctl"
	"github.com/mca/mca/framework/store"
	"github.com/mca/mca/params/verbatim"
)

// movePoll is how often a Keeper looks for requests.
const movePoll = 250 * time.Millisecond

// Progress is how far a run has got: whether it is Listening for tools, which
// snapshot it began From, whether its program has Protected its variables, the
// snapshot that it last Saved, whether it has Stopped, and that only for Moving,
// and the Changes that mca reconfigure has made.
type Progress = jobctl.Progress

// A Keeper is a launcher's view of its job, from one run to the next. It is the runtime's own: it is
// exported only because the mca command lives in another top-level folder.
type Keeper struct {
	settings    framework.Settings
	id          string
	moves       chan *Move
	closing     chan struct{}
	stopPolling func()

	mu         sync.Mutex
	report     jobctl.RunReport
	own        *jobctl.Reporter // It has what the launcher has done itself in this run, as it does for images.
	dir        string           // It is the checkpoint directory.
	unanswered map[*Move]bool
}

// NewKeeper returns the Keeper of the job with the given id.
func NewKeeper(s framework.Settings, id string) *Keeper {
	k := &Keeper{
		settings: s, id: id, moves: make(chan *Move), closing: make(chan struct{}),
		dir: store.Dir.Get(s.Params), unanswered: map[*Move]bool{},
	}
	k.own = k.newReporter()
	k.stopPolling = jobctl.Poll(movePoll, func() {
		for _, m := range k.collectMoves() {
			select {
			case k.moves <- m:
			case <-k.closing:
			}
		}
	})
	return k
}

// Moves delivers the calls of Migrate.
func (k *Keeper) Moves() <-chan *Move { return k.moves }

// Hear takes what rank 0 gave to its bootstrap.Reporter.
func (k *Keeper) Hear(report []byte) {
	var run jobctl.RunReport
	if err := verbatim.Unmarshal(report, &run); err != nil || run.Contact == nil {
		k.settings.Log.Debug("ignored a report", "error", err)
		return
	}
	k.mu.Lock()
	earlier := k.report.Contact
	k.report, k.dir = run, run.Contact.CheckpointDir
	k.mu.Unlock()
	// A copy of the contact file lets mca ps find the job where it was started, too.
	contact := *run.Contact
	changed := earlier == nil || earlier.Epoch != contact.Epoch
	if contact.Host != jobctl.Self().Host && changed {
		dir, err := jobctl.RuntimeDir()
		contact.Holder = jobctl.Self()
		if err == nil {
			err = contact.Write(dir)
		}
		if err != nil {
			k.settings.Log.Info("mca ps will not find this job here", "reason", err)
		}
	}
}

func (k *Keeper) latest() (jobctl.RunReport, string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.report, k.dir
}

// Progress returns how far the present run has got.
func (k *Keeper) Progress() Progress {
	k.mu.Lock()
	defer k.mu.Unlock()
	progress, own := k.report.Progress, k.own.Progress()
	progress.From, progress.Saved = cmp.Or(own.From, progress.From), cmp.Or(own.Saved, progress.Saved)
	progress.Stopped, progress.Moving = progress.Stopped || own.Stopped, progress.Moving || own.Moving
	return progress
}

func (k *Keeper) log() hclog.Logger { return k.settings.Logger("checkpoint") }

func (k *Keeper) newReporter() *jobctl.Reporter {
	return jobctl.NewReporter(func([]byte) error { return nil }, k.log)
}

func (k *Keeper) folders() []string {
	_, dir := k.latest()
	runtime, _ := jobctl.RuntimeDir() // If there is none, it is left out.
	return slices.DeleteFunc([]string{runtime, dir}, func(dir string) bool { return dir == "" })
}

// EndRun removes what a run that was killed has left, and returns how far it got.
func (k *Keeper) EndRun() Progress {
	for _, dir := range k.folders() {
		jobctl.RemoveContactFiles(dir, k.id)
	}
	progress := k.Progress()
	k.mu.Lock()
	defer k.mu.Unlock()
	k.report, k.own = jobctl.RunReport{}, k.newReporter()
	return progress
}

// Record adds a line to the event log, if the job has a checkpoint directory.
func (k *Keeper) Record(event string) {
	if _, dir := k.latest(); dir != "" {
		err := os.MkdirAll(dir, 0o700)
		if err == nil {
			err = jobctl.Record(dir, k.id, event)
		}
		if err != nil {
			k.settings.Log.Info("could not write the event log", "error", err)
		}
	}
}

// StopToMove stops the run after a snapshot, without its telling the user so.
func (k *Keeper) StopToMove(ctx context.Context) error {
	report, dir := k.latest()
	if report.Contact == nil {
		return errors.New("it is starting; try again in a moment")
	}
	request := jobctl.Request{Snapshot: true, Stop: true, Moving: true}
	_, err := jobctl.NewClient(*report.Contact, dir, k.settings).Do(ctx, request, func(string) {})
	return err
}

// Close answers the calls that are still waiting.
func (k *Keeper) Close() {
	close(k.closing)
	k.stopPolling()
	k.collectMoves()
	k.mu.Lock()
	left := slices.Collect(maps.Keys(k.unanswered))
	k.mu.Unlock()
	for _, m := range left {
		m.Answer("", jobctl.ErrEnded)
	}
}
