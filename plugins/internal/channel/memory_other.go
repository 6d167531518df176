//go:build unix && (!linux || portable)

package channel

import (
	"errors"
	"os"
)

// createMemory returns a nameless file of size bytes. They are written, so that a full disk is an error
// now and not a SIGBUS later.
func createMemory(size int) (*os.File, error) {
	f, err := os.CreateTemp("", "mca-segment-")
	if err != nil {
		return nil, err
	}
	if err = os.Remove(f.Name()); err == nil {
		_, err = f.Write(make([]byte, size))
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}
