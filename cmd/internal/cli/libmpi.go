package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/mca/mca/cmd/internal/agent/preload"
)

func libmpiCommand() *cobra.Command {
	var env bool
	cmd := &cobra.Command{
		Use:   "libmpi",
		Short: "Show the library that runs unmodified MPI programs",
		Long: `Show the folder of libmpi, the library that runs unmodified MPI programs.

libmpi has MPICH's binary interface. mca run puts it in the place of MPICH's
library for a program that is linked against that, and with --libmpi for any
other. Under another launcher, set the variables that --env prints.`,
		Example: "  srun --mpi=pmi2 -n 4 env $(mca libmpi --env) ./solver",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			line, err := preload.Dir()
			if env {
				line, err = preload.Variable(os.Getenv("LD_PRELOAD"))
			}
			if err == nil {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), line)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&env, "env", false, "print the variables that preload it, as NAME=VALUE")
	return cmd
}
