//go:build unix

// Compare is make bench: it runs the same cases on mca, Open MPI and MPICH, and
// prints mca's time over the best peer's.
//
// On a shared machine a figure moves severalfold from one second to the next.
// So all contenders stand by at once and take turns of a few milliseconds, and
// the ratio is the median over the rounds.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"log"
	"regexp"
	"slices"
	"strings"
)

var (
	bin     = flag.String("bin", "bin", "folder of slowcalls, peer-openmpi and peer-mpich")
	mca     = flag.String("mca", "", "the mca to measure, with hello and heat beside it (default: the one in -bin)")
	openMPI = flag.String("openmpi", "", "prefix of Open MPI")
	mpich   = flag.String("mpich", "", "prefix of MPICH")
	rounds  = flag.Int("rounds", 21, "turns that each contender takes at a case; three times as many up to 8 B")
	only    = flag.String("only", "", "run the cases whose titles match this regular expression")
	without = flag.String("without", "", "leave out the peer of this name, unless it is the only one")
	extra   = flag.String("flags", "", "more flags for mca")
	plot    = flag.String("plot", "bin/performance.svg", "where to draw the sweep over sizes")
	verbose = flag.Bool("v", false, "print every round")

	lammpsMPICH   = flag.String("lammps-mpich", "", "LAMMPS, built with MPICH")
	lammpsOpenMPI = flag.String("lammps-openmpi", "", "LAMMPS, built with Open MPI")

	against      = flag.String("against", "", "another build of mca, to be the only peer")
	againstFlags = flag.String("against-flags", "", "more flags for that build")
)

const row = "| %-34s | %9s | %9s | %-13s | %5s | %-12s | %6s |\n"

func main() {
	flag.Parse()
	log.SetFlags(0)
	wanted, err := regexp.Compile(*only)
	check(err)
	if *rounds < 1 {
		log.Fatal("-rounds must be at least 1")
	}
	*mca = cmp.Or(*mca, *bin+"/mca")
	fmt.Printf(row, "case", "mca, µs", "peer, µs", "best peer", "ratio", "target", "allocs")
	fmt.Println("|---|--:|--:|---|--:|---|--:|")
	for _, a := range arenas() {
		a.contenders = chosen(a.contenders)
		a.cases = slices.DeleteFunc(a.cases, func(c benchCase) bool { return !wanted.MatchString(c.title) })
		check(a.run(func(c benchCase, times [][]float64, allocations float64) {
			contenders := a.contenders
			if a.summed {
				contenders, times = sumPeers(contenders, times)
			}
			printRow(c.title, c.target, contenders, times, fmt.Sprintf("%.2f", allocations))
		}))
	}
	for _, w := range append(wholeJobs(), lammpsJobs()...) {
		if wanted.MatchString(w.title) {
			check(w.run())
		}
	}
	if wanted.MatchString(relayTitle) {
		check(compareRelay())
	}
	check(sweep(wanted))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func printRow(title string, target float64, contenders []contender, times [][]float64, allocations string) {
	if *verbose {
		for i, c := range contenders {
			log.Printf("%s: %.3g", c.name, times[i])
		}
	}
	best, ratio := hardest(times)
	judged := verdict(ratio, target)
	if title == busyGetTitle {
		judged = busyGetVerdict(median(times[0]))
	}
	fmt.Printf(row, title, figure(median(times[0])), figure(median(times[best])), contenders[best].name,
		fmt.Sprintf("%.2f", ratio), judged, allocations)
}

// verdict judges the ratio as it is printed. The targets say nothing of another build of mca.
func verdict(ratio, target float64) string {
	switch {
	case target == 0 || *against != "":
		return ""
	case ratio >= target+0.005:
		return fmt.Sprint(target, ", missed")
	}
	return fmt.Sprint(target)
}

// hardest returns the peer against which our ratio is worst, and that ratio.
func hardest(times [][]float64) (best int, worst float64) {
	for peer := 1; peer < len(times); peer++ {
		ratios := make([]float64, len(times[0]))
		for round := range ratios {
			ratios[round] = times[0][round] / times[peer][round]
		}
		if median(ratios) > worst {
			best, worst = peer, median(ratios)
		}
	}
	return best, worst
}

func figure(x float64) string {
	if x >= 100 {
		return fmt.Sprintf("%.0f", x)
	}
	return strings.TrimSuffix(fmt.Sprintf("%#.3g", x), ".")
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
