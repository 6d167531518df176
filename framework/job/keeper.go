package job

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/internal/jobctl"
	"github.com/mca/mca/framework/store"
)

// movePoll is how often a Keeper looks for requests.
const movePoll = 250 * time.Millisecond

// Progress is how far a run has got: whether it is Listening for tools, which
// snapshot it began From, whether its program has Protected its variables, the
// snapshot that it last Saved, whether it has Stopped, and that only for Moving,
// and the Changes that mca reconfigure has made.
type Progress = jobctl.Progress

// A Keeper is a launcher's view of its job, from one run to the next.
type Keeper struct {
	settings framework.Settings
	id       string
	moves    chan *Move
	closing  chan struct{}
	polling  sync.WaitGroup

	mu         sync.Mutex
	news       jobctl.News
	dir        string // for checkpoints
	unanswered map[*Move]bool
}

// NewKeeper returns the Keeper of the job with the given id.
func NewKeeper(s framework.Settings, id string) *Keeper {
	k := &Keeper{settings: s, id: id, moves: make(chan *Move), closing: make(chan struct{}), dir: store.Dir.Get(s.Params), unanswered: map[*Move]bool{}}
	k.polling.Go(func() {
		for {
			select {
			case <-time.After(movePoll):
			case <-k.closing:
				return
			}
			for _, m := range k.collectMoves() {
				select {
				case k.moves <- m:
				case <-k.closing:
				}
			}
		}
	})
	return k
}

// Moves delivers the calls of Migrate.
func (k *Keeper) Moves() <-chan *Move { return k.moves }

// Hear takes what rank 0 gave to its bootstrap.Reporter.
func (k *Keeper) Hear(report []byte) {
	var news jobctl.News
	if err := json.Unmarshal(report, &news); err != nil || news.Card == nil {
		k.settings.Log.Debug("ignored a report", "error", err)
		return
	}
	k.mu.Lock()
	earlier := k.news.Card
	k.news, k.dir = news, news.Card.CheckpointDir
	k.mu.Unlock()
	// So that mca ps finds the job where it was started, too.
	if card := *news.Card; card.Host != jobctl.Self().Host && (earlier == nil || earlier.Epoch != card.Epoch) {
		dir, err := jobctl.RuntimeDir()
		if card.Holder = jobctl.Self(); err == nil {
			err = jobctl.Write(jobctl.CardFile(dir, card.Name()), card)
		}
		if err != nil {
			k.settings.Log.Info("mca ps will not find this job here", "reason", err)
		}
	}
}

func (k *Keeper) latest() (jobctl.News, string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.news, k.dir
}

// Progress returns the present run's.
func (k *Keeper) Progress() Progress {
	news, _ := k.latest()
	return news.Progress
}

func (k *Keeper) folders() []string {
	_, dir := k.latest()
	runtime, _ := jobctl.RuntimeDir() // if there is none, nothing is in it
	return slices.DeleteFunc([]string{runtime, dir}, func(dir string) bool { return dir == "" })
}

// EndRun removes what a run that was killed has left, and returns how far it got.
func (k *Keeper) EndRun() Progress {
	for _, dir := range k.folders() {
		jobctl.RemoveCards(dir, k.id)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	progress := k.news.Progress
	k.news = jobctl.News{}
	return progress
}

// Record adds a line to the event log, if the job has a checkpoint directory.
func (k *Keeper) Record(event string) {
	if _, dir := k.latest(); dir != "" {
		if err := cmp.Or(os.MkdirAll(dir, 0o700), jobctl.Record(dir, k.id, event)); err != nil {
			k.settings.Log.Info("could not write the event log", "error", err)
		}
	}
}

// StopToMove stops the run after a snapshot, without its telling the user so.
func (k *Keeper) StopToMove(ctx context.Context) error {
	news, dir := k.latest()
	if news.Card == nil {
		return errors.New("it is starting; try again in a moment")
	}
	reply, err := newJob(*news.Card, dir, k.settings).exchange(ctx, jobctl.Request{Snapshot: true, Stop: true, Moving: true}, func(string) {})
	return cmp.Or(err, failure(reply))
}

// Close answers the calls that are still waiting.
func (k *Keeper) Close() {
	close(k.closing)
	k.polling.Wait()
	k.collectMoves()
	k.mu.Lock()
	left := slices.Collect(maps.Keys(k.unanswered))
	k.mu.Unlock()
	for _, m := range left {
		m.Answer("", errors.New("the job has ended"))
	}
}
