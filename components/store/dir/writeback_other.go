//go:build !linux || portable

package dir

import (
	"io"
	"os"
)

func withWriteback(f *os.File) io.Writer { return f }
