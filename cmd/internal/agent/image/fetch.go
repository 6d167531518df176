package image

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mca/mca/checkpoint/snapshot"
)

// Fetched is an image that lies in its Folder, and whose files have been found.
type Fetched struct {
	Dir     string            // It has what the crs module wrote.
	Paths   map[string]string // It has the present path of each of the image's files.
	Pids    []int
	Streams []string

	written []string
}

// Fetch checks that this host has what an image needs, for a job that now works in dir. It then reads the image.
func (f *Folder) Fetch(ctx context.Context, store snapshot.Store, h *snapshot.HostImage, dir string) (*Fetched, error) {
	if err := checkFeatures(h.Features, features()); err != nil {
		return nil, err
	}
	fetched := &Fetched{Paths: map[string]string{}, Pids: h.Pids, Streams: h.Streams}
	changed := false // One of mca's own files is not as it was.
	for _, file := range h.Files {
		now := locate(file, h.Dir, realPath(dir))
		if file.Folder && file.Part != "" {
			now = f.path
		}
		if err := check(file, now); err != nil && file.Part == "" {
			return nil, err
		} else if err != nil {
			changed = true
		}
		fetched.Paths[file.Path] = now
		if file.Written {
			fetched.written = append(fetched.written, file.Path)
		}
	}
	for _, file := range h.Files {
		if changed && file.Part != "" { // They stay together, since that is how a later image knows them.
			fetched.Paths[file.Path] = filepath.Join(f.path, file.Part)
		}
	}
	var err error
	if fetched.Dir, err = f.Empty(); err != nil {
		return nil, err
	}
	if err := os.RemoveAll(filepath.Join(f.path, ownParts)); err != nil {
		return nil, err
	}
	return fetched, h.Extract(ctx, store, f.path, func(part string) bool { return changed || path.Dir(part) == crsParts })
}

// locate returns where a file is now. One that lay in the working directory has moved with it. If it is only read,
// and has been left behind, it may stay there.
func locate(file snapshot.ImageFile, oldDir, newDir string) string {
	rest, err := filepath.Rel(oldDir, file.Path)
	if err != nil || !filepath.IsLocal(rest) {
		return file.Path
	}
	moved := filepath.Join(newDir, rest)
	if _, err := os.Stat(moved); err != nil && !file.Written && !file.Folder {
		if _, err := os.Stat(file.Path); err == nil {
			return file.Path
		}
	}
	return moved
}

// check says why the file at a path cannot serve as the one that an image had.
func check(was snapshot.ImageFile, path string) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("its processes were using %s, which is missing; put it back", path)
	} else if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil || was.Folder:
		return err
	case was.Written && info.Size() < was.Size:
		return fmt.Errorf("%s has shrunk from %d bytes to %d since; put it back as it was", path, was.Size, info.Size())
	}
	now := snapshot.ImageFile{Size: info.Size()}
	switch {
	case was.Tail != "":
		now.Tail, err = tail(file, was.Size)
	case was.Digest != "":
		now.Digest, err = checksum(file, 0, now.Size)
	}
	if err == nil && (now.Tail != was.Tail || now.Digest != was.Digest || now.Size != was.Size && !was.Written) {
		return fmt.Errorf("its processes were using %s, which has changed since; put it back as it was", path)
	}
	return err
}

// Cut cuts each written file back to its length, which is given by the path that it had.
func (f *Fetched) Cut(lengths map[string]int64) error {
	for _, was := range f.written {
		info, err := os.Stat(f.Paths[was])
		if err == nil && info.Size() > lengths[was] {
			err = os.Truncate(f.Paths[was], lengths[was])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func checkFeatures(needed, here []string) error {
	missing := slices.DeleteFunc(slices.Clone(needed), func(name string) bool { return slices.Contains(here, name) })
	if len(missing) > 0 {
		return fmt.Errorf("this processor lacks %s, which its processes may rely on; restart on one like the first",
			strings.Join(missing, ", "))
	}
	return nil
}
