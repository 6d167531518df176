package checkpointer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"syscall"

	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/framework/internal/jobctl"
	"github.com/mca/mca/framework/internal/oobtree"
	"github.com/mca/mca/framework/internal/p2p"
	"github.com/mca/mca/framework/internal/rte"
)

// restore fills the variables. If it is refused, it leaves the program's files and the directory as they were.
func (c *Control) restore(ctx context.Context, state *snapshot.State, shares []snapshot.Share, comms []Communicator) error {
	m, p, messages, damage, err := c.load(ctx, state, shares)
	if err == nil && p == nil {
		return jobWide(fmt.Sprintf("no snapshot in %s is good, and none has been deleted: %s",
			c.Dir(), strings.Join(damage, "; ")))
	}
	if err == nil {
		err = c.settle(ctx, state, p, messages, comms)
	}
	if _, agreed := errors.AsType[*rte.JobError](err); agreed {
		// The first rank to fail ends the job, so none may until all have put things back.
		_ = c.rt.World("protect").Barrier(ctx)
	}
	if err != nil {
		return err
	}
	if p.SameRanks || !c.rt.Config.FreeCut { // Otherwise no rank need have had this one's part.
		c.mu.Lock()
		c.placement.site = p.Saved.CallSite
		c.mu.Unlock()
	}
	c.log().Info("restored", "snapshot", p.Number)
	if c.coord == nil {
		return nil
	}
	c.coord.record("restored snapshot %d on %d ranks", m.Number, c.rt.ID.Size)
	// A rank inside a test has no command line of its own.
	if now := c.describeRun(); c.rt.OwnProcess() && m.Foreign == nil && !equalArguments(m.Run, now) {
		c.log().Warn("going on with changed arguments; new snapshots will replace those of the old command line",
			"was", m.CommandLine(), "now", now.CommandLine())
	}
	return nil
}

// settle takes a snapshot that every rank has loaded into use. All ranks agree after each step: so no file
// is cut until nothing but a hook can refuse, and no hook runs until every saved message has been queued.
func (c *Control) settle(
	ctx context.Context, state *snapshot.State, p *snapshot.Portion, messages []byte, comms []Communicator,
) error {
	truncation, err := state.PlanTruncation(p, c.Dir())
	if err == nil {
		defer truncation.Close()
		err = c.release(p, messages, comms)
	}
	if _, err := c.agree(ctx, err); err != nil {
		return err
	}
	steps, err := oobtree.Reduce(ctx, c.rt.World("protect"), [2]bool{state.HasAfterRestore(), truncation.Cuts()},
		func(a, b [2]bool) [2]bool { return [2]bool{a[0] || b[0], a[1] || b[1]} })
	anyHooks, anyCuts := steps[0], steps[1]
	if err == nil && c.coord != nil {
		err = c.coord.checkLease(ctx, anyCuts)
	}
	if _, err := c.agree(ctx, err); err != nil {
		return err
	}
	if anyHooks {
		if err := truncation.Backup(); err != nil {
			c.log().Info("an appended file cannot be put back if a hook fails", "error", err)
		}
		if err := c.rt.World("protect").Barrier(ctx); err != nil { // Ranks may share a file.
			return err
		}
	}
	if _, err = c.agree(ctx, truncation.Apply()); err == nil && anyHooks {
		_, err = c.agree(ctx, state.AfterRestore())
	}
	if err != nil {
		if err := truncation.Undo(); err != nil {
			c.log().Warn("could not put back the end of an appended file", "error", err)
		}
		if c.coord != nil {
			c.coord.keepFinished(ctx)
		}
	}
	return err
}

// checkLease fails if another run has taken the directory, and with it the program's files.
func (d *coordinator) checkLease(ctx context.Context, cutting bool) error {
	tenure, err := d.lease(ctx)
	if err == nil {
		err = tenure.Check(ctx)
	} else if !errors.Is(err, snapshot.ErrSuperseded) && (!cutting || readOnly(err)) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("cannot restart from %s: %w", d.Dir(), err)
	}
	return nil
}

