// Package stuck looks into a job that seems to have stopped: who waits for whom, and where.
package stuck

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mca/mca/framework/job"
)

// secondLook is how long a rank must stay as it is to count as stuck.
const secondLook = 100 * time.Millisecond

// A View is what a job is doing.
type View struct {
	Job      job.Info         `json:"job"`
	Ranks    []job.RankStatus `json:"ranks"`
	Findings []string         `json:"findings"`
	Stacks   []Group          `json:"stacks,omitempty"`
}

// Look asks a job's ranks what they are doing.
func Look(ctx context.Context, j *job.Job, stacks bool) (v View, err error) {
	v = View{Job: j.Info, Findings: []string{}}
	if v.Ranks, err = j.Status(ctx); err != nil {
		return v, err
	}
	// The ranks answer at different moments, so one look can show a cycle that never was.
	if before := v.Ranks; len(findings(before, before)) > 0 {
		time.Sleep(secondLook)
		if v.Ranks, err = j.Status(ctx); err != nil {
			return v, err
		}
		v.Findings = append(v.Findings, findings(before, v.Ranks)...)
	}
	if stacks {
		dumps, err := j.Stacks(ctx)
		v.Stacks = group(dumps)
		return v, err
	}
	return v, nil
}

// findings points out waits that have not changed between two looks, and that no rank is about to end.
// It cannot be sure of a deadlock, since a blocked rank may have another goroutine that is going to send.
func findings(before, now []job.RankStatus) (found []string) {
	waits := make([][]int, len(now))
	idle := 0
	for i, r := range now {
		if b := before[i]; r.State == "blocked" && slices.Equal(r.BlockedOn, b.BlockedOn) && r.Messages == b.Messages {
			waits[i] = r.WaitsFor
			idle++
		} else if r.State == "finished" {
			idle++
		}
	}
	for _, cycle := range cycles(waits) {
		words := make([]string, len(cycle))
		for i, rank := range cycle {
			words[i] = fmt.Sprint(rank)
		}
		found = append(found, "possible deadlock: these ranks wait for each other in a cycle: "+
			strings.Join(append(words, words[0]), " -> "))
	}
	for rank, peers := range waits {
		if i := slices.IndexFunc(peers, func(peer int) bool { return now[peer].State == "finished" }); i >= 0 {
			found = append(found, fmt.Sprintf("rank %d waits for rank %d, whose program has returned", rank, peers[i]))
		}
	}
	if len(found) == 0 && idle == len(now) &&
		slices.ContainsFunc(now, func(r job.RankStatus) bool { return r.State == "blocked" }) {
		found = append(found, "possible deadlock: every rank that is left waits for another")
	}
	return found
}

// cycles returns cycles of a graph, no two of which share a node.
func cycles(edges [][]int) (found [][]int) {
	seen, used := make([]bool, len(edges)), make([]bool, len(edges))
	var path []int
	var visit func(node int)
	visit = func(node int) {
		if start := slices.Index(path, node); start >= 0 &&
			!slices.ContainsFunc(path[start:], func(n int) bool { return used[n] }) {
			found = append(found, slices.Clone(path[start:]))
			for _, n := range path[start:] {
				used[n] = true
			}
		}
		if seen[node] {
			return
		}
		seen[node], path = true, append(path, node)
		for _, next := range edges[node] {
			visit(next)
		}
		path = path[:len(path)-1]
	}
	for node := range edges {
		visit(node)
	}
	return found
}
