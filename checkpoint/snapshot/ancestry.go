package snapshot

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/mca/mca/checkpoint/internal/variable"
)

// A branch must not append to a file of any job that it descends from, though it soon prunes the snapshot that names
// those files. So each snapshot hands their absolute paths on, in the Moved of a rank's first appended file.

// ancestryKey is the entry of a Portion's Files whose Moved has those paths. No variable has this name.
const ancestryKey = ""

// ancestralFiles returns the paths that one of so many ranks takes over. Together the ranks take over them all.
func (m *Manifest) ancestralFiles(rank, ranks int) (paths []string) {
	for i := rank % m.Ranks; i < m.Ranks; i += ranks {
		for _, v := range m.Shares[i].Variables {
			if v.Kind != variable.AppendFile {
				continue
			}
			paths = append(paths, v.Moved...)
			if m.Branched && v.Moved == nil {
				paths = append(paths, inFolder(m.Dir, v.Path))
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// withConflicts adds to a rank's paths any ancestral file that the rank is about to append to. That file may have been
// another rank's, so it is sought in all, the sorted paths of every rank.
func (m *Manifest) withConflicts(paths, all []string, now Share, saved lookup) []string {
	for _, v := range now.Variables {
		if v.Kind != variable.AppendFile {
			continue
		}
		if i, found := slices.BinarySearch(all, inFolder(m.Dir, v.Path)); found {
			paths = append(paths, all[i])
		}
		if file := saved.file(v, nil); file != nil && m.Branched {
			paths = append(paths, file.Moved...)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// ancestralFiles returns where the files are now. If the job's folder has moved, so have those that lay in it.
func (p *Portion) ancestralFiles() []string {
	paths := slices.Clone(p.Files[ancestryKey].Moved)
	here, err := os.Getwd()
	if _, gone := os.Stat(p.Dir); gone == nil || err != nil {
		return paths
	}
	for i, path := range paths {
		if rest, err := filepath.Rel(p.Dir, path); err == nil && filepath.IsLocal(rest) {
			paths[i] = filepath.Join(here, rest)
		}
	}
	return paths
}

// ancestralPath returns the path by which a file is an ancestor's, or "" if it is none's.
func (s *State) ancestralPath(d variable.Definition, p *Portion) string {
	// A branch that has been moved into an ancestor's place has brought its own file there.
	if !p.Branched && p.Files[d.Name].Path == d.File.Name() && !IsCopy(".", p.Dir) {
		return ""
	}
	if i := slices.IndexFunc(s.ancestral, func(path string) bool { return leadsTo(path, d.File) }); i >= 0 {
		return s.ancestral[i]
	}
	return ""
}

// handOnAncestry records the paths in a share that is being captured.
func (s *State) handOnAncestry(share Share) {
	if i := slices.IndexFunc(share.Variables, func(v Variable) bool { return v.Kind == variable.AppendFile }); i >= 0 {
		share.Variables[i].Moved = s.ancestral
	}
}

func inFolder(folder, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(folder, path)
}
