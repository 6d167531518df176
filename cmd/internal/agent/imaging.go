package agent

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/hashicorp/yamux"

	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/cmd/internal/agent/image"
	"github.com/mca/mca/cmd/internal/agent/proc"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/crs"
	"github.com/mca/mca/framework/store"
)

// InitSubcommand is the hidden mca command that runs the first process of a host's image.
const InitSubcommand = proc.InitSubcommand

// ServeInit runs that process.
func ServeInit() error { return proc.ServeInit() }

// An imaging carries out the launcher's ImageCommands, one at a time.
type imaging struct {
	*agent
	session *yamux.Session
	steps   chan ImageCommand
	ctx     context.Context // It ends with the run.
	cancel  context.CancelFunc
	tree    *proc.Tree

	component string
	crs       crs.Imager
	store     snapshot.Store
	modules   []framework.Module
	folder    *image.Folder

	begun   bool // The ranks' streams have been taken from the session.
	frozen  bool // The present step is within the crs module's call for an earlier one.
	saved   *image.Saved
	fetched *image.Fetched
	failed  []*proc.Process // These could not be restored. Their streams stay open until the launcher knows why.
}

func newImaging(a *agent, session *yamux.Session) *imaging {
	i := &imaging{agent: a, session: session, steps: make(chan ImageCommand, 1), tree: proc.NewTree()}
	i.ctx, i.cancel = context.WithCancel(context.Background())
	return i
}

// serve returns when the run ends.
func (i *imaging) serve() {
	_ = i.serveSteps() // It ends only with the context.
	i.saved.Close()
	for _, m := range i.modules {
		m.Close()
	}
	for local, p := range i.failed {
		p.Discard()
		i.send(Event{Rank: i.request.Ranks[local].Number, Ended: true, Exit: proc.Exit{Killed: true}})
	}
	if !i.begun {
		i.startAll(i.session) // The run is ending, so this only reports that no rank has started.
	}
}

// serveSteps answers commands. While the ranks are frozen, it returns nil at the Run, and leaves its answer to the
// caller.
func (i *imaging) serveSteps() error {
	for {
		select {
		case <-i.ctx.Done():
			return i.ctx.Err()
		case c := <-i.steps:
			if c.Step == Run && i.frozen {
				return nil
			}
			reply, err := i.carryOut(c)
			i.reply(reply, err)
		}
	}
}

func (i *imaging) reply(r ImageReply, err error) {
	if err != nil {
		r.Err = err.Error()
		r.Damage, _ = errors.AsType[*snapshot.DamageError](err)
	}
	if i.ctx.Err() == nil {
		i.send(Event{Image: &r})
	}
}

// whileFrozen answers the step that has frozen the ranks, and serves others until they may run. If the run ends
// first, they never do.
func (i *imaging) whileFrozen(r ImageReply) error {
	i.reply(r, nil)
	i.frozen = true
	defer func() { i.frozen = false }()
	err := i.serveSteps()
	if err != nil {
		i.kill() // The kernel would kill the ranks only once their init had gone.
		i.tree.Kill()
	}
	return err
}

func (i *imaging) carryOut(c ImageCommand) (r ImageReply, err error) {
	switch c.Step {
	case Check:
		err = i.check()
	case Try:
		err = i.try()
	case Start:
		if err = i.tree.Start(i.folder.Path()); err == nil {
			i.begun = true
			i.startAll(i.session)
		}
	case Fetch:
		i.fetched, err = i.fetch(c.Image)
	case Restore:
		err = i.restore()
	case Cut:
		err = i.fetched.Cut(c.Lengths)
	case Save:
		err = i.save()
	case Write:
		r.Image, err = i.saved.Write(i.ctx, i.store, *c.Place, c.Compress)
		i.drop(nil)
	case Drop:
		i.drop(c.Place)
	case Run: // The ranks were never frozen.
	}
	return r, err
}

func (i *imaging) check() error {
	registry, set, err := framework.Default.Resolve(i.ctx, i.request.Images, false)
	if err != nil {
		return err
	}
	s := framework.NewSettings(set, os.Stderr)
	services, err := crs.Framework.Select(i.ctx, registry, s)
	if err != nil {
		return err
	}
	i.modules, i.component = append(i.modules, services), services.Modules[0].Name
	if i.crs, _ = services.Modules[0].Module.(crs.Imager); i.crs == nil {
		return fmt.Errorf("crs %s takes no images (%s)", i.component, strings.Join(services.Skipped, "; "))
	}
	if err := i.crs.Check(i.ctx); err != nil {
		return fmt.Errorf("crs %s: %w", i.component, err)
	}
	files, stores, err := store.Open(i.ctx, registry, s)
	if err != nil {
		return err
	}
	i.modules, i.store = append(i.modules, stores), files
	folder, err := image.NewFolder(crs.Dir.Get(set))
	i.mu.Lock()
	defer i.mu.Unlock()
	i.folder = folder
	return err
}

