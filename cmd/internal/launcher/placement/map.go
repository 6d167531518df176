package placement

import (
	"slices"

	"github.com/mca/mca/params"
)

// Slots returns how many slots the hosts have in all.
func Slots(hosts []Host) (total int) {
	for _, h := range hosts {
		total += h.Slots
	}
	return total
}

// Map returns the name of each rank's host. By slot, a host is filled before
// the next is begun; by node, the hosts take turns. Ranks beyond the slots are
// spread in proportion to them.
func Map(hosts []Host, ranks int, byNode bool) ([]string, error) {
	var order []int
	given := make([]int, len(hosts))
	// In each pass a host may take its slots once more.
	for pass := 1; len(order) < ranks; {
		before := len(order)
		for i, h := range hosts {
			room := min(pass*h.Slots-given[i], ranks-len(order))
			if h.Max > 0 {
				room = min(room, h.Max-given[i])
			}
			if byNode || pass > 1 {
				room = min(room, 1)
			}
			order, given[i] = append(order, slices.Repeat([]int{i}, room)...), given[i]+room
		}
		switch {
		case len(order) > before:
		case !slices.ContainsFunc(hosts, func(h Host) bool { return h.Max == 0 || h.Max > pass*h.Slots }):
			return nil, params.Errorf("max_slots allows %d ranks, not %d; ask for fewer, or add hosts", len(order),
				ranks)
		default:
			pass++
		}
	}
	if !byNode {
		slices.Sort(order)
	}
	names := make([]string, ranks)
	for rank, i := range order {
		names[rank] = hosts[i].Name
	}
	return names, nil
}
