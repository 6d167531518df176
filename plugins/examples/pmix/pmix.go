// Package pmix is the bootstrap under launchers that speak PMIx:
//
//	export MCA_PARAM_bootstrap=pmix
//	srun --mpi=pmix ./app
//	mpirun -x MCA_PARAM_bootstrap ./app
//
// It needs cgo and libpmix 4.2 or later. As a plugin it joins the job on its rank's behalf, so the program
// itself needs neither.
package pmix

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/bootstrap"
)

// Component is the pmix bootstrap component.
var Component = bootstrap.Component{
	Name:        "pmix",
	Description: "ranks started by srun --mpi=pmix or Open MPI's mpirun",
	Priority:    60,
	Open: func(context.Context, framework.Settings) (bootstrap.Module, error) {
		if os.Getenv("PMIX_NAMESPACE") == "" {
			return nil, framework.Decline("no PMIx launcher started this process (no PMIX_NAMESPACE); " +
				"use srun --mpi=pmix or Open MPI's mpirun")
		}
		return &module{}, nil
	},
}

func init() { bootstrap.Framework.Register(Component) }

type module struct {
	client *client
	failed atomic.Bool
}

func (m *module) Join(ctx context.Context) (id bootstrap.Identity, err error) {
	if m.client, err = connect(); err != nil {
		return id, err
	}
	var peers string
	if id.Size, peers, err = m.client.describeJob(); err != nil {
		return id, err
	}
	for word := range strings.SplitSeq(peers, ",") {
		rank, err := strconv.Atoi(word)
		if err != nil {
			return id, fmt.Errorf("the PMIx server lists this host's ranks as %q", peers)
		}
		id.Local = append(id.Local, rank)
	}
	slices.Sort(id.Local)
	id.Rank = m.client.rank()
	if id.Rank == 0 {
		err = m.Put(ctx, "secret", bootstrap.NewSecret())
	}
	// The fence runs even after an error, because the other ranks wait in it.
	if err = errors.Join(err, m.Fence(ctx)); err != nil {
		return id, err
	}
	id.Secret, err = m.Get(ctx, 0, "secret")
	name := sha256.Sum256(id.Secret) // The launcher's job name is not used, because it is long and gets reused.
	id.Job = hex.EncodeToString(name[:4])
	return id, err
}

// Put stores the value after a leading byte, because PMIx drops empty values.
func (m *module) Put(_ context.Context, key string, value []byte) error {
	return m.client.put("mca."+key, append([]byte{0}, value...))
}

func (m *module) Get(_ context.Context, rank int, key string) ([]byte, error) {
	value, err := m.client.get(rank, "mca."+key)
	if err != nil {
		return nil, err
	}
	return value[1:], nil
}

func (m *module) Fence(ctx context.Context) error {
	done := make(chan error, 1)
	go func() { done <- m.client.fence() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done(): // PMIx cannot cancel a fence, so Close must not finalize.
		m.failed.Store(true)
		return context.Cause(ctx)
	}
}

// Abort only keeps Close from finalizing. PMIx's own abort would make the launcher kill this rank
// before it has printed its error. The launcher ends the other ranks when this one exits.
func (m *module) Abort(bootstrap.Failure) error {
	m.failed.Store(true)
	return nil
}

func (m *module) Close() error {
	c := m.client
	m.client = nil
	if c == nil || m.failed.Load() {
		return nil
	}
	return c.finalize()
}