// readOnly reports whether a claim failed only because the store may not be written, which does not stop a restart.
func readOnly(err error) bool {
	return (errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS)) && !errors.Is(err, snapshot.ErrUnconfirmed)
}

// keepFinished lets a job that had finished stay so, after a restore that failed once it had claimed the directory.
// Otherwise the next resume would go back to its last snapshot.
func (d *coordinator) keepFinished(ctx context.Context) {
	if d.finished == nil {
		return
	}
	tenure, err := d.lease(ctx)
	if err == nil {
		err = tenure.Finish(ctx, *d.finished)
	}
	if err != nil {
		d.log().Info("could not record again that the job had finished", "error", err)
	}
}

// load tries the candidates in turn, and all ranks fall back together. The manifest is nil if all are damaged.
func (c *Control) load(
	ctx context.Context, state *snapshot.State, shares []snapshot.Share,
) (m *snapshot.Manifest, _ *snapshot.Portion, messages []byte, damage []string, _ error) {
	for _, number := range c.plan.Candidates {
		var portions []snapshot.Portion
		var err error
		if c.coord != nil {
			c.coord.announce(func(n *jobctl.News) { n.From = number })
			if m, err = c.readManifest(ctx, number); err == nil {
				portions, err = m.Apportion(shares)
			}
		}
		var p snapshot.Portion
		v, err := c.agree(ctx, err)
		if err == nil && v.Damage == "" {
			if p, err = oobtree.Scatter(ctx, c.rt.World("portion"), portions); err == nil {
				messages, err = state.RestorePortion(ctx, c.rt.Store, &p)
				v, err = c.agree(ctx, err)
			}
		}
		if err != nil || v.Damage == "" {
			return m, &p, messages, damage, err
		}
		damage = append(damage, v.Damage)
		if c.coord != nil {
			c.log().Warn("cannot use a snapshot", "snapshot", number, "reason", c.Dir()+"/"+v.Damage)
			c.coord.record("cannot use snapshot %d: %s", number, v.Damage)
			c.coord.post(func() { c.coord.damaged[number] = true })
		}
	}
	return nil, nil, nil, damage, nil
}

func (c *Control) readManifest(ctx context.Context, number int) (*snapshot.Manifest, error) {
	m, err := c.coord.listing.Manifest(ctx, number)
	if err != nil {
		return nil, err
	}
	return m, cmp.Or(c.distrust(m), c.coord.listing.CheckFiles(m))
}

// members describes a communicator, with runs of world ranks written as 0-3.
func (comm Communicator) members() string {
	var runs []string
	for i := 0; i < comm.Size; i++ {
		first := comm.World(i)
		for i+1 < comm.Size && comm.World(i+1) == comm.World(i)+1 {
			i++
		}
		if runs = append(runs, fmt.Sprint(first)); comm.World(i) > first {
			runs[len(runs)-1] += fmt.Sprint("-", comm.World(i))
		}
	}
	return strings.Join(runs, ",")
}

func describe(comms []Communicator) (all []string) {
	for _, comm := range comms {
		all = append(all, comm.members())
	}
	return all
}

// release puts the saved messages ahead of any new ones.
func (c *Control) release(p *snapshot.Portion, data []byte, comms []Communicator) error {
	if !p.SameRanks {
		return nil // so there are none
	}
	share := p.Saved
	if now := describe(comms); !slices.Equal(now, share.Communicators) {
		return fmt.Errorf("rank %d made communicators of ranks %q before Protect, but for snapshot %d it had made %q", c.rt.ID.Rank, now, p.Number, share.Communicators)
	}
	for _, msg := range share.Messages {
		comm := comms[msg.Communicator]
		if msg.Source >= comm.Size {
			return fmt.Errorf("snapshot %d has a message from a rank that does not exist", p.Number)
		}
		envelope := p2p.Envelope{Context: comm.Context, Source: int32(msg.Source), Tag: int32(msg.Tag)}
		if err := c.engine.Inject(comm.World(msg.Source), p2p.Held{Envelope: envelope, Data: data[:msg.Size]}); err != nil {
			return err
		}
		data = data[msg.Size:]
	}
	return nil
}
