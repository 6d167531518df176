package proc

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/mca/mca/cmd/internal/agent/preload"
	"github.com/mca/mca/framework/launch"
)

// A linkage says what a program needs, or why it cannot run.
type linkage struct {
	needs preload.Needs
	err   error
}

// withLibmpi returns a rank's variables, with libmpi preloaded if its program needs that or the user asked for it.
func (f *Family) withLibmpi(program, dir string, env []string) ([]string, error) {
	key := [2]string{program, launch.Getenv(env, "LD_LIBRARY_PATH")}
	l, known := f.linkages[key]
	if !known {
		l.needs, l.err = preload.NeedsOf(program, dir, env)
		f.linkages[key] = l
	}
	if l.err != nil || !l.needs.MPICH && cmp.Or(launch.Getenv(env, preload.Wanted), "0") == "0" {
		return env, l.err
	}
	variable, err := preload.Variable(strings.Trim(l.needs.Sanitizer+":"+launch.Getenv(env, "LD_PRELOAD"), ":"))
	if err != nil {
		return nil, fmt.Errorf("it needs MPI, and %w", err)
	}
	return append(env, variable), nil
}
