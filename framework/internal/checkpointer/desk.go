package checkpointer

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mca/mca/framework/internal/checkpointer/protocol"
	"github.com/mca/mca/framework/internal/jobctl"
	"github.com/mca/mca/params"
)

// requestPoll is how often the coordinator looks for request files.
const requestPoll = 500 * time.Millisecond

// A desk is the coordinator's face to tools.
type desk struct {
	runtimeDir string   // empty for a job inside a test
	cards      []string // paths
	waiting    []ticket // for an attempt to commit to them
	serving    []ticket
}

// A ticket is a request, and the way back to whoever made it.
type ticket struct {
	jobctl.Request
	tool int // on the oob; 0 if the request came in a file
}

func (d *coordinator) folders() (dirs []string) {
	for _, dir := range []string{d.runtimeDir, d.Dir()} {
		if dir != "" {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

func (d *coordinator) openDesk() {
	if d.rt.OwnProcess() {
		if dir, err := jobctl.RuntimeDir(); err != nil {
			d.log().Info("mca ps will not find this job", "reason", err)
		} else {
			d.runtimeDir = dir
		}
	}
	if d.Dir() != "" { // those of runs that were killed
		jobctl.RemoveAllCards(d.Dir())
	}
	d.leaveCards(false)
	handle(d.Control, jobctl.RequestTag, func(tool int, r jobctl.Request) { d.post(func() { d.request(ticket{r, tool}) }) })
	d.workers.Go(func() {
		for {
			select {
			case <-time.After(requestPoll):
				d.collectRequests()
			case <-d.ctx.Done():
				return
			}
		}
	})
}

func (d *coordinator) leaveCards(reopening bool) {
	id, self := d.rt.Identity(), jobctl.Self()
	card := jobctl.Card{
		Info: jobctl.Info{ID: id.Job, Ranks: id.Size, Host: self.Host, Pid: self.Pid, Command: d.describeRun().CommandLine(), Started: d.started, CheckpointDir: d.Dir()},
		Run:  d.rt.Handoff().Rerun, Launched: d.rt.Followed(), Holder: self,
		Epoch: id.Epoch, Secret: id.Secret, OneHost: id.OneHost(), Addresses: d.rt.Messenger.Addresses(),
		Reopening: reopening,
	}
	for _, e := range d.params().Entries() {
		if strings.HasPrefix(e.Name, "plugin_") {
			card.Plugins = append(card.Plugins, e.Setting)
		}
	}
	d.cards = nil
	for _, dir := range d.folders() {
		path := jobctl.CardFile(dir, card.Name())
		if d.cards = append(d.cards, path); jobctl.Write(path, card) != nil {
			d.log().Info("could not leave a contact file", "path", path)
		}
	}
	d.announce(func(n *jobctl.News) { n.Card, n.Listening = &card, true })
}

func (d *coordinator) collectRequests() {
	run := jobctl.Card{Info: jobctl.Info{ID: d.rt.ID.Job}, Run: d.rt.Handoff().Rerun}.Name()
	for _, dir := range d.folders() {
		for _, path := range jobctl.Files(dir, jobctl.RequestFile) {
			if r, err := jobctl.Read[jobctl.Request](path); err == nil && r.Run == run && os.Remove(path) == nil {
				d.post(func() { d.request(ticket{Request: r}) })
			}
		}
	}
}

func (d *coordinator) request(t ticket) {
	for _, tickets := range [][]ticket{d.waiting, d.serving} {
		if i := slices.IndexFunc(tickets, func(old ticket) bool { return old.ID == t.ID }); i >= 0 {
			tickets[i].tool = t.tool // Its tool lost its link before it heard anything, and has asked again.
			return
		}
	}
	err := d.rt.CheckChanges(d.ctx, t.Settings)
	if err == nil && t.Snapshot && d.Dir() == "" {
		err = errors.New(needDir)
	}
	if err != nil {
		_, misuse := errors.AsType[*params.Error](err)
		d.reply(t, jobctl.Reply{Done: true, Err: err.Error(), Misuse: misuse}, false)
		return
	}
	d.waiting = append(d.waiting, t)
	news := "waiting for the ranks to reach a safe point"
	switch {
	case d.protocol.Idle():
	case d.committed:
		news = "waiting for the attempt under way to end, and then for the ranks to reach a safe point"
	case len(d.waiting) == 1: // The attempt may have been patient until now.
		d.startTimeout()
	}
	d.progress([]ticket{t}, news)
	d.protocol.Request(protocol.Goal{Snapshot: t.Snapshot || t.Stop, Stop: t.Stop, Reopen: t.Reopen})
}

// onlyToMove reports whether the launcher has asked for the stop, and nobody else.
func (d *coordinator) onlyToMove() bool {
	all := slices.Concat(d.serving, d.waiting)
	return slices.ContainsFunc(all, func(t ticket) bool { return t.Moving }) && !slices.ContainsFunc(all, func(t ticket) bool { return t.Stop && !t.Moving })
}

func (d *coordinator) progress(tickets []ticket, news string) {
	for _, t := range tickets {
		if t.tool != 0 {
			d.reply(t, jobctl.Reply{Progress: news}, false)
		}
	}
}

// answer ends the requests that the attempt served. Those that wanted the transports reopened
// fail if notReopened says why. A restart has cut their tools' links.
func (d *coordinator) answer(outcome jobctl.Reply, notReopened string, restarted bool) {
	outcome.Done = true
	for _, t := range d.serving {
		reply := outcome
		if t.Reopen {
			reply.Err = cmp.Or(reply.Err, notReopened)
		}
		d.reply(t, reply, restarted)
	}
	if d.serving = nil; restarted {
		for i := range d.waiting {
			d.waiting[i].tool = 0
		}
	}
}

func (d *coordinator) reply(t ticket, r jobctl.Reply, byFile bool) {
	if t.tool != 0 && !byFile {
		_ = send(d.Control, t.tool, t.ID, r) // the tool may have gone
		return
	}
	dir := d.Dir()
	if t.InRuntimeDir {
		dir = d.runtimeDir
	}
	if err := jobctl.Write(jobctl.ReplyFile(dir, filepath.Base(t.ID)), r); err != nil {
		d.log().Warn("could not answer a request", "error", err)
	}
}

func (d *coordinator) closeDesk() {
	d.serving = append(d.serving, d.waiting...)
	d.answer(jobctl.Reply{Err: "the job has ended"}, "", false)
	for _, path := range d.cards {
		os.Remove(path)
	}
}
