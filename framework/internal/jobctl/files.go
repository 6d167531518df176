package jobctl

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// CardFile and its kin return paths in a runtime or checkpoint folder.
func CardFile(dir, name string) string  { return filepath.Join(dir, name+".contact") }
func MoveFile(dir, id string) string    { return filepath.Join(dir, id+".move") }
func RequestFile(dir, id string) string { return filepath.Join(dir, id+".request") }
func ReplyFile(dir, id string) string   { return filepath.Join(dir, id+".reply") }

// Files returns the paths in dir that one of the functions above could have made.
func Files(dir string, kind func(dir, name string) string) (paths []string) {
	entries, _ := os.ReadDir(dir) // a missing folder has none
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == filepath.Ext(kind("", "x")) {
			paths = append(paths, filepath.Join(dir, entry.Name()))
		}
	}
	return paths
}

// Cards returns the cards in dir, by path. A file of the user's that is only named like one is left out.
func Cards(dir string) map[string]Card {
	cards := map[string]Card{}
	for _, path := range Files(dir, CardFile) {
		if card, err := Read[Card](path); err == nil && len(card.Secret) > 0 && path == CardFile(dir, card.Name()) {
			cards[path] = card
		}
	}
	return cards
}

// RemoveAllCards is for the run that has taken a checkpoint directory, where any other card is stale.
func RemoveAllCards(dir string) {
	for path := range Cards(dir) {
		os.Remove(path)
	}
}

// RemoveCards removes those of a job's runs, and any that one was killed in writing.
func RemoveCards(dir, job string) {
	entries, _ := os.ReadDir(dir) // a missing folder has none
	for _, entry := range entries {
		if name := entry.Name(); strings.HasPrefix(name, job+".") && strings.Contains(name, ".contact") {
			os.Remove(filepath.Join(dir, name))
		}
	}
}

// RuntimeDir returns the user's private folder for cards. It ignores TMPDIR,
// which differs between a batch job and its owner's shell.
func RuntimeDir() (string, error) {
	dir := filepath.Join(os.Getenv("XDG_RUNTIME_DIR"), "mca")
	if !filepath.IsAbs(dir) || os.MkdirAll(dir, 0o700) != nil {
		dir = fallbackDir()
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return "", err
		}
	}
	info, err := os.Lstat(dir)
	if err == nil && (!info.IsDir() || !private(info)) {
		err = fmt.Errorf("%s is not a private folder of yours; remove it, or set XDG_RUNTIME_DIR", dir)
	}
	return dir, err
}

// Write replaces a file that only its owner can read, in one step.
func Write[T any](path string, v T) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	draft := path + "." + rand.Text()
	if err = os.WriteFile(draft, data, 0o600); err == nil {
		err = os.Rename(draft, path)
	}
	if err != nil {
		os.Remove(draft)
	}
	return err
}

// Read reads what Write wrote, unless somebody else did.
func Read[T any](path string) (v T, err error) {
	f, err := openPrivate(path, os.O_RDONLY)
	if err != nil {
		return v, err
	}
	defer f.Close()
	return v, json.NewDecoder(io.LimitReader(f, 16<<20)).Decode(&v)
}

// openPrivate opens a file, unless another user could have planted or changed it.
func openPrivate(path string, flag int) (*os.File, error) {
	f, err := os.OpenFile(path, flag|cautious, 0o600)
	if err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() || !private(info) {
		return nil, errors.Join(err, f.Close(), fmt.Errorf("%s is not a private file of yours", path))
	}
	return f, nil
}
