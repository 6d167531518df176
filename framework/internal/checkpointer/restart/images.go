package restart

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/framework/internal/jobctl"
	"github.com/mca/mca/params"
	"github.com/mca/mca/params/verbatim"
)

// Newest returns the first manifest of a plan's that is not damaged. It returns nil only for a fresh start.
func (d *Directory) Newest(ctx context.Context, plan Plan) (m *snapshot.Manifest, err error) {
	for _, number := range plan.Candidates {
		if m, err = d.listing.Manifest(ctx, number); !isDamage(err) {
			break
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot restart from %s: %w", d.path, err)
	}
	return m, nil
}

// checkKind refuses a snapshot that the run's crs component cannot restore.
func (d *Directory) checkKind(m *snapshot.Manifest) error {
	switch images := m.Images(); {
	case images == nil && d.holder.Handoff().Images:
		return fmt.Errorf("snapshot %d holds variables and no processes; restart it with --param crs=self", m.Number)
	case images != nil && !d.holder.Handoff().Images:
		return fmt.Errorf("snapshot %d holds whole processes; restart it with mca restart %s, or give mca run "+
			"--param crs=%s", m.Number, verbatim.Quote(d.path), images[0].Component)
	}
	return nil
}

// LoadImages calls load with each candidate's manifest in turn, until one is not damaged.
func (d *Directory) LoadImages(ctx context.Context, plan Plan, load func(*snapshot.Manifest) error) error {
	var damage error
	for _, number := range plan.Candidates {
		m, err := d.readManifest(ctx, number)
		if err == nil {
			// An image is code, so not even naming its number makes a foreign one safe.
			err = cmp.Or(m.Foreign, m.CheckRanks(d.holder.Identity().Size), d.checkProgram(m))
		}
		if err == nil {
			err = load(m)
		}
		if !isDamage(err) {
			return err
		}
		d.passOver(number, err)
		damage = errors.Join(damage, err)
	}
	return noGoodSnapshot(d.path, damage)
}

// checkProgram refuses another command line, which restored processes would know nothing of.
func (d *Directory) checkProgram(m *snapshot.Manifest) error {
	now := d.Run()
	sameName := func(a, b snapshot.Program) bool { return filepath.Base(a.Argv[0]) == filepath.Base(b.Argv[0]) }
	if equalArguments(m.Run, now) && slices.EqualFunc(m.Programs, now.Programs, sameName) {
		return nil
	}
	return params.Errorf("snapshot %d holds the processes of %q, which cannot become %q; name no program",
		m.Number, m.CommandLine(), now.CommandLine())
}

// BeginRestore checks that the program's files may be cut back, and records the restore.
func (d *Directory) BeginRestore(ctx context.Context, m *snapshot.Manifest) error {
	err := d.checkLease(ctx, true)
	if err == nil {
		d.restored(m, false)
	}
	return err
}

// PublishImages makes a snapshot of the images that the agents have written at a place, and prunes older ones.
func (d *Directory) PublishImages(
	ctx context.Context, place snapshot.Place, request jobctl.ImageRequest, images []*snapshot.HostImage,
) (*snapshot.Manifest, error) {
	shares := make([]snapshot.Share, d.holder.Identity().Size)
	for _, image := range images {
		shares[image.Ranks[0]].Image = image
	}
	m, err := d.lease.Load().Publish(ctx, place, request.Run, shares)
	if err != nil {
		return nil, err
	}
	d.Record(fmt.Sprintf("snapshot %d is durable: %d ranks, %d bytes", m.Number, m.Ranks, m.StoredSize()))
	if err := d.pruneTo(ctx, request.Keep); err != nil && ctx.Err() == nil {
		d.log().Warn("could not remove old snapshots", "error", err)
	}
	return m, nil
}
