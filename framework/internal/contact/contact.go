// Package contact is what a job's coordinator and the tools that talk to it agree
// on: the file that says how to reach a job, and the requests and replies.
package contact

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/mca/mca/framework/oob"
	"github.com/mca/mca/params"
)

// The oob tags on which ranks listen to tools.
const (
	RequestTag = "job.request" // a Request, to rank 0
	StatusTag  = "job.status"  // a reply tag, to any rank
)

// Info describes a running job.
type Info struct {
	ID            string    `json:"id"`
	Ranks         int       `json:"ranks"`
	Host          string    `json:"host"` // of rank 0
	Pid           int       `json:"pid"`
	Command       string    `json:"command"`
	Started       time.Time `json:"started"`
	CheckpointDir string    `json:"checkpoint_dir"`
}

// A Card says how to reach a job. It holds the job's secret.
type Card struct {
	Info
	Epoch     int
	Secret    []byte
	OneHost   bool
	PidSpace  string
	Addresses []oob.Address
	Plugins   []params.Setting // where the job finds them, and which it trusts
}

// A Request asks the coordinator for an attempt.
type Request struct {
	Job                    string
	ID                     string // also the oob tag of the replies
	Snapshot, Stop, Reopen bool
	Settings               []params.Setting
	// A reply that the oob cannot carry goes in the runtime or the checkpoint directory.
	InRuntimeDir bool
}

// A Reply is progress, or with Done the outcome.
type Reply struct {
	Progress string
	Done     bool
	Err      string
	Misuse   bool // the request itself was wrong
	Snapshot int
	Bytes    int
}

// RankStatus is what one rank is doing.
type RankStatus struct {
	Rank          int      `json:"rank"`
	Host          string   `json:"host"`
	Pid           int      `json:"pid"`
	State         string   `json:"state"` // running, blocked, parked, finished or silent
	SafePoints    uint64   `json:"safe_points"`
	Transports    []string `json:"btls"`
	BytesSent     uint64   `json:"bytes_sent"`
	BytesReceived uint64   `json:"bytes_received"`
	BlockedOn     []string `json:"blocked_on"`
}

// CardFile, RequestFile and ReplyFile return paths in a runtime or checkpoint folder.
func CardFile(dir, job string) string   { return filepath.Join(dir, job+".contact") }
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

// RuntimeDir returns the user's private folder for cards. It ignores TMPDIR,
// which differs between a batch job and its owner's shell.
func RuntimeDir() (string, error) {
	dir := filepath.Join(os.Getenv("XDG_RUNTIME_DIR"), "mca")
	if !filepath.IsAbs(dir) || os.MkdirAll(dir, 0o700) != nil {
		dir = fmt.Sprint("/tmp/mca-", os.Getuid())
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
	f, err := os.OpenFile(path, os.O_RDONLY|cautious, 0)
	if err != nil {
		return v, err
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() || !private(info) {
		return v, errors.Join(err, fmt.Errorf("%s is not a private file of yours", path))
	}
	return v, json.NewDecoder(io.LimitReader(f, 16<<20)).Decode(&v)
}
