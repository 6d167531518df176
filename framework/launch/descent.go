package launch

// This file decides whether a process is a rank. A rank's wrappers may lose its variables and descriptors, and a
// rank's children inherit them, so neither their absence nor their presence settles it.

import (
	"fmt"
	"hash/fnv"
	"os"
	"slices"
	"strconv"
	"strings"
)

const (
	// lifelineVariable holds the number of the descriptor that leads to mca run.
	lifelineVariable = "MCA_BOOTSTRAP_FD"
	// claimVariable is set by a rank for its children. It holds the rank's pid, and the digests of its jobVariables.
	claimVariable = "MCA_CLAIM"
)

// jobVariables holds the beginnings of the variables that tie a process to one job, in lower case.
// A rank's child drops each group, unless it has been given something else in that group.
var jobVariables = [][]string{
	{"mca_handoff="},
	{"mca_param_checkpoint_dir=", "mca_param_checkpoint_res", "mca_param_checkpoint_snapshot="},
	{
		"mca_param_bootstrap", "pmi_", "pmix_", "ompi_comm_world_", "mv2_comm_world_", "slurm_step_num_tasks=",
		"flux_task_rank=", "pals_rankid=", "alps_app_pe=", "job_completion_index=",
	},
}

// FindJob puts this process's environment right before its parameters are read. A rank gets back what its wrappers
// have taken, and a rank's child loses what belongs to that rank. It is for the runtime's own use.
func FindJob() error {
	if LeaveParentJob() {
		return nil
	}
	return askAgent()
}

// ClaimRank records that this process has joined its job, so that its children do not try to join it too.
// It is for the runtime's own use.
func ClaimRank() {
	os.Unsetenv("PMI_FD") // The descriptor is closed, and a launcher that a child runs may reuse its number.
	os.Setenv(claimVariable, fmt.Sprint(os.Getpid(), " ", strings.Join(digests(os.Environ()), " ")))
}

// LeaveParentJob reports whether this process descends from a rank, and if so drops the variables of that rank's job.
// It is for the runtime's own use.
func LeaveParentJob() bool {
	claim := strings.Fields(os.Getenv(claimVariable))
	if len(claim) == 0 || claim[0] == strconv.Itoa(os.Getpid()) {
		return false
	}
	os.Unsetenv(claimVariable)
	dropUnchanged(claim[1:])
	return true
}

// dropUnchanged unsets each group of jobVariables whose digest is among the parent's.
func dropUnchanged(parent []string) {
	env := os.Environ()
	for i, digest := range digests(env) {
		if !slices.Contains(parent, digest) {
			continue
		}
		for _, entry := range inGroup(env, jobVariables[i]) {
			name, _, _ := strings.Cut(entry, "=")
			os.Unsetenv(name)
		}
	}
}

// digests returns a digest of env's entries for each group of jobVariables.
func digests(env []string) (all []string) {
	for _, group := range jobVariables {
		h := fnv.New64a()
		fmt.Fprintf(h, "%q", inGroup(env, group))
		all = append(all, strconv.FormatUint(h.Sum64(), 36))
	}
	return all
}

// inGroup returns the entries of env that are in a group, in sorted order.
func inGroup(env, group []string) (entries []string) {
	for _, entry := range env {
		lower := strings.ToLower(entry)
		if slices.ContainsFunc(group, func(prefix string) bool { return strings.HasPrefix(lower, prefix) }) {
			entries = append(entries, entry)
		}
	}
	slices.Sort(entries)
	return entries
}

// An agent answers a process that connects to AgentAddress with one of these bytes. The first two are followed by the
// environment that the rank was started with, whose entries are separated by zero bytes.
// They are for the runtime's own use.
const (
	AnswerRank      = 'r' // The process is the rank. Its lifeline comes with this byte.
	AnswerChild     = 'c' // Another process is the rank.
	AnswerOtherUser = 'u' // The process is a rank's, but a wrapper has changed its user.
)

// LifelinePrefix begins the address of an agent's end of a lifeline. It is for the runtime's own use.
const LifelinePrefix = "@mca/lifeline/"

// AgentAddress returns the abstract Unix socket on which, under Linux, the agent with this pid answers the
// descendants of its ranks. It is for the runtime's own use.
func AgentAddress(pid int) string {
	namespace, _ := os.Readlink("/proc/self/ns/pid") // Without /proc, nobody can find an agent anyway.
	return fmt.Sprintf("@mca/agent/%s/%d", namespace, pid)
}
