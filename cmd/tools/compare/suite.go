//go:build unix

package main

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/mca/mca/cmd/internal/bench"
)

type benchCase struct {
	title, step string
	size        int
	target      float64 // It is the highest ratio that we aim for, or 0.
}

// rounds returns more rounds for the shortest messages, whose time depends most on where the cores are.
func (c benchCase) rounds() int {
	if c.size <= 8 {
		return 3 * *rounds
	}
	return *rounds
}

// An arena is a list of cases and the contenders that run them. The first contender is mca.
type arena struct {
	ranks      int
	contenders []contender
	cases      []benchCase
	turn       float64 // It is the length of a turn in microseconds, or 0 for the default.
	summed     bool    // The peers count as one, whose time is the sum of theirs.
}

const usualTurn = 30e3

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
		for round := -3; round < c.rounds(); round++ { // The rounds below 0 only warm up.
			for i, j := range jobs {
				s, err := j.measure(c, iterations[i])
				if err != nil {
					return fmt.Errorf("%s, %s: %w", a.contenders[i].name, c.title, err)
				}
				// Each turn sets the next, since the first few are slow and would leave all the others too short.
				iterations[i] = bench.Iterations(c.step, s.Microseconds, cmp.Or(a.turn, usualTurn))
				if round >= 0 {
					times[i] = append(times[i], s.Microseconds)
					if i == 0 {
						allocations = append(allocations, s.Allocations)
					}
				}
			}
		}
		report(c, times, median(allocations))
	}
	return nil
}

// sumPeers returns mca and one peer that stands for all the others, with their times.
func sumPeers(contenders []contender, times [][]float64) ([]contender, [][]float64) {
	peer, sums := contenders[1], slices.Clone(times[1])
	for i := 2; i < len(contenders); i++ {
		peer.name += " + " + contenders[i].name
		for round, t := range times[i] {
			sums[round] += t
		}
	}
	return []contender{contenders[0], peer}, [][]float64{times[0], sums}
}
