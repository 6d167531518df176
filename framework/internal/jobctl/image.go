package jobctl

import "github.com/mca/mca/checkpoint/snapshot"

// A restored rank speaks these to the launcher of a later release, so their field names must stay.

// An ImageRequest is what rank 0 asks of its launcher once all ranks have closed their layers.
type ImageRequest struct {
	Attempt  int
	Run      snapshot.Run
	Compress bool
	Keep     int

	// A job that stops never runs again after its images, so the launcher speaks for it.
	Stop, Moving bool
	Requests     []string // The tools' requests with these IDs await the outcome.
	Stopped      string   // It tells the user how to go on.
}

// An ImageOutcome is the launcher's answer, once the images are published or the attempt has failed.
type ImageOutcome struct {
	Attempt         int
	Snapshot, Bytes int
	Err             string
}
