package placement

import (
	"maps"
	"slices"
	"strings"

	"github.com/mca/mca/params"
)

// Migrate returns the run that results from moving off one host and onto a list of others, which may be empty.
// The map inUse has an entry for each host that has ranks now, whose value is the name that the host calls itself.
func (s RunSpec) Migrate(off, onto string, inUse map[string]string) (RunSpec, error) {
	// A host is matched by the name that the job was given, with or without a user, or by the one that mca ps shows.
	named := func(name string) func(Host) bool {
		return func(h Host) bool {
			bare := h.Name[strings.IndexByte(h.Name, '@')+1:]
			own, used := inUse[h.Name]
			return strings.EqualFold(name, h.Name) || strings.EqualFold(name, bare) ||
				used && strings.EqualFold(name, own)
		}
	}
	at := slices.IndexFunc(s.Hosts, named(off))
	if at < 0 {
		names := strings.Join(slices.Sorted(maps.Keys(inUse)), ", ")
		return s, params.Errorf("the job has no host %s; it runs on %s", off, names)
	}
	leaving := s.Hosts[at]
	s = s.Without(leaving.Name)
	if onto == "" {
		if len(s.Hosts) == 0 {
			return s, params.Errorf("%s is the job's only host; add --onto HOST", off)
		}
		return s, nil
	}
	targets, err := ParseFlag("--onto", onto)
	for _, h := range targets {
		if named(h.Name)(leaving) {
			return s, params.Errorf("--off and --onto are the same host")
		}
		if h.Slots == 0 {
			h.Slots = max(1, leaving.Slots/len(targets))
		}
		if known := slices.IndexFunc(s.Hosts, named(h.Name)); known >= 0 {
			if _, used := inUse[s.Hosts[known].Name]; used {
				s.Hosts[known].Slots += h.Slots
				continue
			}
			// A spare host keeps its own slots, and takes the place of the one that is leaving.
			h = s.Hosts[known]
			s.Hosts = slices.Delete(s.Hosts, known, known+1)
		}
		s.Hosts = slices.Insert(s.Hosts, min(at, len(s.Hosts)), h)
	}
	return s, err
}
