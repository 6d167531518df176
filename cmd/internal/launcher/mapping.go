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

	"github.com/mca/mca/cmd/internal/agent"
	"github.com/mca/mca/cmd/internal/launcher/placement"
	"github.com/mca/mca/framework/launch"
)

// A mapping is a run that is ready to start: every rank has a host, and an agent waits on each of those hosts.
type mapping struct {
	spec   placement.RunSpec
	places []string         // It holds the name of each rank's host.
	agents map[string]*host // The keys are those names.
}

// firstSpec describes the first run. Its hosts are the user's, or else the batch system's, or else this host.
func (l *launcher) firstSpec() placement.RunSpec {
	hosts := l.Hosts
	for _, m := range l.modules.Modules {
		if allocator, ok := m.Module.(launch.Allocator); ok && hosts == nil {
			for _, h := range allocator.Hosts() {
				hosts = append(hosts, placement.Host{Name: h.Name, Slots: h.Slots})
			}
		}
	}
	if here := agent.Here(); hosts == nil {
		hosts = []placement.Host{{Name: here.Hostname, Slots: l.slotsFor(here.CPUs)}}
	}
	if l.SlotsPerHost > 0 {
		hosts = slices.Clone(hosts)
		for i, h := range hosts {
			hosts[i].Slots = min(l.SlotsPerHost, cmp.Or(h.Max, l.SlotsPerHost))
		}
	}
	return placement.RunSpec{Hosts: hosts, Programs: l.Programs, Spread: l.Spread && l.SlotsPerHost == 0}
}

func (l *launcher) slotsFor(cpus int) int { return max(1, cpus/max(1, l.CPUsPerRank)) }

// connectAndMap places the ranks and starts their agents.
// It contacts only the hosts that get ranks, and those that must be asked how many slots they have.
func (l *launcher) connectAndMap(ctx context.Context, spec placement.RunSpec) (_ *mapping, err error) {
	spec.Hosts = slices.Clone(spec.Hosts)
	m := &mapping{spec: spec, agents: map[string]*host{}}
	defer func() {
		if err != nil {
			m.disconnect()
		}
	}()
	unsized := m.unconnected(func(h placement.Host) bool { return h.Slots == 0 })
	if l.PrintMap {
		l.guessSlots(m.spec, unsized)
	} else if err := l.connectAll(ctx, unsized, m.agents); err != nil {
		return nil, err
	}
	for i, h := range m.spec.Hosts {
		if asked := m.agents[h.Name]; asked != nil {
			m.spec.Hosts[i].Slots = l.slotsFor(asked.CPUs)
		}
	}
	if m.places, err = m.spec.Place(l.MapByNode); err != nil {
		return nil, err
	}
	if l.PrintMap {
		return m, nil
	}
	used := map[string]bool{}
	for _, name := range m.places {
		used[name] = true
	}
	needed := m.unconnected(func(h placement.Host) bool { return used[h.Name] })
	if err := l.connectAll(ctx, needed, m.agents); err != nil {
		return nil, err
	}
	m.dropSpareAgents()
	return m, nil
}

// guessSlots gives the unsized hosts as many slots as this one has, so that a map can be shown without asking them.
func (l *launcher) guessSlots(spec placement.RunSpec, unsized []string) {
	slots := l.slotsFor(agent.Here().CPUs)
	for i, h := range spec.Hosts {
		spec.Hosts[i].Slots = cmp.Or(h.Slots, slots)
	}
	if len(unsized) > 0 && !spec.Spread {
		fmt.Fprintf(l.Stderr, "mca: hosts with no slot count, such as %s, are shown with this host's %d; "+
			"a real run asks each for its processors\n", unsized[0], slots)
	}
}

// destination returns what a launch component is given to reach a host. It is the name, unless ssh needs a port.
func (l *launcher) destination(component, name string) string {
	i := slices.IndexFunc(l.Hosts, func(h placement.Host) bool { return h.Name == name })
	if i >= 0 && component == "ssh" {
		return l.Hosts[i].SSHDestination()
	}
	return name
}

func (m *mapping) unconnected(wanted func(placement.Host) bool) (names []string) {
	for _, h := range m.spec.Hosts {
		if m.agents[h.Name] == nil && wanted(h) {
			names = append(names, h.Name)
		}
	}
	return names
}

// dropSpareAgents leaves one agent on each machine that has ranks, even if the machine was listed under several names.
func (m *mapping) dropSpareAgents() {
	spare, first := &mapping{agents: m.agents}, map[string]*host{}
	m.agents = map[string]*host{}
	for rank, name := range m.places {
		machine := spare.agents[name].Machine
		h := cmp.Or(first[machine], spare.agents[name])
		first[machine], m.places[rank], m.agents[h.name] = h, h.name, h
	}
	maps.DeleteFunc(spare.agents, func(name string, _ *host) bool { return m.agents[name] != nil })
	spare.disconnect()
}

// disconnect ends the agents of a mapping that is not going to run. It does nothing if m is nil.
func (m *mapping) disconnect() {
	if m == nil {
		return
	}
	var wg sync.WaitGroup
	for _, h := range m.agents {
		wg.Go(func() { _ = h.hangUp() }) // The agent has no ranks, so its status does not matter.
	}
	wg.Wait()
}

func (m *mapping) print(w io.Writer) error {
	t := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(t, "RANK\tHOST\tPROGRAM")
	for rank, program := range m.spec.EachRank {
		fmt.Fprintf(t, "%d\t%s\t%s\n", rank, m.places[rank], strings.Join(program.Argv, " "))
	}
	return t.Flush()
}

func (m *mapping) String() string {
	noun := "ranks"
	if len(m.places) == 1 {
		noun = "rank"
	}
	return fmt.Sprintf("%d %s on %s", len(m.places), noun, strings.Join(slices.Sorted(maps.Keys(m.agents)), ", "))
}
