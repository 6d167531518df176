// Package snapshot owns the snapshot format: capturing and restoring a rank's
// state, and the directory in which a job keeps its snapshots.
// docs/snapshot-format.md specifies it.
//
// A store component needs [Store] and [Guard], and a tool reads snapshots through [List] and [Manifest].
// The rest is the runtime's own, and is exported only because the runtime lies in another folder:
// [State] and [Image] save and restore a rank, and a [Tenure] publishes and prunes snapshots.
package snapshot

import (
	"context"
	"io"
)

// A Store holds the files of one checkpoint directory, for all ranks. Names are
// relative paths with slashes; folders come and go with their files. A Store is
// safe for concurrent use.
type Store interface {
	// Put writes a new file from r, and returns once it is durable. If it
	// fails, part of the file may remain.
	Put(ctx context.Context, name string, r io.Reader) error
	// Publish writes a small file in one durable step, or fails with fs.ErrExist.
	Publish(ctx context.Context, name string, data []byte) error
	// ReadAt fills p from the file. It fails with fs.ErrNotExist, or with
	// io.ErrUnexpectedEOF if the file is too short.
	ReadAt(ctx context.Context, name string, p []byte, offset int64) error
	// List returns the size of each file at the top or one folder down, by name.
	// It fails rather than leave out a file of a snapshot or a run that may be there.
	List(ctx context.Context) (map[string]int64, error)
	// Remove deletes a file, if it exists.
	Remove(ctx context.Context, name string) error
}

// A Guard is a Store that other users may be able to write to.
type Guard interface {
	// ReadOwn is ReadAt from the start of a file. foreign says how another
	// user could have made or changed that very file, and is otherwise empty.
	ReadOwn(ctx context.Context, name string, p []byte) (foreign string, err error)
}
