package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mca/mca/checkpoint/snapshot"
)

// relocate returns where a restart runs the snapshot's programs, which it may amend. If the job's working
// directory was copied or moved along with its checkpoint directory, that is the new working directory.
func relocate(m *snapshot.Manifest, programs []snapshot.Program, checkpointDir string) (string, error) {
	dir := counterpart(m, checkpointDir)
	if dir == "" {
		if _, err := os.Stat(m.Dir); err != nil {
			return "", fmt.Errorf("the job ran in %s, which is not there; "+
				"name the program after the directory to run it here", m.Dir)
		}
		return m.Dir, nil
	}
	inOriginal := func(arg string) bool { return strings.HasSuffix(arg, m.Dir) || strings.Contains(arg, m.Dir+"/") }
	for i, p := range programs {
		if j := slices.IndexFunc(p.Argv[1:], inOriginal); j >= 0 && exists(m.Dir) {
			return "", fmt.Errorf("%s is a copy of %s, and the job's argument %q leads to the original; "+
				"name the program and its arguments after the directory", dir, m.Dir, p.Argv[1+j])
		}
		if rest, ok := strings.CutPrefix(p.Argv[0], m.Dir+"/"); ok && exists(filepath.Join(dir, rest)) {
			programs[i].Argv = slices.Concat([]string{filepath.Join(dir, rest)}, p.Argv[1:])
		}
	}
	return dir, nil
}

// counterpart returns the folder that is to checkpointDir what the job's working directory was to
// the original one. It returns "" if nothing has moved, or only the checkpoint directory has.
func counterpart(m *snapshot.Manifest, checkpointDir string) string {
	was, now := m.CheckpointDir, checkpointDir
	if was == "" {
		was = guessOriginal(m.Dir, now)
	}
	if was == "" || m.Dir == "" || exists(was) && !snapshot.IsCopy(now, was) {
		return ""
	}
	original := was
	// The folder that was copied is one that holds both, and the names below it are unchanged.
	for !contains(was, m.Dir) {
		if filepath.Base(was) != filepath.Base(now) || was == filepath.Dir(was) {
			return ""
		}
		was, now = filepath.Dir(was), filepath.Dir(now)
	}
	dir := filepath.Join(now, strings.TrimPrefix(m.Dir, was))
	if !exists(dir) || exists(m.Dir) && (!snapshot.IsCopy(dir, m.Dir) || !resembles(dir, m, original)) {
		return ""
	}
	return dir
}

// resembles tells a copy of the job's working directory from a folder
// into which only its checkpoint directory, once at original, has been put.
func resembles(dir string, m *snapshot.Manifest, original string) bool {
	inDir := func(name string) bool { return exists(filepath.Join(dir, name)) }
	if files := localFiles(m); len(files) > 0 {
		return slices.ContainsFunc(files, inDir)
	}
	entries, _ := os.ReadDir(m.Dir) // A folder that cannot be read is no place to run in.
	var others []string
	for _, entry := range entries {
		if !contains(filepath.Join(m.Dir, entry.Name()), original) {
			others = append(others, entry.Name())
		}
	}
	// Where that does not settle it, stay out of a folder that still has its own job, unless the user is in it.
	return len(others) == 0 || slices.ContainsFunc(others, inDir) || exists(original) && snapshot.IsCopy(".", m.Dir)
}

// localFiles returns the programs and appended files that the job found in its working directory.
func localFiles(m *snapshot.Manifest) (files []string) {
	for _, p := range m.Programs {
		if strings.Contains(p.Argv[0], "/") {
			files = append(files, p.Argv[0])
		}
	}
	for _, share := range m.Shares {
		for _, v := range share.Variables {
			files = append(files, v.Path)
		}
	}
	for i := range files {
		files[i] = strings.TrimPrefix(files[i], m.Dir+"/")
	}
	return slices.DeleteFunc(files, func(name string) bool { return !filepath.IsLocal(name) })
}

// guessOriginal stands in for a manifest that does not record its checkpoint directory. It looks
// in the job's working directory for one whose path there ends as checkpointDir does.
func guessOriginal(workDir, checkpointDir string) string {
	for top := checkpointDir; top != filepath.Dir(top); top = filepath.Dir(top) {
		candidate := filepath.Join(workDir, strings.TrimPrefix(checkpointDir, top))
		if exists(filepath.Join(candidate, "runs", "1")) {
			return candidate
		}
	}
	return ""
}

func contains(folder, path string) bool {
	rest, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(rest)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
