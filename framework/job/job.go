// Package job finds running jobs and talks to them, as mca ps, mca checkpoint
// and mca reconfigure do. It needs the oob components to be linked.
package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/framework/internal/jobctl"
	"github.com/mca/mca/framework/internal/oobtree"
	"github.com/mca/mca/framework/oob"
	"github.com/mca/mca/framework/stream"
	"github.com/mca/mca/params"
)

// Info describes a running job: its ID, Ranks, the Host and Pid of rank 0, its
// Command, when it Started, and its CheckpointDir.
type Info = jobctl.Info

// RankStatus is what one rank is doing: its Rank, Host, Pid, State, SafePoints,
// Transports, Messages, BytesSent, BytesReceived, what it is BlockedOn, and which ranks it WaitsFor.
type RankStatus = jobctl.RankStatus

// A Job is a running job of this user's.
type Job struct {
	Info
	card     jobctl.Card
	dir      string // where it has a card, and looks for requests
	settings framework.Settings
}

// List returns the jobs whose rank 0 or mca run is on this host, oldest first.
func List(s framework.Settings) ([]*Job, error) {
	dir, err := jobctl.RuntimeDir()
	if err != nil {
		return nil, err
	}
	return listIn(dir, s), nil
}

func listIn(dir string, s framework.Settings) (jobs []*Job) {
	for path, card := range jobctl.Cards(dir) {
		if card.Holder.Ended() {
			os.Remove(path)
		} else {
			jobs = append(jobs, newJob(card, dir, s))
		}
	}
	// Of a job's runs, only the latest counts.
	slices.SortFunc(jobs, func(a, b *Job) int { return cmp.Or(cmp.Compare(a.ID, b.ID), b.card.Run-a.card.Run) })
	jobs = slices.CompactFunc(jobs, func(a, b *Job) bool { return a.ID == b.ID })
	slices.SortFunc(jobs, func(a, b *Job) int { return a.Started.Compare(b.Started) })
	return jobs
}

func newJob(card jobctl.Card, dir string, s framework.Settings) *Job {
	j := &Job{card.Info, card, dir, s}
	if !j.here() && j.CheckpointDir != "" && inRuntimeDir(dir) { // where rank 0 does not look
		j.dir = j.CheckpointDir
	}
	return j
}

func inRuntimeDir(dir string) bool {
	runtime, _ := jobctl.RuntimeDir() // if there is none, the card is not in it
	return dir == runtime
}

func (j *Job) here() bool {
	host, err := os.Hostname()
	return err == nil && host == j.Host
}

// Find returns the job with the given id or checkpoint directory, or for "" the only one.
func Find(s framework.Settings, name string) (*Job, error) {
	jobs, err := List(s)
	if i := slices.IndexFunc(jobs, func(j *Job) bool { return j.ID == name }); i >= 0 {
		return jobs[i], nil
	}
	if info, statErr := os.Stat(name); statErr == nil && info.IsDir() {
		// A copy of a live job's directory has its card too.
		found := slices.DeleteFunc(listIn(name, s), func(j *Job) bool {
			return j.here() && snapshot.IsCopy(name, j.CheckpointDir)
		})
		// A job may have been unable to leave its card there.
		for _, j := range jobs {
			if other, err := os.Stat(j.CheckpointDir); err == nil && os.SameFile(info, other) {
				found = append(found, j)
			}
		}
		if len(found) == 0 {
			return nil, fmt.Errorf("no running job of yours uses %s", name)
		}
		return found[len(found)-1], nil
	}
	var ids []string
	for _, j := range jobs {
		ids = append(ids, j.ID)
	}
	switch {
	case err != nil:
		return nil, err
	case name != "":
		return nil, fmt.Errorf("%s is neither a running job nor a checkpoint directory (mca ps lists the jobs)", name)
	case len(jobs) == 0:
		return nil, errors.New("no job of yours is running on this host; for one elsewhere, name its checkpoint directory")
	case len(jobs) > 1:
		return nil, params.Errorf("several jobs are running; name one of %s", strings.Join(ids, ", "))
	}
	return jobs[0], nil
}

// attach joins the job's control tree. It reads the card anew, since a restart changes it.
func (j *Job) attach(ctx context.Context) (m *oobtree.Messenger, detach func(), err error) {
	if j.card.OneHost && !j.here() {
		return nil, nil, fmt.Errorf("job %s can be reached only from %s", j.ID, j.Host)
	}
	j.rereadCard()
	modules, err := j.selectOOB(ctx)
	if err != nil {
		return nil, nil, err
	}
	m = oobtree.New(func(*oobtree.LostError) {})
	detach = func() {
		m.Close()
		modules.Close()
	}
	id := bootstrap.Identity{Job: j.ID, Size: j.Ranks, Secret: j.card.Secret, Epoch: j.card.Epoch}
	err = errors.New("it uses no oob component that this program has")
	for _, module := range modules.Modules {
		for _, address := range j.card.Addresses {
			if address.Component != module.Name {
				continue
			}
			brief, cancel := stream.WithWatchdog(ctx, answerTime, errSilent)
			err = m.Attach(brief, j.settings, id, module.Module, address.Dial)
			if cancel(); err == nil {
				return m, detach, nil
			}
		}
	}
	detach()
	if errors.Is(err, syscall.ECONNREFUSED) && j.here() { // from elsewhere, a stranger may have refused
		err = errRefused
	}
	return nil, nil, fmt.Errorf("cannot reach job %s: %w", j.ID, err)
}

func (j *Job) rereadCard() {
	if card, err := jobctl.Read[jobctl.Card](jobctl.CardFile(j.dir, j.card.Name())); err == nil {
		j.card = card
	}
}

// selectOOB opens the first of the job's oob components that this program has or can find.
func (j *Job) selectOOB(ctx context.Context) (modules *framework.Selection[oob.Module], err error) {
	err = fmt.Errorf("job %s listens nowhere", j.ID)
	for _, address := range j.card.Addresses {
		if j.card.OneHost || j.here() || !strings.HasPrefix(strings.Join(address.Dial, ""), "@") {
			var r *framework.Registry
			s := j.settings
			given := append(slices.Clone(j.card.Plugins), params.Setting{Name: oob.Framework.Name, Value: address.Component})
			if r, s.Params, err = framework.Default.Resolve(ctx, given, false); err == nil {
				modules, err = oob.Framework.Select(ctx, r, s)
			}
			if err == nil {
				break
			}
		}
	}
	return modules, err
}

// ParseSignal reads one word of checkpoint_signals or checkpoint_stop_signals. It returns 0 for a wrong one.
func ParseSignal(word string) syscall.Signal { return jobctl.ParseSignal(word) }
