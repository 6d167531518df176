package job

import (
	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/framework/internal/jobctl"
	"github.com/mca/mca/params"
)

// The functions in this file are the runtime's own. They are exported only because the mca command, which lives in
// another top-level folder, has to find a job's store as the job itself does.

// StoreSettings returns the parameters of the store in which a checkpoint directory
// remembers that its snapshots are. They yield to any that are given for one run.
func StoreSettings(dir string) []params.Setting { return jobctl.StoreSettings(dir) }

// CheckStore fails if a checkpoint directory shows that its snapshots are not in the store that was listed.
func CheckStore(dir string, listing *snapshot.Directory) error {
	return jobctl.CheckStore(dir, listing)
}
