package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"

	"github.com/mca/mca/framework/mpi"
)

// environAtStart is the environment from before this process joined its job.
var environAtStart = os.Environ()

func init() { programs["parent"], programs["early-parent"] = parent(nil), parent(environAtStart) }

// parent has rank 0 run the other arguments as a command, with env as exec.Cmd takes it.
func parent(env []string) program {
	return func(ctx context.Context, w *mpi.Comm) error {
		if w.Rank() == 0 {
			cmd := exec.Command(os.Args[2], os.Args[3:]...)
			cmd.Env, cmd.Stdout, cmd.Stderr = env, os.Stdout, os.Stderr
			if err := cmd.Run(); err != nil {
				return fmt.Errorf("the child: %w", err)
			}
		}
		return mpi.Barrier(ctx, w)
	}
}
