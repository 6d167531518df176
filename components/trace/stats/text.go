package stats

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
)

// The printed report fits a screen. A file has everything.
const (
	printedRanks = 16
	printedRows  = 8
	printedName  = 48
)

func (r *report) text() string {
	var out strings.Builder
	fmt.Fprintf(&out, "mca: report of %s\n", r.Title())
	for _, finding := range r.Findings() {
		fmt.Fprintln(&out, finding)
	}
	w := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	r.printRanks(w)
	printRows(w, "CALL", r.Calls)
	printRows(w, "REGION", r.Regions)
	w.Flush()
	return out.String()
}

func (r *report) printRanks(w io.Writer) {
	ranks := slices.Clone(r.Ranks)
	if len(ranks) > printedRanks {
		slices.SortStableFunc(ranks, func(a, b rank) int { return cmp.Compare(b.Computing, a.Computing) })
		ranks = slices.Delete(ranks, printedRanks/2, len(ranks)-printedRanks/2)
		fmt.Fprintf(w, "\nThese ranks computed most and least. --report-file gives all %d.", len(r.Ranks))
	}
	fmt.Fprintln(w, "\nRANK\tHOST\tCOMPUTING\tWAITING\tPAUSED\tIDLE\tMESSAGES SENT\tBYTES SENT\tWAITED MOST FOR")
	for _, k := range ranks {
		peer := "-"
		if k.WaitedFor != nil {
			peer = fmt.Sprint("rank ", *k.WaitedFor)
		}
		fmt.Fprintf(w, "%d\t%s\t%v\t%v\t%v\t%v\t%d\t%d\t%s\n",
			k.Rank, k.Host, k.Computing, k.Waiting, k.Paused, k.Idle, k.Sent, k.SentBytes, peer)
	}
}

func printRows(w io.Writer, heading string, rows []*row) {
	if len(rows) > 0 {
		fmt.Fprintf(w, "\n%s\tCOUNT\tBYTES\tTIME IN ALL\tMOST ON ONE RANK\n", heading)
	}
	for _, t := range rows[:min(len(rows), printedRows)] {
		name := t.Name
		if letters := []rune(name); len(letters) > printedName { // Names often differ only at one end.
			name = string(letters[:printedName/2]) + "…" + string(letters[len(letters)-printedName/2:])
		}
		if name == "" || strings.ContainsFunc(name, func(c rune) bool { return !unicode.IsPrint(c) }) {
			name = strconv.Quote(name) // A terminal would act on it.
		}
		fmt.Fprintf(w, "%s\t%d\t%d\t%v\t%v (rank %d)\n", name, t.Count, t.Bytes, t.Time, t.Longest, t.On)
	}
	if len(rows) > printedRows {
		fmt.Fprintf(w, "and %d more\n", len(rows)-printedRows)
	}
}
