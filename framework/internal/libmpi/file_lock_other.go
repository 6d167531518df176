//go:build !unix

package libmpi

import (
	"errors"
	"os"
)

func withLock(*os.File, direction, int, int, func() error) error { return errors.ErrUnsupported }
