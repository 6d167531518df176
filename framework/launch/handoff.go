package launch

import (
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/params"
)

const handoffVariable = "MCA_HANDOFF"

// SignalKey is rank 0's bootstrap key for a signal that the launcher has passed on to end the job.
// The value is one byte, the signal's number. It is for the runtime's own use.
const SignalKey = "signal"

// A Handoff carries the launcher's parameters into a rank, each with its true
// source. The rank reads the environment and the standard files for itself.
type Handoff struct {
	Dir      string           // where the launcher was started
	Command  string           // the path of the mca command
	Settings []params.Setting `json:",omitempty"`
	Known    []string         `json:",omitempty"` // of the names given, those that the launcher knows
	Told     []string         `json:",omitempty"` // warnings that the launcher has shown

	// For snapshots to record:
	Programs []snapshot.Program
	WorkDir  string

	// For a job that the launcher has started again, after a failure or to move it:
	Rerun   int           `json:",omitempty"` // how many runs came before this one
	Elapsed time.Duration `json:",omitempty"` // since the first began
	Saved   bool          `json:",omitempty"` // one of them took or restored a snapshot
	Avoid   []int         `json:",omitempty"` // snapshots from which it keeps failing
}

// Environ returns h as an entry for a rank's environment.
func (h Handoff) Environ() string {
	encoded, _ := json.Marshal(h) // plain data always encodes
	return handoffVariable + "=" + string(encoded)
}

// Inherited returns the handoff in this process's environment, or the zero Handoff.
func Inherited() (h Handoff, err error) {
	if encoded := os.Getenv(handoffVariable); encoded != "" {
		if err := json.Unmarshal([]byte(encoded), &h); err != nil {
			return h, fmt.Errorf("%s is not as mca run left it: %w", handoffVariable, err)
		}
	}
	return h, nil
}
