package codec

import (
	"slices"
	"strconv"
)

// A pointer, slice or map that the program has pointed elsewhere since set-up is not restored in place.
// Its first target is then none of the variable's, and may be a table that the program still reads.

const (
	// maxMoved bounds the list of a variable's moved references. One that has more has allMoved.
	maxMoved = 64
	allMoved = "all"
)

// Origins says where the variables' pointers, slices and maps pointed after set-up.
type Origins struct {
	starts map[uint64]uintptr // It is indexed by path.
	slices map[uintptr]bool
}

// references yields the regions that are not variables themselves.
func (s *Sharing) references(yield func(region) bool) {
	for _, run := range s.runs {
		for _, r := range run.regions {
			if !r.root && !yield(r) {
				return
			}
		}
	}
}

// Origins returns where the references point now.
func (s *Sharing) Origins() Origins {
	o := Origins{map[uint64]uintptr{}, map[uintptr]bool{}}
	for r := range s.references {
		o.starts[r.path] = r.start
		if r.slice {
			o.slices[r.start] = true
		}
	}
	return o
}

// Moved lists for each variable the references that have left their origins. Slices that have
// only changed places, as double buffers do, have not.
func (s *Sharing) Moved(o Origins) [][]string {
	moved := make([][]string, len(s.Digests))
	for r := range s.references {
		start, known := o.starts[r.path]
		if swapped := r.slice && o.slices[r.start]; known && start != r.start && !swapped {
			if len(moved[r.variable]) <= maxMoved {
				moved[r.variable] = append(moved[r.variable], r.name())
			}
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

// Spare keeps a restore out of the targets of the references that Moved listed for the snapshot.
func (s *Sharing) Spare(moved [][]string) {
	s.spared = map[target]bool{}
	for r := range s.references {
		if list := moved[r.variable]; len(list) > 0 && (list[0] == allMoved || slices.Contains(list, r.name())) {
			s.spared[target{int(r.variable), r.start}] = true
		}
	}
}

type target struct {
	variable int
	start    uintptr
}
