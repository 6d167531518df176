// Package jobctl is what a job's coordinator and the tools that talk to it agree
// on: the file that says how to reach a job, and the requests and replies.
package jobctl

import (
	"fmt"
	"os"
	"time"

	"github.com/mca/mca/framework/internal/oobtree"
	"github.com/mca/mca/params"
)

// The oob tags on which ranks listen to tools.
const (
	RequestTag = "job.request" // a Request, to rank 0
	StatusTag  = "job.status"  // a reply tag, to any rank
	StackTag   = "job.stacks"  // likewise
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
	Run       int     // how many came before it, in a job that was started again
	Launched  bool    // by mca run
	Holder    Process // the card is stale once this has ended
	Epoch     int
	Reopening bool // The addresses are about to change.
	Secret    []byte
	OneHost   bool
	Addresses []oobtree.Address
	Plugins   []params.Setting // where the job finds them, and which it trusts
}

// Name tells the runs of a job apart, so that one which was given up for lost cannot take the next one's files.
func (c Card) Name() string {
	if c.Run == 0 {
		return c.ID
	}
	return fmt.Sprint(c.ID, ".", c.Run)
}

// A Process is one on some host.
type Process struct {
	Host     string
	Pid      int
	PidSpace string // the namespace in which Pid has its meaning
}

// Self returns this process.
func Self() Process {
	host, _ := os.Hostname()                     // without it, tools use request files
	space, _ := os.Readlink("/proc/self/ns/pid") // where there are none, all are alike
	return Process{host, os.Getpid(), space}
}

// Ended reports whether the process is known to have ended.
func (p Process) Ended() bool {
	self := Self()
	return p.Host == self.Host && p.PidSpace == self.PidSpace && !running(p.Pid)
}

// A Request asks the coordinator for an attempt.
type Request struct {
	Run                    string // a Card's Name
	ID                     string // also the oob tag of the replies
	Snapshot, Stop, Reopen bool
	Moving                 bool // the job stops only for its launcher to start it elsewhere
	Settings               []params.Setting
	// A reply that the oob cannot carry goes in the runtime or the checkpoint directory.
	InRuntimeDir bool
}

// A Move asks a job's launcher to migrate it. The Reply's Progress says where the job then runs.
type Move struct{ Job, ID, Off, Onto string }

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
	State         string   `json:"state"` // running, blocked, parked, finished, reopening or silent
	SafePoints    uint64   `json:"safe_points"`
	Transports    []string `json:"btls"`
	BytesSent     uint64   `json:"bytes_sent"`
	BytesReceived uint64   `json:"bytes_received"`
	BlockedOn     []string `json:"blocked_on"`
	WaitsFor      []int    `json:"waits_for"` // those of the waits that only one rank can end
	Messages      uint64   `json:"messages"`  // sent and received
}
