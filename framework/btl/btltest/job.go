package btltest

import (
	"context"
	"errors"
	"fmt"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/framework/btl"
	"github.com/mca/mca/framework/internal/p2p"
	"github.com/mca/mca/framework/internal/testjob"
	"github.com/mca/mca/framework/memory"
)

// A rank is the real engine over the module that is being checked.
type rank struct {
	*p2p.Engine
	self     int
	peers    []int // These are the ranks that the module reaches.
	limits   btl.Limits
	boot     bootstrap.Module
	module   btl.Module
	modules  *framework.Selection[btl.Module]
	settings framework.Settings
}

// job returns a check that runs n ranks on one host.
func (s suite) job(n int, run func(context.Context, *rank) error) func(context.Context) error {
	return func(ctx context.Context) error {
		return s.start(ctx, 1, n, func(ctx context.Context, r *rank) error {
			if len(r.peers) == 0 {
				return errors.New("the module reaches no rank on its own host")
			}
			if err := r.attach(); err != nil {
				return err
			}
			return run(ctx, r)
		})
	}
}

// start starts a module for each rank of a job that pretends to have several hosts, and calls run with each.
func (s suite) start(ctx context.Context, hosts, perHost int, run func(context.Context, *rank) error) error {
	var places []string
	var neighbours []*testjob.Member
	for host := range hosts {
		mesh := testjob.NewMesh(perHost)
		for i := range perHost {
			places, neighbours = append(places, fmt.Sprint("host", host)), append(neighbours, mesh.Member(i))
		}
	}
	// A module's own report of its failure says more than what the ranks make of it.
	failures := make(chan error, 1)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	open := s.component.Open
	s.component.Open = func(ctx context.Context, settings framework.Settings) (btl.Module, error) {
		settings.Fail = func(err error) {
			select {
			case failures <- err:
			default:
			}
			cancel()
		}
		return open(ctx, settings)
	}
	hub := bootstrap.NewHub(places)
	err := testjob.Each(ctx, len(places), func(ctx context.Context, i int) error {
		return s.rank(ctx, hub.Identity(i), hub.Module(i), neighbours[i], run)
	})
	if len(failures) > 0 {
		return <-failures
	}
	return err
}

func (s suite) rank(
	ctx context.Context, id bootstrap.Identity, boot bootstrap.Module, neighbours *testjob.Member,
	run func(context.Context, *rank) error,
) (err error) {
	r := &rank{self: id.Rank, boot: boot}
	if r.modules, r.settings, err = testjob.Open(ctx, btl.Framework, s.component, s.params); err != nil {
		return err
	}
	r.module = r.modules.Modules[0].Module
	defer func() { err = errors.Join(err, r.module.Close(), r.module.Close()) }()
	if r.Engine, err = p2p.New(id, r.settings.Log); err != nil {
		return err
	}
	defer r.Close()
	defer context.AfterFunc(ctx, func() { r.Fail(ctx.Err()) })()
	address, err := r.module.Start(ctx, btl.Host{
		Identity: id, Sink: r.Sink(), Neighbours: neighbours, Wake: r.Wake, Memory: memory.NewSpace(memory.Calls),
		Lookup: func(ctx context.Context, peer int) ([]byte, error) { return boot.Get(ctx, peer, "address") },
	})
	if err != nil {
		return err
	}
	// The fence runs even after an error, because the other ranks wait in it.
	if err := errors.Join(boot.Put(ctx, "address", address), boot.Fence(ctx)); err != nil {
		return err
	}
	for peer := range id.Size {
		if r.module.Reach(peer) == nil {
			r.peers = append(r.peers, peer)
		}
	}
	r.limits = r.module.Limits()
	if l := r.limits; l.Eager < 1<<10 || l.MinPiece < 1 || l.MaxPiece < max(l.Eager, l.MinPiece) {
		return fmt.Errorf("the module has impossible limits %+v", l)
	}
	if err := run(ctx, r); err != nil {
		return err
	}
	return boot.Fence(ctx)
}

func (r *rank) attach() error { return r.Attach(r.modules, r.settings.Params) }
