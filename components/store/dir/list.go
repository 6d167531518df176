package dir

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
)

// These are the names that the snapshot format gives to folders, and to the files that decide how a
// run begins. Failing to read one of them is an error, whereas the user's other files are skipped.
var (
	formatFolder = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^([1-9]\d{0,8}|runs)$`) })
	formatRecord = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(\d+/manifest\.json|runs/\d+(\.finished)?)$`)
	})
)

func (f folder) List(context.Context) (map[string]int64, error) {
	files := map[string]int64{}
	err := f.withRoot(func(root *os.Root) error { return f.list(root, ".", files) })
	if errors.Is(err, fs.ErrNotExist) {
		return files, danglingLink(string(f))
	}
	return files, ignoreMissing(err)
}

// list adds a folder's files, and at the top those of each folder in it.
func (f folder) list(root *os.Root, dir string, files map[string]int64) error {
	entries, err := fs.ReadDir(root.FS(), dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name())
		info, err := entry.Info()
		switch {
		case err != nil:
		case info.Mode().IsRegular():
			files[name] = info.Size()
		case formatRecord().MatchString(name):
			err = fmt.Errorf("%s is a link or a special file; put the file itself there", f.path(name))
		case dir == "." && info.IsDir():
			err = f.list(root, name, files)
		case formatFolder().MatchString(name) && info.Mode()&fs.ModeSymlink != 0:
			err = f.checkLink(name)
		}
		// What is missing by now has just been removed.
		if top, _, _ := strings.Cut(name, "/"); formatFolder().MatchString(top) && ignoreMissing(err) != nil {
			return err
		}
	}
	return nil
}

// checkLink fails for a link that may hide a snapshot or a run, since links are not followed.
func (f folder) checkLink(name string) error {
	if err := danglingLink(f.path(name)); err != nil {
		return err
	}
	record := "manifest.json"
	if name == "runs" {
		record = "1"
	}
	if _, err := os.Lstat(f.path(name + "/" + record)); err != nil {
		return ignoreMissing(err)
	}
	return fmt.Errorf("%s is a link, which is not followed; put the folder itself there", f.path(name))
}

// danglingLink fails if path is missing only because a link on the way leads nowhere,
// as one to a disk that is not mounted does.
func danglingLink(path string) error {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		if target, err := os.Readlink(path); err == nil {
			return fmt.Errorf("%s is a link to %s, which is not there; put that back, or remove the link", path, target)
		}
	}
	return nil
}
