//go:build !linux || portable

package dir

import (
	"io"
	"os"
)

func eagerly(f *os.File) io.Writer { return f }
