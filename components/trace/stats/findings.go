package stats

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// Title names the job in a few words.
func (r *report) Title() string {
	return fmt.Sprintf("job %s: %s, %v", r.Job, counted(uint64(len(r.Ranks)), "rank"), r.Elapsed)
}

// Findings returns the sentences that a reader should see first.
func (r *report) Findings() (all []string) {
	say := func(format string, args ...any) { all = append(all, fmt.Sprintf(format, args...)) }
	if r.WaitedFor != nil {
		k := r.Ranks[*r.WaitedFor]
		say("The others waited for rank %d (on %s), which computed for %v against a typical %v. The imbalance is %.2f.",
			k.Rank, k.Host, k.Computing, r.typical, r.Imbalance)
	} else {
		say("No rank stands out as slow. The imbalance is %.2f.", r.Imbalance)
	}
	for _, p := range r.Pauses {
		if what := pauseNames[p.Name]; what != "" {
			say("%s held a rank for up to %v (%s of the job).", counted(p.Most, what), p.Longest, r.Share(p.Longest))
		}
	}
	if r.Restarts > 0 {
		say("%s left the job down for %v. The figures cover all its runs, with any work that was done again.",
			counted(uint64(r.Restarts), "restart"), r.Down)
	}
	if ranks := r.ranksThat(failed); ranks != "" {
		say("The program did not finish on %s.", ranks)
	}
	if ranks := r.ranksThat(lost); ranks != "" {
		say("No last figures came from %s, so up to a second is missing there.", ranks)
	}
	if r.Dropped > 0 {
		say("Other trace components missed %s. These figures are exact even so.", counted(r.Dropped, "dropped event"))
	}
	return all
}

var pauseNames = map[string]string{"Snapshot": "snapshot", "Restore": "restore", "Reconfigure": "reconfiguration"}

// ranksThat names the ranks in a state, or returns "".
func (r *report) ranksThat(state string) string {
	var numbers []string
	for _, k := range r.Ranks {
		if k.State == state {
			numbers = append(numbers, fmt.Sprint(k.Rank))
		}
	}
	const listed = 8
	switch n := len(numbers); {
	case n == 0:
		return ""
	case n == 1:
		return "rank " + numbers[0]
	case n > listed:
		numbers = append(slices.Clip(numbers[:listed]), fmt.Sprintf("and %d more", n-listed))
	}
	return "ranks " + strings.Join(numbers, ", ")
}

// Share returns a time as a percentage of the job's.
func (r *report) Share(s seconds) string { return fmt.Sprintf("%.1f%%", 100*s/max(r.Elapsed, 1e-9)) }

func counted(n uint64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// String keeps three digits.
func (s seconds) String() string {
	d := time.Duration(math.Round(float64(s) * 1e9))
	unit := time.Duration(1)
	for d.Abs()/unit >= 1000 && unit < time.Second {
		unit *= 10
	}
	return d.Round(unit).String()
}
