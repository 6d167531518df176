// Command mpitests runs other people's MPI programs on libmpi: MPICH's test suite, and some real programs.
// make test-libmpi fetches them and runs it.
//
//	mpitests [flags] [PATTERN]...
//
// A pattern is a folder of the suite, such as coll, or a test, such as coll/allred2 or 'rma/lock*'. The real programs
// are in the folder programs. exceptions.txt gives the reason for each test that is not expected to pass.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"os/signal"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

var (
	suiteDir  = flag.String("suite", "", "the `folder` of MPICH's tests")
	mpichDir  = flag.String("mpich", "", "the `prefix` of MPICH, whose header the tests are compiled with")
	debianDir = flag.String("debian", "", "the `folder` in which Debian's programs are unpacked")
	lammps    = flag.String("lammps", "", "LAMMPS's `program`")
	python    = flag.String("python", "", "a Python `interpreter` that has mpi4py")
	mcaPath   = flag.String("mca", "bin/mca", "the `command`, with libmpi beside it")
	listPath  = flag.String("exceptions", "cmd/tools/mpitests/exceptions.txt", "the `file` that lists the exceptions")
	over      = flag.String("over", "shm", "run each test over these `transports`: shm, tcp, or mpich for MPICH itself")
	limit     = flag.Duration("limit", 15*time.Second, "the time limit of one test")
	parallel  = flag.Int("j", 1, "run `N` tests at a time")
	every     = flag.Int("every", 1, "run only every `N`th of MPICH's tests")
	full      = flag.Bool("full", false, "run the slow tests too, and use full-sized inputs")
	force     = flag.Bool("force", false, "run what exceptions.txt lists too")
	verbose   = flag.Bool("v", false, "print each command and all its output")
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("mpitests: ")
	flag.Parse()
	list, err := os.ReadFile(*listPath)
	if err != nil {
		log.Fatal(err)
	}
	exceptions = string(list)
	if *mcaPath, err = filepath.Abs(*mcaPath); err != nil {
		log.Fatal(err)
	}
	tests, err := readSuite()
	if err != nil {
		log.Fatal(err)
	}
	if tests, err = choose(append(tests, programs()...), flag.Args()); err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	counts := runAll(ctx, tests)
	for _, outcome := range slices.Sorted(maps.Keys(counts)) {
		fmt.Printf("%5d %s\n", counts[outcome], outcome)
	}
	if counts[failed] > 0 || ctx.Err() != nil {
		os.Exit(1)
	}
	stop()
}

// choose returns the tests that the patterns name, or all if there are none.
func choose(tests []test, patterns []string) ([]test, error) {
	for _, pattern := range patterns {
		if !slices.ContainsFunc(tests, func(t test) bool { return t.matches(pattern) }) {
			return nil, fmt.Errorf("no test matches %s", pattern)
		}
	}
	var chosen []test
	for i, t := range tests {
		named := len(patterns) == 0 || slices.ContainsFunc(patterns, t.matches)
		if named && (i%*every == 0 || t.matches("programs")) {
			chosen = append(chosen, t)
		}
	}
	return chosen, nil
}

// matches reports whether a pattern names the test or its folder. After a colon it may name one of its arguments.
func (t test) matches(pattern string) bool {
	pattern, arg, hasArg := strings.Cut(strings.TrimSuffix(pattern, "/"), ":")
	named, _ := path.Match(pattern, t.name) // A malformed pattern matches nothing.
	return (named || strings.HasPrefix(t.name, pattern+"/")) && (!hasArg || slices.Contains(t.args, arg))
}

const passed, failed = "passed", "failed"

// runAll runs the tests over each transport, prints the failures, and counts the outcomes.
func runAll(ctx context.Context, tests []test) map[string]int {
	var mu sync.Mutex
	counts := map[string]int{}
	var running errgroup.Group
	running.SetLimit(*parallel)
	for _, t := range tests {
		running.Go(func() error {
			for transport := range strings.SplitSeq(*over, ",") {
				outcome, report := t.try(ctx, transport)
				if ctx.Err() != nil {
					break
				}
				mu.Lock()
				counts[outcome]++
				fmt.Print(report)
				mu.Unlock()
			}
			return nil
		})
	}
	_ = running.Wait() // Failures are counted, not returned.
	return counts
}
