package cli

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"github.com/google/pprof/profile"
	"github.com/spf13/cobra"

	"github.com/mca/mca/framework/job"
	"github.com/mca/mca/params"
	"github.com/mca/mca/params/verbatim"
)

func profileCommand() *cobra.Command {
	var seconds float64
	var output string
	cmd := &cobra.Command{
		Use:   "profile [--seconds N] [-o FILE] [JOB]",
		Short: "Take a CPU profile of a running Go job",
		Long: "Take one CPU profile of all the ranks of a running Go job, for go tool pprof.\n" +
			"Each sample has the labels rank and host.\n\n" + jobHelp,
		Example: "  mca profile --seconds 5 && go tool pprof -tagfocus 'rank=^2$' -top mca.pprof",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !(seconds > 0 && seconds <= 3600) {
				return params.Errorf("--seconds %v: want more than 0 and at most 3600", seconds)
			}
			j, err := findJob(args)
			if err != nil {
				return err
			}
			if err := checkWritable(output); err != nil {
				return fmt.Errorf("cannot write the profile: %w", err)
			}
			ranks, err := j.Profile(cmd.Context(), time.Duration(seconds*float64(time.Second)))
			if err != nil {
				return err
			}
			merged, count, err := mergeProfiles(ranks, cmd.ErrOrStderr())
			if err == nil {
				err = os.WriteFile(output, merged, 0o666)
			}
			if err == nil {
				fmt.Fprintf(cmd.ErrOrStderr(), "profiled %d of %d ranks for %vs; to see it, run: go tool pprof -top %s\n",
					count, len(ranks), seconds, verbatim.Quote(output))
			}
			return err
		},
	}
	cmd.Flags().Float64Var(&seconds, "seconds", 10, "take samples for `N` seconds")
	cmd.Flags().StringVarP(&output, "output", "o", "mca.pprof", "write the profile to `FILE`")
	return cmd
}

// checkWritable leaves the file as it is, or absent.
func checkWritable(path string) error {
	_, absent := os.Lstat(path)
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	f.Close()
	if absent != nil {
		return os.Remove(path)
	}
	return nil
}

// mergeProfiles labels the ranks' samples and returns them as one profile, with the number of ranks that are in it.
func mergeProfiles(ranks []job.RankProfile, warnings io.Writer) (data []byte, count int, err error) {
	var profiles []*profile.Profile
	var missing []string
	for rank, r := range ranks {
		if r.Err != "" {
			missing = append(missing, fmt.Sprintf("rank %d gave no profile: %s", rank, r.Err))
			continue
		}
		p, err := profile.ParseData(r.Data)
		if err != nil {
			return nil, 0, fmt.Errorf("the profile of rank %d: %w", rank, err)
		}
		p.SetLabel("rank", []string{strconv.Itoa(rank)})
		p.SetLabel("host", []string{r.Host})
		profiles = append(profiles, p)
	}
	if len(profiles) == 0 {
		return nil, 0, fmt.Errorf("%s", missing[0])
	}
	for _, why := range missing {
		fmt.Fprintln(warnings, "mca:", why)
	}
	merged, err := profile.Merge(profiles)
	if err != nil {
		return nil, 0, err
	}
	merged.DurationNanos = profiles[0].DurationNanos // Merge adds them up, but the ranks ran side by side.
	var out bytes.Buffer
	err = merged.Write(&out)
	return out.Bytes(), len(profiles), err
}
