package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mca/mca/cmd/internal/stuck"
	"github.com/mca/mca/framework/job"
)

func psCommand() *cobra.Command {
	var asJSON, stacks bool
	cmd := &cobra.Command{
		Use:   "ps [--json] [--stacks] [JOB]",
		Short: "List your running jobs, or the ranks of one",
		Long: "List your jobs whose rank 0 is on this host, or what each rank of one job is doing.\n" +
			"It points out ranks that wait for each other.\n\nJOB is a job id or a checkpoint directory.",
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 && !stacks {
				return listJobs(cmd.OutOrStdout(), asJSON)
			}
			j, err := findJob(args)
			if err != nil {
				return err
			}
			view, err := stuck.Look(cmd.Context(), j, stacks)
			if err != nil {
				return err
			}
			if asJSON {
				return writeJSON(cmd.OutOrStdout(), view)
			}
			return showRanks(cmd.OutOrStdout(), view)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().BoolVar(&stacks, "stacks", false,
		"also print the stacks of the program's goroutines, equal ones grouped")
	return cmd
}

func showRanks(w io.Writer, view stuck.View) error {
	t := newTable(w)
	fmt.Fprintln(t, "RANK\tHOST\tPID\tSTATE\tSAFE POINTS\tBTLS\tSENT\tRECEIVED\tBLOCKED ON")
	for _, r := range view.Ranks {
		fmt.Fprintf(t, "%d\t%s\t%d\t%s\t%d\t%s\t%s\t%s\t%s\n", r.Rank, r.Host, r.Pid, r.State, r.SafePoints,
			cmp.Or(strings.Join(r.Transports, ","), "-"), bytesText(r.BytesSent), bytesText(r.BytesReceived),
			cmp.Or(strings.Join(r.BlockedOn, "; "), "-"))
	}
	err := t.Flush()
	for _, finding := range view.Findings {
		fmt.Fprintf(w, "\n%s\n", finding)
	}
	for _, group := range view.Stacks {
		fmt.Fprintf(w, "\n%v", group)
	}
	return err
}

func listJobs(w io.Writer, asJSON bool) error {
	g, err := new(paramFlags).loadOwn()
	if err != nil {
		return err
	}
	jobs, err := job.List(g.Settings)
	if err != nil {
		return err
	}
	infos := []job.Info{}
	for _, j := range jobs {
		infos = append(infos, j.Info)
	}
	if asJSON {
		return writeJSON(w, map[string][]job.Info{"jobs": infos})
	}
	t := newTable(w)
	fmt.Fprintln(t, "JOB\tRANKS\tRUNNING\tCHECKPOINT DIR\tCOMMAND")
	for _, j := range infos {
		fmt.Fprintf(t, "%s\t%d\t%v\t%s\t%s\n", j.ID, j.Ranks, time.Since(j.Started).Round(time.Second),
			cmp.Or(j.CheckpointDir, "-"), j.Command)
	}
	return t.Flush()
}
