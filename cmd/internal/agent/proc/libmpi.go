package proc

import (
	"cmp"
	"fmt"

	"github.com/mca/mca/cmd/internal/agent/preload"
)

// A linkage says whether a program needs MPICH, or why it cannot run.
type linkage struct {
	needsMPICH bool
	err        error
}

// withLibmpi returns a rank's variables, with libmpi preloaded if its program needs that or the user asked for it.
func (f *Family) withLibmpi(program, dir string, env []string) ([]string, error) {
	key := [2]string{program, lookup(env, "LD_LIBRARY_PATH")}
	l, known := f.linkages[key]
	if !known {
		l.needsMPICH, l.err = preload.Needed(program, dir, env)
		f.linkages[key] = l
	}
	if l.err != nil || !l.needsMPICH && cmp.Or(lookup(env, preload.Wanted), "0") == "0" {
		return env, l.err
	}
	variable, err := preload.Variable(lookup(env, "LD_PRELOAD"))
	if err != nil {
		return nil, fmt.Errorf("it needs MPI, and %w", err)
	}
	return append(env, variable), nil
}
