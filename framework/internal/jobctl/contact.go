// Package jobctl owns the conversation between a running job and its tools and launcher, and the small files that a
// job keeps beside its snapshots.
//
//	contact.go   says how a job can be reached
//	messages.go  has the requests and replies
//	server.go    is rank 0's end of requests
//	client.go    is a tool's end, with request.go and status.go
//	exchange.go  carries requests in files when there is no link
//	report.go    tells the launcher how far a run has got
//	image.go     asks it for an image, and hears the outcome
//	folder.go    is how a running job uses a directory
//	lock.go      keeps a second job out of a checkpoint directory
//	eventlog.go  keeps that directory's event log
//	store.go     remembers there which store has the snapshots
package jobctl

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/mca/mca/framework/internal/oobtree"
	"github.com/mca/mca/framework/launch"
	"github.com/mca/mca/params"
)

// Info describes a running job.
type Info struct {
	ID            string    `json:"id"`
	Ranks         int       `json:"ranks"`
	Host          string    `json:"host"` // Host and Pid are those of rank 0.
	Pid           int       `json:"pid"`
	Command       string    `json:"command"`
	Started       time.Time `json:"started"`
	CheckpointDir string    `json:"checkpoint_dir"`
}

// ContactInfo says how to reach a job. It holds the job's secret.
type ContactInfo struct {
	Info
	Run       int     // So many runs of the job came before this one.
	Launched  bool    // mca run started the job.
	Images    bool    // Its snapshots are images, and its launcher may answer for it in the checkpoint directory.
	Holder    Process // The information is stale once this process has ended.
	Epoch     int
	Reopening bool // The addresses are about to change.
	Secret    []byte
	OneHost   bool
	Addresses []oobtree.Address
	Plugins   []params.Setting // These say where the job finds plugins, and which it trusts.

	SecretNames []string `json:",omitempty"` // The values of these parameters must not be left in a file.
}

// Name tells the runs of a job apart, so that one which was given up for lost cannot take the next one's files.
func (c ContactInfo) Name() string {
	if c.Run == 0 {
		return c.ID
	}
	return fmt.Sprint(c.ID, ".", c.Run)
}

// A Process identifies a process on some host.
type Process struct {
	Host     string
	Pid      int
	PidSpace string // Pid has its meaning in this namespace.
}

// Self returns this process.
func Self() Process {
	host, _ := os.Hostname()                     // Without a host name, tools use request files.
	space, _ := os.Readlink("/proc/self/ns/pid") // It is "" on a system without namespaces.
	// In a namespace with no /proc of its own, a process goes by the pid that tools see there.
	link, _ := os.Readlink("/proc/self")
	if outer, err := strconv.Atoi(link); err == nil && outer != os.Getpid() {
		return Process{host, outer, cmp.Or(outerPidSpace(), "unknown")}
	}
	return Process{host, os.Getpid(), space}
}

// outerPidSpace returns the namespace of the process that made this one's, or "".
func outerPidSpace() string {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", launch.ProcPid(1)))
	_, rest, _ := strings.Cut(string(status), "PPid:")
	var maker int
	_, _ = fmt.Sscan(rest, &maker) // No process has the pid 0.
	space, _ := os.Readlink(fmt.Sprintf("/proc/%d/ns/pid", maker))
	return space
}

// Ended reports whether the process is known to have ended.
func (p Process) Ended() bool {
	self := Self()
	return p.Host == self.Host && p.PidSpace == self.PidSpace && !running(p.Pid)
}

const contactExt = ".contact"

func contactFile(dir, name string) string { return filepath.Join(dir, name+contactExt) }

// Write leaves the contact file in dir.
func (c ContactInfo) Write(dir string) error { return writeJSON(contactFile(dir, c.Name()), c) }

// ContactFiles reads the contact files in dir, by path. A file of the user's that is only named like one is left out.
func ContactFiles(dir string) map[string]ContactInfo {
	all := map[string]ContactInfo{}
	for _, path := range filesWithExt(dir, contactExt) {
		if c, err := readJSON[ContactInfo](path); err == nil && len(c.Secret) > 0 && path == contactFile(dir, c.Name()) {
			all[path] = c
		}
	}
	return all
}

// RemoveContactFiles removes those of a job's runs, and any that a run was killed in writing.
func RemoveContactFiles(dir, job string) {
	entries, _ := os.ReadDir(dir) // A missing folder has none.
	for _, entry := range entries {
		if name := entry.Name(); strings.HasPrefix(name, job+".") && strings.Contains(name, contactExt) {
			os.Remove(filepath.Join(dir, name))
		}
	}
}
