package rte

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/btl"
	"github.com/mca/mca/framework/internal/oobtree"
)

func (r *Rank) openBTL(ctx context.Context) error {
	btls, err := btl.Framework.Select(ctx, r.registry(), r.Settings())
	r.btls = btls
	if err := agreeOnModules(ctx, r, btls, err); err != nil {
		return err
	}
	index, _ := r.ID.LocalIndex(r.ID.Rank)
	host := btl.Host{
		Identity: r.Identity(), Sink: r.Engine.Sink(), Wake: r.Engine.Wake, Memory: r.Memory,
		Neighbours: r.Messenger.Group("btl.host", index, len(r.ID.Local), func(i int) int { return r.ID.Local[i] }),
	}
	failures := map[string]string{}
	for _, m := range btls.Modules {
		host.Lookup = func(ctx context.Context, peer int) ([]byte, error) { return r.lookup(ctx, peer, m.Name) }
		address, err := m.Module.Start(ctx, host)
		if err != nil {
			failures[m.Name] = fmt.Sprintf("on rank %d: %v", r.ID.Rank, err)
		}
		r.directory.publish(m.Name, address)
	}
	// This is also the barrier after which every address can be looked up.
	failures, err = oobtree.Reduce(ctx, r.World("btl.started"), failures, func(a, b map[string]string) map[string]string {
		maps.Copy(b, a)
		return b
	})
	for _, name := range slices.Sorted(maps.Keys(failures)) {
		err = errors.Join(err, btls.Drop(name, errors.New(failures[name])))
	}
	return err
}

// A roll is the components that some ranks have all opened.
type roll struct {
	Open   []string
	Failed string
	Rank   int // that failed
}

// agreeOnModules leaves each rank with the modules that all ranks have, so that
// both ends of a channel choose alike. If Select failed on one rank, it fails on all.
func agreeOnModules[T framework.Module](ctx context.Context, r *Rank, modules *framework.Selection[T], selectErr error) error {
	mine := roll{Rank: r.ID.Rank}
	if selectErr != nil {
		mine.Failed = selectErr.Error()
	} else {
		for _, m := range modules.Modules {
			mine.Open = append(mine.Open, m.Name)
		}
	}
	all, err := oobtree.Reduce(ctx, r.World("modules"), roll{slices.Clone(mine.Open), mine.Failed, mine.Rank}, func(a, b roll) roll {
		if a.Failed == "" {
			a.Failed, a.Rank = b.Failed, b.Rank
		}
		a.Open = slices.DeleteFunc(a.Open, func(name string) bool { return !slices.Contains(b.Open, name) })
		return a
	})
	switch {
	case selectErr != nil:
		return selectErr
	case err != nil:
		return err
	case all.Failed != "":
		return &oobtree.LostError{Peer: all.Rank, Err: errors.New(all.Failed)}
	}
	for _, name := range mine.Open {
		if !slices.Contains(all.Open, name) {
			err = errors.Join(err, modules.Drop(name, framework.Decline("some other rank cannot use it (see mca info there)")))
		}
	}
	return err
}

// A directory holds this rank's btl addresses. A peer asks for one when it
// first needs it, so nobody ever holds everybody's.
type directory struct {
	mu        sync.Mutex
	addresses map[string][]byte
}

const lookupTag = "btl.lookup"

func (d *directory) publish(name string, address []byte) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.addresses[name] = address
}

func (r *Rank) serveDirectory() {
	r.directory.addresses = map[string][]byte{}
	r.Messenger.Handle(lookupTag, func(m oobtree.Message) {
		r.directory.mu.Lock()
		defer r.directory.mu.Unlock()
		name, replyTag, _ := strings.Cut(string(m.Data), " ")
		_ = r.Messenger.Send(m.Origin, replyTag, r.directory.addresses[name]) // the asker hears of a broken tree
	})
}

func (r *Rank) lookup(ctx context.Context, peer int, name string) ([]byte, error) {
	replyTag := r.Messenger.NewTag()
	if err := r.Messenger.Send(peer, lookupTag, []byte(name+" "+replyTag)); err != nil {
		return nil, err
	}
	reply, err := r.Messenger.Recv(ctx, peer, replyTag)
	return reply.Data, err
}
