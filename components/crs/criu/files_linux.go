package criu

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/checkpoint-restore/go-criu/v8/crit/images/fdinfo"
	"github.com/checkpoint-restore/go-criu/v8/crit/images/mm"
	remap "github.com/checkpoint-restore/go-criu/v8/crit/images/remap-file-path"
	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/proto"

	"github.com/mca/mca/framework/crs"
)

// Each of the files that are read here is two magic numbers, and then protobuf messages that each follow their length.
// go-criu's package crit reads them too, but it would link every one of CRIU's formats into every program.

const (
	magicSize = 8
	filesName = "files.img"
	// These bits of a mapping's status say that it is of a file.
	filePrivate, fileShared = 1 << 6, 1 << 7
)

// readEntries returns a file's magic numbers and its entries.
func readEntries[T any, P interface {
	*T
	proto.Message
}](path string) (magic []byte, entries []P, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, nil, err
	}
	magic, data = data[:min(magicSize, len(data))], data[min(magicSize, len(data)):]
	for len(data) > 0 {
		if len(data) < 4 || int(binary.NativeEndian.Uint32(data)) > len(data)-4 {
			return nil, nil, fmt.Errorf("CRIU's %s is cut short", filepath.Base(path))
		}
		end, entry := 4+binary.NativeEndian.Uint32(data), P(new(T))
		if err := proto.Unmarshal(data[4:end], entry); err != nil {
			return nil, nil, fmt.Errorf("CRIU's %s: %w", filepath.Base(path), err)
		}
		entries, data = append(entries, entry), data[end:]
	}
	return magic, entries, nil
}

// mappedFiles returns the ids of the files that the processes have mapped.
func mappedFiles(dir string) (map[uint32]bool, error) {
	mapped := map[uint32]bool{}
	names, _ := fs.Glob(os.DirFS(dir), "mm-*.img")
	for _, name := range names {
		_, entries, err := readEntries[mm.MmEntry](filepath.Join(dir, name))
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			for _, vma := range entry.GetVmas() {
				if vma.GetStatus()&(filePrivate|fileShared) != 0 {
					mapped[uint32(vma.GetShmid())] = true
				}
			}
		}
	}
	return mapped, nil
}

// deletedFiles returns the ids of the files that have no name, whose contents are in the image.
func deletedFiles(dir string) (map[uint32]bool, error) {
	_, entries, err := readEntries[remap.RemapFilePathEntry](filepath.Join(dir, "remap-fpath.img"))
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	deleted := map[uint32]bool{}
	for _, entry := range entries {
		deleted[entry.GetOrigId()] = true
	}
	return deleted, err
}

// listFiles returns what the tree that is saved in dir refers to by path. That must still be frozen.
func listFiles(dir string) ([]crs.File, error) {
	_, entries, err := readEntries[fdinfo.FileEntry](filepath.Join(dir, filesName))
	mapped, mappedErr := mappedFiles(dir)
	deleted, deletedErr := deletedFiles(dir)
	if err := errors.Join(err, mappedErr, deletedErr); err != nil {
		return nil, err
	}
	files := map[string]crs.File{}
	for _, entry := range entries {
		path := entry.GetReg().GetName()
		if path == "" || deleted[entry.GetId()] || strings.HasPrefix(path, "/proc/") || strings.HasPrefix(path, "/sys/") {
			continue
		}
		info, err := os.Stat(path)
		if err != nil {
			return nil, err
		}
		file := crs.File{Path: path, Folder: info.IsDir()}
		if info.Mode().IsRegular() {
			file.Size, file.Mapped = info.Size(), files[path].Mapped || mapped[entry.GetId()]
			file.Written = files[path].Written || entry.GetReg().GetFlags()&unix.O_ACCMODE != unix.O_RDONLY
		} else if !file.Folder {
			continue
		}
		files[path] = file
	}
	byPath := func(a, b crs.File) int { return strings.Compare(a.Path, b.Path) }
	return slices.SortedFunc(maps.Values(files), byPath), nil
}

// moveFiles gives the saved tree's files their new paths. The caller has checked them, so CRIU is told not to.
func moveFiles(dir string, paths map[string]string) error {
	name := filepath.Join(dir, filesName)
	data, entries, err := readEntries[fdinfo.FileEntry](name)
	if err != nil {
		return err
	}
	data = slices.Clone(data)
	for _, entry := range entries {
		if file := entry.GetReg(); file != nil {
			// Go's runtime keeps its cgroup's limit open, and the cgroup of a batch job goes with the job.
			if strings.HasPrefix(file.GetName(), "/sys/fs/cgroup/") {
				file.Name, file.Pos = new(os.DevNull), new(uint64(0))
			} else if path, moved := paths[file.GetName()]; moved {
				file.Name = &path
			}
			file.Size, file.Mode, file.BuildId = nil, nil, nil
		}
		encoded, err := proto.Marshal(entry)
		if err != nil {
			return err
		}
		data = append(binary.NativeEndian.AppendUint32(data, uint32(len(encoded))), encoded...)
	}
	return os.WriteFile(name, data, 0o600)
}
