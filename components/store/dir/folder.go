package dir

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"syscall"
)

// A folder is reached through an os.Root, so that no name or link leads out of it.
type folder string

func (f folder) within(do func(*os.Root) error) error {
	root, err := os.OpenRoot(string(f))
	if err != nil {
		return err
	}
	defer root.Close()
	if err = do(root); err != nil {
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok && !filepath.IsAbs(pathErr.Path) {
			pathErr.Path = filepath.Join(string(f), pathErr.Path)
		}
	}
	return err
}

// create makes sure of name's folder, and makes what write does there durable.
func (f folder) create(name string, write func(*os.Root) error) error {
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return err
	}
	return f.within(func(root *os.Root) (err error) {
		// The folder vanishes if another rank removes its last file just now.
		for try := 0; try == 0 || try < 5 && errors.Is(err, fs.ErrNotExist); try++ {
			if err = root.MkdirAll(path.Dir(name), 0o700); err == nil {
				err = write(root)
			}
		}
		if err != nil {
			return err
		}
		return errors.Join(syncFolder(root, path.Dir(name)), syncFolder(root, "."))
	})
}

func syncFolder(root *os.Root, name string) error {
	if runtime.GOOS == "windows" { // which has no such call
		return nil
	}
	d, err := root.Open(name)
	if err != nil {
		return err
	}
	defer d.Close()
	if err := d.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) { // some file systems cannot
		return err
	}
	return nil
}

func writeFile(root *os.Root, name string, r io.Reader) error {
	file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if _, err = io.Copy(eagerly(file), r); err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

func (f folder) Put(_ context.Context, name string, r io.Reader) error {
	return f.create(name, func(root *os.Root) error { return writeFile(root, name, r) })
}

// Publish links a finished file into place, which fails if the name is taken, on NFS too.
func (f folder) Publish(_ context.Context, name string, data []byte) error {
	return f.create(name, func(root *os.Root) error {
		draft := name + "." + rand.Text() + ".tmp"
		defer root.Remove(draft) //nolint:errcheck // a draft that stays is ignored
		if err := writeFile(root, draft, bytes.NewReader(data)); err != nil {
			return err
		}
		return root.Link(draft, name)
	})
}

func (f folder) ReadAt(_ context.Context, name string, p []byte, offset int64) error {
	_, err := f.read(name, p, offset)
	return err
}

// read also describes the file that it read.
func (f folder) read(name string, p []byte, offset int64) (info fs.FileInfo, err error) {
	err = f.within(func(root *os.Root) error {
		file, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0) // in case it is a pipe
		if err != nil {
			return err
		}
		defer file.Close()
		if info, err = file.Stat(); err == nil {
			_, err = file.ReadAt(p, offset)
		}
		if errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		}
		return err
	})
	return info, err
}

func (f folder) List(context.Context) (map[string]int64, error) {
	files := map[string]int64{}
	err := f.within(func(root *os.Root) error {
		return fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil && name == ".":
				return err
			case err != nil || entry.IsDir() && path.Dir(name) != ".": // not ours, or just removed
				return fs.SkipDir
			}
			if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
				files[name] = info.Size()
			}
			return nil
		})
	})
	return files, ignoreMissing(err)
}

func (f folder) Remove(_ context.Context, name string) error {
	return ignoreMissing(f.within(func(root *os.Root) error {
		if err := root.Remove(name); err != nil {
			return err
		}
		if path.Dir(name) != "." {
			_ = root.Remove(path.Dir(name)) // which works once it is empty
		}
		return nil
	}))
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	}
	return err
}
