package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mca/mca/framework/job"
)

func psCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "ps [--json] [JOB]",
		Short: "List your running jobs, or the ranks of one",
		Long:  "List your jobs whose rank 0 is on this host, or what each rank of one job is doing.\n\nJOB is a job id or a checkpoint directory.",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return listJobs(cmd.OutOrStdout(), asJSON)
			}
			j, err := findJob(args)
			if err != nil {
				return err
			}
			ranks, err := j.Status(cmd.Context())
			if err != nil {
				return err
			}
			if asJSON {
				return writeJSON(cmd.OutOrStdout(), struct {
					Job   job.Info         `json:"job"`
					Ranks []job.RankStatus `json:"ranks"`
				}{j.Info, ranks})
			}
			t := newTable(cmd.OutOrStdout())
			fmt.Fprintln(t, "RANK\tHOST\tPID\tSTATE\tSAFE POINTS\tBTLS\tSENT\tRECEIVED\tBLOCKED ON")
			for _, r := range ranks {
				fmt.Fprintf(t, "%d\t%s\t%d\t%s\t%d\t%s\t%s\t%s\t%s\n", r.Rank, r.Host, r.Pid, r.State, r.SafePoints,
					cmp.Or(strings.Join(r.Transports, ","), "-"), bytesText(r.BytesSent), bytesText(r.BytesReceived), cmp.Or(strings.Join(r.BlockedOn, "; "), "-"))
			}
			return t.Flush()
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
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
		fmt.Fprintf(t, "%s\t%d\t%v\t%s\t%s\n", j.ID, j.Ranks, time.Since(j.Started).Round(time.Second), cmp.Or(j.CheckpointDir, "-"), j.Command)
	}
	return t.Flush()
}
