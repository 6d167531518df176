package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/mca/mca/cmd/mca/internal/bench"
)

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
	turn       float64 // in microseconds, if not the usual
}

const (
	usualTurn = 30e3
	overSM    = "--mca pml ob1 --mca btl self,sm"
	overUCX   = "--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any -x UCX_TLS=sm,self"
)

func shmContenders() []contender {
	return []contender{ours(""), ompi("Open MPI sm", "--bind-to core "+overSM), ompi("Open MPI UCX", "--bind-to core "+overUCX), hydra("-bind-to core")}
}

func tcpContenders() []contender {
	return []contender{ours("--param btl=tcp"), ompi("Open MPI tcp", "--bind-to core --mca pml ob1 --mca btl self,tcp --mca btl_tcp_if_include lo")}
}

func arenas() []arena {
	crowd, plain := ours(""), ours("").called("mca without")
	crowd.ranks, plain.step = 64, "latency"
	return []arena{
		{ranks: 2, contenders: shmContenders(), cases: []benchCase{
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
		{ranks: 2, contenders: tcpContenders(), cases: []benchCase{
			{"tcp latency, 8 B", "latency", 8},
			{"tcp 1 MiB", "latency", 1 << 20},
			{"tcp 8 B, window of 64", "stream", 8},
		}},
		// MPICH never yields, so with more ranks than cores it takes milliseconds.
		{ranks: 8, contenders: []contender{ours(""), ompi("Open MPI sm", "--oversubscribe "+overSM)}, cases: []benchCase{
			{"allreduce 8 B, 8 ranks", "allreduce", 8},
			{"allreduce 1 MiB, 8 ranks", "allreduce", 1 << 20},
		}},
		{ranks: 2, contenders: []contender{ours(""), ours("--param btl=shm").called("mca btl=shm")}, cases: []benchCase{{"8 B with tcp open", "latency", 8}}},
		{ranks: 2, contenders: []contender{crowd, plain}, cases: []benchCase{{"8 B beside 62 idle ranks", "latency", 8}}, turn: 100e3},
		{ranks: 2, contenders: []contender{ours(""), plain}, cases: []benchCase{
			{"8 B past 10,000 posted", "posted", 8},
			{"8 B past 10,000 unexpected", "unexpected", 8},
		}},
		{ranks: 2, contenders: []contender{ours("--param btl=unix"), ours("--param btl=tcp").called("mca tcp")}, cases: []benchCase{
			{"plugin unix, 8 B", "latency", 8},
			{"plugin unix, 1 MiB", "latency", 1 << 20},
		}},
	}
}

// run reports each case with every contender's times, by round.
func (a arena) run(report func(c benchCase, times [][]float64, allocations float64)) (err error) {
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
		for round := -3; round < c.rounds(); round++ { // the first rounds size the turns
			for i, j := range jobs {
				s, err := j.measure(c, iterations[i])
				switch {
				case err != nil:
					return fmt.Errorf("%s, %s: %w", a.contenders[i].name, c.title, err)
				case round < 0:
					iterations[i] = bench.Iterations(c.step, s.Microseconds, cmp.Or(a.turn, usualTurn))
				default:
					if times[i] = append(times[i], s.Microseconds); i == 0 {
						allocations = append(allocations, s.Allocations)
					}
				}
			}
		}
		report(c, times, median(allocations))
	}
	return nil
}
