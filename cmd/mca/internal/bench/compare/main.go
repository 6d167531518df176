// Compare is make bench: it runs the same cases on mca, Open MPI and MPICH, and
// prints mca's time over the best peer's.
//
// On a shared machine a figure moves severalfold from one second to the next.
// So all contenders stand by at once and take turns of a few milliseconds, and
// the ratio is the median over the rounds.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/mca/mca/cmd/mca/internal/bench"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/plugins/loader"
)

var (
	bin     = flag.String("bin", "bin", "folder of mca, peer-openmpi and peer-mpich")
	openMPI = flag.String("openmpi", "", "prefix of Open MPI")
	mpich   = flag.String("mpich", "", "prefix of MPICH")
	rounds  = flag.Int("rounds", 21, "turns that each contender takes at a case; three times as many up to 8 B")
	only    = flag.String("only", "", "run the cases whose titles match this regular expression")
	extra   = flag.String("flags", "", "more flags for mca")
	verbose = flag.Bool("v", false, "print every round")
)

const turn = 30e3 // microseconds

type benchCase struct {
	title, step string
	size        int
}

// rounds is more for the shortest messages, whose time depends most on where the cores are.
func (c benchCase) rounds() int {
	if c.size <= 8 {
		return 3 * *rounds
	}
	return *rounds
}

// An arena is cases with the contenders that suit them, ours first.
type arena struct {
	ranks      int
	contenders []contender
	cases      []benchCase
}

func arenas() []arena {
	sm := "--mca pml ob1 --mca btl self,sm"
	ucx := "--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any -x UCX_TLS=sm,self"
	return []arena{
		{2, []contender{ours(""), ompi("Open MPI sm", "--bind-to core "+sm), ompi("Open MPI UCX", "--bind-to core "+ucx), hydra()}, []benchCase{
			{"shm latency, 8 B", "latency", 8},
			{"shm latency, 4 KiB", "latency", 4 << 10},
			{"shm latency, 64 KiB", "latency", 64 << 10},
			{"shm 1 MiB", "latency", 1 << 20},
			{"shm 4 MiB", "latency", 4 << 20},
			{"shm 1 MiB, rewritten", "rewritten", 1 << 20},
			{"shm 1 MiB, mpi.Alloc", "alloc", 1 << 20},
			{"shm 8 B, window of 64", "stream", 8},
			{"barrier, 2 ranks", "barrier", 0},
			{"allreduce 8 B, 2 ranks", "allreduce", 8},
			{"allreduce 1 MiB, 2 ranks", "allreduce", 1 << 20},
		}},
		{2, []contender{ours("--param btl=tcp"), ompi("Open MPI tcp", "--bind-to core --mca pml ob1 --mca btl self,tcp --mca btl_tcp_if_include lo")}, []benchCase{
			{"tcp latency, 8 B", "latency", 8},
			{"tcp 1 MiB", "latency", 1 << 20},
			{"tcp 8 B, window of 64", "stream", 8},
		}},
		{2, []contender{ours("--param btl=unix"), ours("--param btl=tcp").called("mca tcp")}, []benchCase{
			{"plugin unix, 8 B", "latency", 8},
			{"plugin unix, 1 MiB", "latency", 1 << 20},
		}},
		// MPICH never yields, so with more ranks than cores it takes milliseconds.
		{8, []contender{ours(""), ompi("Open MPI sm", "--oversubscribe "+sm)}, []benchCase{
			{"allreduce 8 B, 8 ranks", "allreduce", 8},
			{"allreduce 1 MiB, 8 ranks", "allreduce", 1 << 20},
		}},
	}
}

const row = "| %-28s | %9s | %9s | %-13s | %5s | %6s |\n"

func main() {
	flag.Parse()
	log.SetFlags(0)
	wanted, err := regexp.Compile(*only)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf(row, "case", "mca, µs", "peer, µs", "best peer", "ratio", "allocs")
	fmt.Println("|---|--:|--:|---|--:|--:|")
	for _, a := range arenas() {
		a.cases = slices.DeleteFunc(a.cases, func(c benchCase) bool { return !wanted.MatchString(c.title) })
		if err := a.run(); err != nil {
			log.Fatal(err)
		}
	}
	if wanted.MatchString(relayTitle) {
		if err := compareRelay(); err != nil {
			log.Fatal(err)
		}
	}
}

const relayTitle = "plugin tls, relayed, 8 B"

// compareRelay sets a relay against the gRPC call that it is there to avoid.
func compareRelay() error {
	relay := ours("--param btl=tls")
	j, err := relay.start(2)
	if err != nil {
		return err
	}
	defer j.stop()
	path, err := filepath.Abs(*bin + "/mca-btl-tls")
	times := make([][]float64, 2)
	for round := 0; round < *rounds && err == nil; round++ {
		s, relayErr := j.measure(benchCase{relayTitle, "latency", 8}, 300)
		call, callErr := loader.Plugin{Path: path}.RoundTrip(context.Background(), framework.NewSettings(nil, os.Stderr), 200)
		times[0], times[1], err = append(times[0], s.Microseconds), append(times[1], call.Seconds()*1e6), errors.Join(relayErr, callErr)
	}
	if err == nil {
		printRow(relayTitle, []contender{relay, {name: "a gRPC call"}}, times, "")
	}
	return err
}

func (a arena) run() (err error) {
	if len(a.cases) == 0 {
		return nil
	}
	var jobs []*job
	for _, c := range a.contenders {
		j, err := c.start(a.ranks)
		if err != nil {
			return err
		}
		defer j.stop()
		jobs = append(jobs, j)
	}
	for _, c := range a.cases {
		times := make([][]float64, len(jobs))
		iterations := slices.Repeat([]int{2}, len(jobs))
		var allocations []float64
		for round := -2; round < c.rounds(); round++ { // two rounds size the turns
			for i, j := range jobs {
				s, err := j.measure(c, iterations[i])
				switch {
				case err != nil:
					return fmt.Errorf("%s, %s: %w", a.contenders[i].name, c.title, err)
				case round < 0:
					iterations[i] = bench.Iterations(c.step, s.Microseconds, turn)
				default:
					if times[i] = append(times[i], s.Microseconds); i == 0 {
						allocations = append(allocations, s.Allocations)
					}
				}
			}
		}
		printRow(c.title, a.contenders, times, fmt.Sprintf("%.2f", median(allocations)))
	}
	return nil
}

// printRow shows the peer against which our ratio is worst.
func printRow(title string, contenders []contender, times [][]float64, allocations string) {
	if *verbose {
		for i, c := range contenders {
			log.Printf("%s: %.3g", c.name, times[i])
		}
	}
	best, worst := 0, 0.0
	for peer := 1; peer < len(times); peer++ {
		ratios := make([]float64, len(times[0]))
		for round := range ratios {
			ratios[round] = times[0][round] / times[peer][round]
		}
		if median(ratios) > worst {
			best, worst = peer, median(ratios)
		}
	}
	fmt.Printf(row, title, figure(median(times[0])), figure(median(times[best])), contenders[best].name, fmt.Sprintf("%.2f", worst), allocations)
}

func figure(x float64) string {
	if x >= 100 {
		return fmt.Sprintf("%.0f", x)
	}
	return strings.TrimSuffix(fmt.Sprintf("%#.3g", x), ".")
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
