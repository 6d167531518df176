package params

import (
	"fmt"

	"github.com/agnivade/levenshtein"
)

// An Error is a mistake in a job's parameters or command line. It ends the job with status 2.
type Error struct{ err error }

// Errorf formats an *Error as fmt.Errorf does.
func Errorf(format string, args ...any) error { return &Error{fmt.Errorf(format, args...)} }

func (e *Error) Error() string { return e.err.Error() }
func (e *Error) Unwrap() error { return e.err }

// Nearest returns the valid name of which word is most likely a misspelling, or "" if none is close.
func Nearest(word string, valid []string) string {
	best, limit := "", max(2, len(word)/3)
	for _, name := range valid {
		if d := levenshtein.ComputeDistance(word, name); d <= limit {
			best, limit = name, d-1
		}
	}
	return best
}

// Unknown returns the error for a setting whose name is not among the valid ones.
func Unknown(s Setting, valid []string) error {
	if near := Nearest(s.Key(), valid); near != "" {
		return Errorf("unknown parameter %q in %s (did you mean %q?)", s.Name, s, near)
	}
	return Errorf("unknown parameter %q in %s (mca info --all lists the names)", s.Name, s)
}