func (i *imaging) removeFolder() {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.folder.Remove()
}

// try saves and restores an empty tree, so that a job does not find out after hours that it cannot be saved.
func (i *imaging) try() error {
	original, restored := proc.NewTree(), proc.NewTree()
	defer original.Close()
	defer restored.Close()
	dir, err := i.folder.Empty()
	if err == nil {
		err = original.Start(i.folder.Path())
	}
	if err != nil {
		return err
	}
	saved := original.Describe()
	err = i.crs.Save(i.ctx, saved.Root, saved.Streams, dir, func([]crs.File) error { return nil })
	if err == nil {
		err = restored.Restore(saved, nil, func(streams map[string]*os.File, ready func(int) error) error {
			return i.crs.Restore(i.ctx, dir, crs.Surroundings{Streams: streams}, ready)
		})
	}
	if err != nil {
		return fmt.Errorf("crs %s does not work on this host: %w", i.component, err)
	}
	return nil
}

func (i *imaging) save() error {
	defer i.postponeSuspension()()
	tree := i.tree.Describe()
	h := &snapshot.HostImage{Host: Here().Hostname, Component: i.component, Pids: tree.Pids, Streams: tree.Streams}
	for _, rank := range i.request.Ranks {
		h.Ranks = append(h.Ranks, rank.Number)
	}
	dir, err := i.folder.Empty()
	if err != nil {
		return err
	}
	external := slices.DeleteFunc(slices.Clone(tree.Streams), func(name string) bool { return name == "" })
	err = i.crs.Save(i.ctx, tree.Root, external, dir, func(files []crs.File) (err error) {
		if h.Input, err = i.tree.InputRead(tree); err != nil {
			return err
		}
		if i.saved, err = i.folder.Record(h, files, tree.Root, i.request.Dir); err != nil {
			return err
		}
		return i.whileFrozen(ImageReply{})
	})
	return i.folder.Explain(err)
}

func (i *imaging) drop(place *snapshot.Place) {
	i.saved.Close()
	i.saved = nil
	if !i.frozen { // The crs module may still be writing its log.
		_, _ = i.folder.Empty() // The next use of the folder reports a failure.
	}
	if place != nil {
		place.Discard(i.ctx, i.store, i.request.Ranks[0].Number)
	}
}

func (i *imaging) fetch(h *snapshot.HostImage) (*image.Fetched, error) {
	if h.Component != i.component {
		return nil, fmt.Errorf("crs %s has saved it; restart with --param crs=%[1]s", h.Component)
	}
	fetched, err := i.folder.Fetch(i.ctx, i.store, h, i.request.Dir)
	return fetched, i.folder.Explain(err)
}

func (i *imaging) restore() error {
	i.begun = true
	var reply ImageReply
	var ranks []*proc.Process
	for local, cpus := range i.shareCPUs() {
		streams, err := NextStreams(i.request.Ranks[local], i.session.Accept)
		if err != nil {
			return err
		}
		spec := i.spec(local, cpus)
		ranks = append(ranks, proc.NewRestored(spec, streams))
		reply.Envs = append(reply.Envs, slices.DeleteFunc(spec.Env, func(entry string) bool { return !isSetting(entry) }))
	}
	saved := proc.Saved{Pids: i.fetched.Pids, Streams: i.fetched.Streams}
	i.failed = ranks
	err := i.tree.Restore(saved, ranks, func(streams map[string]*os.File, ready func(int) error) error {
		in := crs.Surroundings{Streams: streams, Paths: i.fetched.Paths}
		return i.crs.Restore(i.ctx, i.fetched.Dir, in, func(pid int) error {
			if err := ready(pid); err != nil {
				return err
			}
			i.failed = nil
			i.adopt(ranks)
			return i.whileFrozen(reply)
		})
	})
	if err == nil {
		i.signal(Command{Signal: syscall.SIGCONT}) // The job may have been suspended as it was saved.
	}
	i.drop(nil)
	return err
}

// isSetting reports whether a variable says where a rank gets its parameters, or keeps its sockets.
func isSetting(entry string) bool {
	starts := func(prefix string) bool { return strings.HasPrefix(entry, prefix) }
	return slices.ContainsFunc([]string{"MCA_", "XDG_", "HOME=", "TMPDIR="}, starts)
}

func (i *imaging) adopt(ranks []*proc.Process) {
	for local, p := range ranks {
		number := i.request.Ranks[local].Number
		i.mu.Lock()
		i.processes[number] = p
		i.mu.Unlock()
		i.send(Event{Rank: number, Pid: p.Pid()})
		i.follow(number, p)
	}
}
