package jobctl

import (
	"errors"

	"github.com/mca/mca/params"
)

// Programs and tools of every release exchange the types in this file, so their tags and field names must stay.

// These are the oob tags on which ranks listen to tools.
const (
	requestTag = "job.request" // It carries a Request to rank 0.
	statusTag  = "job.status"  // It asks any rank for its RankStatus, and carries the tag for the reply.
	stacksTag  = "job.stacks"  // It asks for a rank's goroutines in the same way.
	profileTag = "job.profile" // It asks for a RankProfile, and carries its duration.
	answerTag  = "answer"      // Tools ask for replies on this tag.
)

// A Request asks the coordinator for an attempt.
type Request struct {
	Run                    string // It is the Name of the run's ContactInfo.
	ID                     string // It is also the oob tag of the replies.
	Snapshot, Stop, Reopen bool
	Moving                 bool // The job stops only for its launcher to start it elsewhere.
	Settings               []params.Setting
	InRuntimeDir           bool // A reply by file goes there, and not in the checkpoint directory.
}

// A Move asks a job's launcher to migrate it. The Reply's Progress says where the job then runs.
type Move struct{ Job, ID, Off, Onto string }

// A Reply reports progress or, if Done is set, the outcome.
type Reply struct {
	Progress string
	Done     bool
	Err      string
	Misuse   bool // The request itself was wrong.
	Snapshot int
	Bytes    int
}

// Outcome returns the last Reply to a request that ended with err, which may be nil.
func Outcome(err error) Reply {
	if err == nil {
		return Reply{Done: true}
	}
	_, misuse := errors.AsType[*params.Error](err)
	return Reply{Done: true, Err: err.Error(), Misuse: misuse}
}

// failure returns the error that was given to Outcome.
func (r Reply) failure() error {
	switch {
	case r.Misuse:
		return params.Errorf("%s", r.Err)
	case r.Err != "":
		return errors.New(r.Err)
	}
	return nil
}

// A RankProfile is one rank's CPU profile in pprof's format, or the reason that it has none.
type RankProfile struct {
	Host string
	Data []byte
	Err  string
}

// RankStatus is what one rank is doing.
type RankStatus struct {
	Rank          int      `json:"rank"`
	Host          string   `json:"host"`
	Pid           int      `json:"pid"`
	State         string   `json:"state"` // It is running, blocked, parked, finished, reopening or silent.
	SafePoints    uint64   `json:"safe_points"`
	Transports    []string `json:"btls"`
	BytesSent     uint64   `json:"bytes_sent"`
	BytesReceived uint64   `json:"bytes_received"`
	BlockedOn     []string `json:"blocked_on"`
	WaitsFor      []int    `json:"waits_for"` // It lists the rank behind each wait that only one rank can end.
	Messages      uint64   `json:"messages"`  // It counts those sent and those received.
}
