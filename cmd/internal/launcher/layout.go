package launcher

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"

	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/cmd/internal/agent"
	"github.com/mca/mca/cmd/internal/launcher/placement"
	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/framework/launch"
	"github.com/mca/mca/params"
)

// maxPerHost keeps a slip in -n from bringing a host to its knees.
const maxPerHost = 4096

// A wish is what a run is to have.
type wish struct {
	hosts    []placement.Host
	programs []snapshot.Program
}

func (w wish) ranks() (n int) {
	for _, p := range w.programs {
		n += p.Ranks
	}
	return n
}

func (w wish) without(name string) wish {
	w.hosts = slices.DeleteFunc(slices.Clone(w.hosts), func(h placement.Host) bool { return h.Name == name })
	return w
}

// A layout is a wish with every number known, and an agent waiting on each host that has ranks.
type layout struct {
	wish
	places []string         // each rank's host
	agents map[string]*host // by name
}

func (l *launcher) firstWish() wish {
	w := wish{l.Hosts, l.Programs}
	for _, m := range l.modules.Modules {
		if allocator, ok := m.Module.(launch.Allocator); ok && w.hosts == nil {
			for _, h := range allocator.Hosts() {
				w.hosts = append(w.hosts, placement.Host{Name: h.Name, Slots: h.Slots})
			}
		}
	}
	if here := agent.Here(); w.hosts == nil {
		w.hosts = []placement.Host{{Name: here.Hostname, Slots: l.slotsFor(here.CPUs)}}
	}
	return w
}

func (l *launcher) slotsFor(cpus int) int { return max(1, cpus/max(1, l.CPUsPerRank)) }

// arrange grants a wish. It reaches only hosts that get ranks, and those that must be asked for their slots.
func (l *launcher) arrange(ctx context.Context, w wish) (_ *layout, err error) {
	y := &layout{wish: wish{slices.Clone(w.hosts), slices.Clone(w.programs)}, agents: map[string]*host{}}
	defer func() {
		if err != nil || l.PrintMap {
			y.dismiss()
		}
	}()
	if err := l.connectAll(ctx, y.unconnected(func(h placement.Host) bool { return h.Slots == 0 }), y.agents); err != nil {
		return nil, err
	}
	for name, h := range y.agents {
		y.hosts[slices.IndexFunc(y.hosts, func(h placement.Host) bool { return h.Name == name })].Slots = l.slotsFor(h.CPUs)
	}
	usual := 1
	if len(y.programs) == 1 {
		usual = placement.Slots(y.hosts)
	}
	for i, p := range y.programs {
		y.programs[i].Ranks = cmp.Or(p.Ranks, usual)
	}
	if y.ranks() > bootstrap.MaxRanks {
		return nil, params.Errorf("a job can have %d ranks, not %d; give a smaller -n", bootstrap.MaxRanks, y.ranks())
	}
	if y.places, err = placement.Map(y.hosts, y.ranks(), l.MapByNode); err != nil {
		return nil, err
	}
	used := map[string]int{}
	for _, name := range y.places {
		if used[name]++; used[name] > maxPerHost {
			return nil, params.Errorf("host %s would have more than %d ranks; give a smaller -n, or more hosts", name, maxPerHost)
		}
	}
	if l.PrintMap {
		return y, nil
	}
	if err := l.connectAll(ctx, y.unconnected(func(h placement.Host) bool { return used[h.Name] > 0 }), y.agents); err != nil {
		return nil, err
	}
	y.trim()
	return y, nil
}

func (y *layout) unconnected(wanted func(placement.Host) bool) (names []string) {
	for _, h := range y.hosts {
		if y.agents[h.Name] == nil && wanted(h) {
			names = append(names, h.Name)
		}
	}
	return names
}

// trim leaves one agent on each machine that has ranks, whatever names it goes by.
func (y *layout) trim() {
	spare, first := &layout{agents: y.agents}, map[string]*host{}
	y.agents = map[string]*host{}
	for rank, name := range y.places {
		machine := spare.agents[name].Machine
		h := cmp.Or(first[machine], spare.agents[name])
		first[machine], y.places[rank], y.agents[h.name] = h, h.name, h
	}
	maps.DeleteFunc(spare.agents, func(name string, _ *host) bool { return y.agents[name] != nil })
	spare.dismiss()
}

// dismiss ends the agents of a layout that is not going to run. y may be nil.
func (y *layout) dismiss() {
	if y == nil {
		return
	}
	var wg sync.WaitGroup
	for _, h := range y.agents {
		wg.Go(func() { _ = h.hangUp() }) // it has no ranks to answer for
	}
	wg.Wait()
}

// eachRank yields every rank's number and program.
func (y *layout) eachRank(yield func(int, snapshot.Program) bool) {
	number := 0
	for _, program := range y.programs {
		for range program.Ranks {
			if !yield(number, program) {
				return
			}
			number++
		}
	}
}

func (y *layout) print(w io.Writer) error {
	t := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(t, "RANK\tHOST\tPROGRAM")
	for rank, program := range y.eachRank {
		fmt.Fprintf(t, "%d\t%s\t%s\n", rank, y.places[rank], strings.Join(program.Argv, " "))
	}
	return t.Flush()
}

func (y *layout) String() string {
	noun := "ranks"
	if y.ranks() == 1 {
		noun = "rank"
	}
	return fmt.Sprintf("%d %s on %s", y.ranks(), noun, strings.Join(slices.Sorted(maps.Keys(y.agents)), ", "))
}
