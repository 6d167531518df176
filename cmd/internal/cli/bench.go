package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/cmd/internal/bench"
	"github.com/mca/mca/framework/mpi"
	"github.com/mca/mca/params"
)

func benchCommand() *cobra.Command {
	var flags runFlags
	var asJSON, quick, asRank bool
	var serve string
	cmd := &cobra.Command{
		Use:   "bench [latency|bandwidth|rate|collectives]...",
		Short: "Measure latency, bandwidth, message rate and collectives",
		Long: `Measure latency, bandwidth, message rate and collectives.

The first and last ranks exchange the messages, and all take part in the
collectives. It takes the flags of mca run, and starts 2 ranks by default.`,
		Example:   "  mca bench --param btl=tcp latency\n  mca bench -n 8 --json collectives",
		ValidArgs: bench.Suites, Args: cobra.OnlyValidArgs,
		RunE: func(cmd *cobra.Command, suites []string) error {
			if asRank {
				mpi.Main(func(ctx context.Context, world *mpi.Comm) error {
					if serve != "" {
						return bench.Serve(ctx, world, serve)
					}
					return printBench(ctx, world, cmd.OutOrStdout(), suites, quick, asJSON)
				})
			}
			if flags.ranks == 1 {
				return params.Errorf("mca bench needs at least 2 ranks")
			}
			self, err := os.Executable()
			if err != nil {
				return err
			}
			argv := slices.Concat([]string{self, "bench", "--as-rank", fmt.Sprint("--json=", asJSON),
				fmt.Sprint("--quick=", quick), "--serve=" + serve}, suites)
			return flags.launch(cmd.Context(), []snapshot.Program{{Ranks: cmp.Or(int(flags.ranks), 2), Argv: argv}}, "")
		},
	}
	flags.register(cmd)
	cmd.Flags().SetInterspersed(true)
	cmd.Flags().Lookup("np").Usage = "start `N` ranks (default 2)"
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().BoolVar(&quick, "quick", false, "take one short round of each case, whose time may be far off")
	cmd.Flags().BoolVar(&asRank, "as-rank", false, "be one rank, for when another launcher starts the job")
	cmd.Flags().StringVar(&serve, "serve", "", "")
	cmd.Flags().Lookup("serve").Hidden = true
	return cmd
}

func printBench(ctx context.Context, world *mpi.Comm, w io.Writer, suites []string, quick, asJSON bool) error {
	report, err := bench.Run(ctx, world, suites, quick)
	if err != nil || world.Rank() > 0 {
		return err
	}
	if asJSON {
		return writeJSON(w, report)
	}
	t := newTable(w)
	fmt.Fprintf(t, "%d ranks, over btl %s\n\nCASE\tBYTES\tTIME (µs)\tMB/s\tPER SECOND\tALLOCATIONS\n", report.Ranks,
		report.Transport)
	for _, r := range report.Results {
		fmt.Fprintf(t, "%s\t%d\t%.3f\t%.0f\t%.0f\t%.2f\n", r.Case, r.Bytes, r.Microseconds,
			float64(r.Bytes)/r.Microseconds, 1e6/r.Microseconds, r.Allocations)
	}
	return t.Flush()
}
