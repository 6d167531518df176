// Package draft replaces a user's file whole or not at all. The new contents go into a hidden file beside it, which
// any number of processes may open by name, and which then takes its place.
package draft

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/mca/mca/params"
)

// A Draft is a file that is to take another's place.
type Draft struct {
	Name   string // It is an absolute path.
	target string
	older  fs.FileInfo // It is nil unless the target exists.
}

// Create makes an empty draft for the file at path. As os.Create would, it follows symbolic links and refuses a
// file that may not be written. It also refuses a device or a pipe, which must not be replaced.
func Create(path string) (d Draft, err error) {
	if path == "" {
		return d, errors.New("the file's name is empty")
	}
	switch d.older, err = os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist) && !os.IsPathSeparator(path[len(path)-1]):
	case err != nil:
		return d, err
	case !d.older.Mode().IsRegular():
		return d, fmt.Errorf("%s is not a regular file", path)
	default:
		if err := touch(path, 0, 0); err != nil {
			return d, err
		}
	}
	if d.target, err = followLinks(path); err != nil {
		return d, err
	}
	mode := fs.FileMode(0o666)
	if d.older != nil {
		mode = 0o600 // The older file may be private. Commit gives the draft its mode.
	}
	name := filepath.Join(filepath.Dir(d.target), ".mca-draft-"+rand.Text())
	if err := touch(name, os.O_CREATE|os.O_EXCL, mode); err != nil {
		return d, &fs.PathError{Op: "create", Path: path, Err: errors.Unwrap(err)}
	}
	d.Name = name
	return d, nil
}

// touch opens a file for writing, and closes it.
func touch(path string, flags int, mode fs.FileMode) error {
	f, err := os.OpenFile(path, os.O_WRONLY|flags, mode)
	if err != nil {
		return err
	}
	return f.Close()
}

// followLinks returns the absolute path of the file that path leads to, which need not exist.
func followLinks(path string) (target string, err error) {
	target, err = params.AbsPath("", path)
	for links := 0; err == nil && links < 255; links++ {
		next, notLink := os.Readlink(target)
		if notLink != nil {
			break
		}
		target, err = params.AbsPath(filepath.Dir(target), next)
	}
	return target, err
}

// Commit puts the draft in its file's place. Those who wrote it must have synced it.
func (d Draft) Commit() error {
	if d.older != nil {
		_ = os.Chmod(d.Name, d.older.Mode().Perm()) // Some filesystems have no modes.
	}
	if err := os.Rename(d.Name, d.target); err != nil {
		return err
	}
	if dir, err := os.Open(filepath.Dir(d.target)); err == nil {
		_ = dir.Sync() // Not every system can sync a folder, and the file is whole either way.
		dir.Close()
	}
	return nil
}

// Discard removes the draft, unless it has been committed or was never made.
func (d Draft) Discard() {
	if d.Name != "" {
		_ = os.Remove(d.Name)
	}
}
