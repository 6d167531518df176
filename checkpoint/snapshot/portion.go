package snapshot

import (
	"cmp"
	"path/filepath"
	"slices"
	"sort"

	"github.com/mca/mca/checkpoint/internal/variable"
)

// A Portion is what one rank of a restarting job needs to know of a manifest. Its size does not depend on how many
// ranks there are. It is the runtime's own: rank 0 reads the manifest, and sends each rank its Portion.
type Portion struct {
	Number             int
	Dir, CheckpointDir string // These are the Run's.
	Branched           bool   // It is the Run's too.
	SameRanks          bool   // The job has as many ranks as took the snapshot.
	Saved              Share  // It is the rank's own share, or rank 0's if the ranks have changed.

	Variables []Variable            // These are the rank's present ones, each with the range that it is to hold.
	Pieces    map[string][]Variable // A variable that Saved does not hold whole is filled from these.
	Files     map[string]Variable   // These are the saved records of the rank's appended files.
}

// Apportion returns each rank's Portion, given every rank's Describe.
func (m *Manifest) Apportion(now []Share) ([]Portion, error) {
	if err := m.CheckRanks(len(now)); err != nil {
		return nil, err
	}
	if err := m.checkByteOrder(); err != nil {
		return nil, err
	}
	saved := newLookup(m.Shares)
	outline := withoutRoots(m.Shares[0].Variables) // On other ranks, all data comes from the pieces.
	for i := range outline {
		outline[i].Chunks = nil
	}
	portions, ancestral := make([]Portion, len(now)), m.ancestralFiles(0, 1)
	for rank, share := range now {
		p := &portions[rank]
		*p = Portion{
			Number: m.Number, Dir: m.Dir, CheckpointDir: m.CheckpointDir, Branched: m.Branched, Saved: m.Shares[0],
		}
		p.SameRanks, p.Pieces, p.Files = m.Ranks == len(now), map[string][]Variable{}, map[string]Variable{}
		if paths := m.withConflicts(m.ancestralFiles(rank, len(now)), ancestral, share, saved); paths != nil {
			p.Files[ancestryKey] = Variable{Moved: paths}
		}
		var own index
		if p.SameRanks {
			p.Saved, own = m.Shares[rank], saved.shares[rank]
		} else if rank > 0 {
			p.Saved.Variables = outline
		}
		for _, v := range share.Variables {
			switch was, first := own.find(v), saved.shares[0].find(v); {
			case v.Kind == variable.AppendFile:
				if file := saved.file(v, was); file != nil {
					p.Files[v.Name] = *file
				}
			case first == nil || first.Kind != v.Kind || !slices.Equal(first.Shape, v.Shape): // The rank sees to that.
			case v.Kind == variable.Replicated:
				p.Pieces[v.Name] = []Variable{*first}
			case v.Kind == variable.Items && !p.SameRanks:
				v.Offset, v.Count = evenShare(saved.pieces(first), rank, len(now))
				p.Pieces[v.Name] = overlapping(saved.pieces(first), v)
			case v.Kind == variable.Part && (was == nil || was.Offset != v.Offset || was.Count != v.Count):
				p.Pieces[v.Name] = overlapping(saved.pieces(first), v)
			case v.Kind == variable.Array && (was == nil || !sameBlock(*was, v)):
				p.Pieces[v.Name] = touching(saved.pieces(first), v.block())
			}
			p.Variables = append(p.Variables, v)
		}
	}
	return portions, nil
}

// A lookup answers the ranks' questions about a manifest without going through all its shares for each.
type lookup struct {
	shares  []index
	sorted  map[string][]Variable   // It caches the result of pieces.
	longest map[[2]string]*Variable // It has the longest record of each appended file, by name and path.
}

func newLookup(shares []Share) lookup {
	l := lookup{indexShares(shares), map[string][]Variable{}, map[[2]string]*Variable{}}
	for _, share := range l.shares {
		for _, v := range share {
			key := [2]string{v.Name, v.Path}
			if v.Kind == variable.AppendFile && (l.longest[key] == nil || v.Count > l.longest[key].Count) {
				l.longest[key] = v
			}
		}
	}
	return l
}

// pieces returns the pieces of a Part, Items or Array that are not empty, in order.
func (l lookup) pieces(v *Variable) []Variable {
	switch _, known := l.sorted[v.Name]; {
	case known:
	case v.Kind == variable.Array:
		l.sorted[v.Name] = blocks(l.shares, v.Name)
	default:
		l.sorted[v.Name] = pieces(l.shares, v.Name)
	}
	return l.sorted[v.Name]
}

// file knows an appended file by its path, since ranks may share one or be renumbered, or else by the base name
// in the rank's own record, in case the folder has moved. It returns nil for any other file, which is left alone.
func (l lookup) file(now Variable, own *Variable) *Variable {
	var longest *Variable
	for _, name := range now.names() {
		longest = cmp.Or(longest, l.longest[[2]string{name, now.Path}])
	}
	if longest != nil && (own == nil || own.Path != now.Path || own.Count < longest.Count) {
		return longest
	}
	if own != nil && filepath.Base(own.Path) == filepath.Base(now.Path) {
		return own
	}
	return nil
}

// evenShare returns a rank's even share of the elements in pieces.
func evenShare(pieces []Variable, rank, ranks int) (offset, count int) {
	total := 0
	if len(pieces) > 0 {
		total = pieces[len(pieces)-1].Offset + pieces[len(pieces)-1].Count
	}
	start := func(rank int) int { return rank*(total/ranks) + min(rank, total%ranks) }
	return start(rank), start(rank+1) - start(rank)
}

// overlapping returns those of the sorted pieces that hold elements of want.
func overlapping(pieces []Variable, want Variable) []Variable {
	if want.Count == 0 {
		return nil
	}
	pieces = pieces[sort.Search(len(pieces), func(i int) bool { return pieces[i].Offset+pieces[i].Count > want.Offset }):]
	return pieces[:sort.Search(len(pieces), func(i int) bool { return pieces[i].Offset >= want.Offset+want.Count })]
}
