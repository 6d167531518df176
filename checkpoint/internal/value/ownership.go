package value

import (
	"slices"
	"sort"
)

// A restore writes into a reference's target only if the snapshot shows that the variable owns that memory.
// Otherwise the reference gets new memory. These are the rules:
//
//   - A reference that had moved when the snapshot was taken does not own its origin. Nor does any
//     reference of a variable for which the snapshot cannot tell.
//   - Memory that several references share now is written for all of them if they shared it in the same way
//     in the snapshot, since they then write the same values. Otherwise it serves one of them at most.
//   - A slice grows into its capacity only if no other reference uses that.

// A History is what a snapshot tells of one variable's memory.
type History struct {
	// Moved is what [Survey.Moved] gave for the variable.
	Moved []string
	// Unknown says that the snapshot cannot tell which references had moved.
	Unknown bool
	// SameSharing says that the variable shares memory now as it did in the snapshot.
	SameSharing bool
	// OwnsSlice says that the variable is a slice that is restored in place whenever its length is
	// unchanged, even if it had moved.
	OwnsSlice bool
	// AnyLength says that the variable is a slice whose length is expected to change, without a warning.
	AnyLength bool
}

func (h History) mayHaveMoved(r region) bool {
	return h.Unknown || len(h.Moved) > 0 && (h.Moved[0] == allMoved || slices.Contains(h.Moved, r.name()))
}

// An ownership applies the rules during one restore, for all of its variables.
type ownership struct {
	runs  []run  // They are in order of address.
	taken []bool // It says for each run whether something is restored into it.
}

// Restorers returns a Restorer for each variable, given its History. Together they serve one restore.
func (s *Survey) Restorers(histories []History) []Restorer {
	shared := &ownership{runs: slices.Collect(s.runs)}
	restorers := make([]Restorer, len(histories))
	for i, h := range histories {
		restorers[i] = Restorer{ownership: shared, history: h, cyclic: s.variables[i].cyclic, moved: map[uintptr]bool{}}
	}
	for _, r := range s.regions {
		if !r.root && histories[r.variable].mayHaveMoved(r) {
			restorers[r.variable].moved[r.start] = true
		}
	}
	for _, run := range shared.runs {
		shared.taken = append(shared.taken, slices.ContainsFunc(run.regions, func(r region) bool {
			return r.root || histories[r.variable].SameSharing && !r.empty
		}))
	}
	return restorers
}

// claim reports whether the variable may be restored into the memory at start, where it has size bytes and
// needs wanted. The caller has checked that the reference has not moved.
func (r *Restorer) claim(start, size, wanted uintptr) bool {
	i := sort.Search(len(r.runs), func(i int) bool { return r.runs[i].end > start })
	switch {
	case wanted == 0: // Nothing will be written.
		return true
	case r.cyclic: // The variable was not surveyed, so nothing is known of its memory.
		return false
	case i == len(r.runs) || r.runs[i].start > start: // This restore has just allocated the memory.
		return wanted == size
	}
	run := r.runs[i]
	alone := len(run.regions) == 1
	switch {
	case wanted > size: // The slice must not grow into the next run.
		return alone && (i+1 == len(r.runs) || r.runs[i+1].start >= start+wanted)
	case alone || r.history.SameSharing:
		return true
	case r.taken[i] || run.span != span{start, start + size}:
		return false
	}
	r.taken[i] = true // The first reference that covers the whole run gets it.
	return true
}
