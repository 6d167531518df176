package jobctl

import (
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/mca/mca/params"
	"github.com/mca/mca/params/verbatim"
)

// A RunReport is all that rank 0 has had to tell its launcher so far.
type RunReport struct {
	Contact *ContactInfo `json:"Card"`
	Progress
}

// Progress is how far a run has got.
type Progress struct {
	Listening bool             // Tools can reach the run.
	From      int              // It has restored this snapshot, or tried to.
	Protected bool             // Its program has protected its variables.
	Saved     int              // This is its latest snapshot.
	Stopped   bool             // It has stopped after that snapshot.
	Moving    bool             // It has stopped only because the launcher asked.
	Changes   []params.Setting // mca reconfigure has made these.
}

// A Reporter keeps a launcher's copy of the RunReport up to date. It is safe for concurrent use.
type Reporter struct {
	send func(report []byte) error
	log  func() hclog.Logger

	mu     sync.Mutex
	report RunReport
}

// NewReporter returns a Reporter that reaches the launcher through send.
func NewReporter(send func(report []byte) error, log func() hclog.Logger) *Reporter {
	return &Reporter{send: send, log: log}
}

// Update changes the report and sends it at once, since the run may crash at any moment.
func (r *Reporter) Update(change func(*RunReport)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.report)
	data, err := verbatim.Marshal(r.report)
	if err == nil {
		err = r.send(data)
	}
	if err != nil { // A job that has lost its launcher ends anyway.
		r.log().Debug("could not tell the launcher", "error", err)
	}
}

// Progress returns what the launcher has been told.
func (r *Reporter) Progress() Progress {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.report.Progress
}
