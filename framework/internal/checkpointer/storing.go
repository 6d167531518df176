package checkpointer

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/framework/internal/config"
	"github.com/mca/mca/framework/internal/jobctl"
)

// useStore runs work in the background, after any that is under way. The coordinator's own goroutine
// never calls the store, so that it keeps its clocks and lets the ranks go while the store hangs.
func (d *coordinator) useStore(work func()) {
	d.workers.Go(func() {
		d.storeMu.Lock()
		defer d.storeMu.Unlock()
		work()
	})
}

// findPlace asks the store where the attempt is to write, while the ranks copy their state.
func (d *coordinator) findPlace() {
	ctx, cancel := context.WithCancel(d.ctx)
	attempt := d.attempt
	d.stopPlacing = cancel
	d.useStore(func() {
		if ctx.Err() != nil {
			return
		}
		var place snapshot.Place
		err := errors.New("the program has not called mpi.Protect")
		if d.finished == nil || d.Protected() {
			err = d.claim(d.ctx)
		}
		if err == nil {
			place, err = d.tenure.Place(ctx, attempt)
		}
		d.post(func() {
			if ctx.Err() != nil { // The attempt has ended.
				return
			}
			if err == nil {
				d.place, d.placed = place, true
				d.progress(d.serving, fmt.Sprint("all ranks have parked; writing snapshot ", place.Number))
			}
			d.protocol.Placed(attempt, text(err))
		})
	})
}

func (d *coordinator) Publish() {
	place, shares, damaged := d.place, d.shares, maps.Clone(d.damaged)
	ended := false
	end := func(err error) {
		if !ended {
			ended, d.keepData = true, errors.Is(err, snapshot.ErrUnconfirmed)
			d.protocol.Published(text(err))
		}
	}
	d.useStore(func() {
		m, err := d.tenure.Publish(d.ctx, place, d.describeRun(), shares)
		if err == nil {
			d.post(func() {
				d.durable(m)
				// The snapshot is safe, so the job does not wait long for the old ones to go.
				d.watch(&d.deadline, config.Timeout.Get(d.params()), func() { end(nil) })
			})
			d.record("snapshot %d is durable: %d ranks, %d bytes", m.Number, m.Ranks, m.StoredSize())
			if err := d.tenure.Prune(d.ctx, config.Keep.Get(d.params()), damaged); err != nil {
				d.log().Warn("could not remove old snapshots", "error", err)
			}
		}
		d.post(func() { end(err) })
	})
}

func (d *coordinator) durable(m *snapshot.Manifest) {
	d.outcome.Snapshot, d.outcome.Bytes = m.Number, m.StoredSize()
	d.log().Info("snapshot is durable", "snapshot", m.Number, "bytes", d.outcome.Bytes)
	d.announce(func(n *jobctl.News) { n.Saved = m.Number })
	d.savedSinceSignal = d.stopSignalled
	d.tellStop()
}

// recordFinished tells later runs that there is nothing to resume.
func (d *coordinator) recordFinished() {
	d.storeMu.Lock()
	defer d.storeMu.Unlock()
	if d.finished != nil && d.claim(d.ctx) != nil || d.tenure == nil {
		return
	}
	if err := d.tenure.Finish(d.ctx, d.describeRun()); err != nil {
		d.log().Warn("could not record that the job has finished", "error", err)
	}
}
