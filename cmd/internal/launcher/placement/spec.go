package placement

import (
	"cmp"
	"slices"

	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/params"
)

// maxPerHost keeps a typing mistake in -n from overloading a host.
const maxPerHost = 4096

// A RunSpec says which programs a run has, and which hosts it may use.
type RunSpec struct {
	Hosts    []Host
	Programs []snapshot.Program
	Spread   bool // Every host gets the same number of ranks, whatever its slots.
}

// Ranks returns the number of ranks of all the programs.
func (s RunSpec) Ranks() (n int) {
	for _, p := range s.Programs {
		n += p.Ranks
	}
	return n
}

// Fits reports whether there is a slot for every rank.
func (s RunSpec) Fits() bool { return s.Ranks() <= Slots(s.Hosts) }

// Without returns a copy of s that lacks the named hosts.
func (s RunSpec) Without(names ...string) RunSpec {
	s.Hosts = slices.DeleteFunc(slices.Clone(s.Hosts), func(h Host) bool { return slices.Contains(names, h.Name) })
	return s
}

// EachRank yields every rank's number and program.
func (s RunSpec) EachRank(yield func(int, snapshot.Program) bool) {
	number := 0
	for _, program := range s.Programs {
		for range program.Ranks {
			if !yield(number, program) {
				return
			}
			number++
		}
	}
}

// Place returns the name of each rank's host. Every host's slots must be known. It first gives a rank count to each
// program that has none: one rank for each slot if the program is alone, and otherwise one rank.
func (s *RunSpec) Place(byNode bool) ([]string, error) {
	defaultRanks := 1
	if len(s.Programs) == 1 {
		defaultRanks = Slots(s.Hosts)
	}
	s.Programs = slices.Clone(s.Programs)
	for i, p := range s.Programs {
		s.Programs[i].Ranks = cmp.Or(p.Ranks, defaultRanks)
	}
	if s.Ranks() > bootstrap.MaxRanks {
		return nil, params.Errorf("a job can have %d ranks, not %d; give a smaller -n", bootstrap.MaxRanks, s.Ranks())
	}
	hosts := slices.Clone(s.Hosts)
	if s.Spread {
		for i := range hosts {
			hosts[i].Slots = 1
		}
	}
	places, err := Map(hosts, s.Ranks(), byNode)
	used := map[string]int{}
	for _, name := range places {
		used[name]++
		if used[name] > maxPerHost {
			return nil, params.Errorf(
				"host %s would have more than %d ranks; give a smaller -n, or more hosts", name, maxPerHost)
		}
	}
	return places, err
}
