package value

import (
	"slices"
	"strconv"
)

// A reference's origin is the target that set-up gave it. A reference that the program has pointed elsewhere
// since then has moved. Its origin is no longer the variable's memory, and may be a table that the program
// still reads, so a restore must not write there.

const (
	// maxOrigins is the most references of one variable whose origins are remembered one by one.
	maxOrigins = 1 << 16
	// maxMoved is the longest list of moved references that a variable has in a manifest.
	maxMoved = 64
	// allMoved stands for every reference of a variable that is beyond either limit, once one has moved.
	allMoved = "all"
)

// Origins says where the variables' references pointed after set-up. With the zero value, all have moved.
type Origins struct {
	variables []surveyed
	byPath    map[uint64]span
	slices    map[span]bool // It has the origins of the slices that were not empty.
}

// Origins returns where the references point now.
func (s *Survey) Origins() Origins {
	o := Origins{s.variables, map[uint64]span{}, map[span]bool{}}
	for _, r := range s.regions {
		if !r.root && s.variables[r.variable].references <= maxOrigins {
			o.byPath[r.path] = r.span
			if r.slice && !r.empty {
				o.slices[r.span] = true
			}
		}
	}
	return o
}

// Moved lists for each variable the references that have left their origins. Slices of one
// size that have only swapped targets, as double buffers do, do not count as moved.
func (s *Survey) Moved(o Origins) [][]string {
	moved, changed := make([][]string, len(s.variables)), make([]bool, len(s.variables))
	for i, now := range s.variables {
		switch {
		case now.references == 0 || o.variables != nil && o.variables[i] == now:
		case o.variables == nil || o.variables[i].references > maxOrigins:
			moved[i] = []string{allMoved}
		default:
			changed[i] = true
		}
	}
	inUse := map[span]bool{} // It has the origins of slices that are still the targets of slices.
	for _, r := range s.regions {
		if changed[r.variable] && r.slice && o.slices[r.span] {
			inUse[r.span] = true
		}
	}
	for _, r := range s.regions {
		if !changed[r.variable] || r.root || len(moved[r.variable]) > maxMoved {
			continue
		}
		origin, known := o.byPath[r.path]
		swapped := r.slice && inUse[r.span] && inUse[origin] && r.end-r.start == origin.end-origin.start
		if known && origin.start != r.start && !swapped {
			moved[r.variable] = append(moved[r.variable], r.name())
		}
	}
	for i := range moved {
		slices.Sort(moved[i])
		if len(moved[i]) > maxMoved {
			moved[i] = []string{allMoved}
		}
	}
	return moved
}

func (r region) name() string { return strconv.FormatUint(r.path, 16) }
