package stuck

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A Group holds the goroutines, on any ranks, that have the same stack.
type Group struct {
	Ranks      []int    `json:"ranks"`
	Goroutines int      `json:"goroutines"`
	Frames     []string `json:"frames"` // Each is an MPI call, or a function with its line. The innermost is first.
}

func (g Group) String() string {
	var runs []string
	for i := 0; i < len(g.Ranks); i++ {
		first := g.Ranks[i]
		for i+1 < len(g.Ranks) && g.Ranks[i+1] == g.Ranks[i]+1 {
			i++
		}
		runs = append(runs, fmt.Sprint(first))
		if g.Ranks[i] > first {
			runs[len(runs)-1] += fmt.Sprint("-", g.Ranks[i])
		}
	}
	head := "ranks " + strings.Join(runs, ",")
	if len(g.Ranks) == 1 {
		head = "rank " + runs[0]
	}
	if g.Goroutines > len(g.Ranks) {
		head += fmt.Sprintf(" (%d goroutines)", g.Goroutines)
	}
	return head + ":\n    " + strings.Join(g.Frames, "\n    ") + "\n"
}

var (
	frame = regexp.MustCompile(`(?m)^(\S+)\(.*\)\n\t(.*:\d+)`)
	// This matches the runtime's own packages, and those that it starts goroutines in.
	library = regexp.MustCompile(`^(github\.com/mca/mca/(framework|components|checkpoint|plugins)/|` +
		`github\.com/hashicorp/(go-plugin|yamux)|google\.golang\.org/grpc)`)
	api = regexp.MustCompile(`^github\.com/mca/mca/framework/mpi\.`)
	// A call from C enters libmpi through a function that is named after it.
	fromC = regexp.MustCompile(`^github\.com/mca/mca/framework/libmpi\.call(MPI_\w+)$`)
	// A package of the standard library has no dot in the first part of its path.
	standard = regexp.MustCompile(`^[a-z0-9]+[./]`)
	domain   = regexp.MustCompile(`^[^/]*\.[^/]*/`)
)

func programs(function string) bool {
	return strings.HasPrefix(function, "main.") ||
		!library.MatchString(function) && (domain.MatchString(function) || !standard.MatchString(function))
}

// group reads each rank's runtime.Stack. It leaves out the goroutines that are
// only the runtime's, and the frames below the call that the program made.
func group(dumps [][]byte) (groups []Group) {
	index := map[string]int{}
	for rank, dump := range dumps {
		for goroutine := range strings.SplitSeq(string(dump), "\n\n") {
			frames := describe(frame.FindAllStringSubmatch(goroutine, -1))
			if frames == nil {
				continue
			}
			key := strings.Join(frames, "\n")
			if _, seen := index[key]; !seen {
				index[key], groups = len(groups), append(groups, Group{Frames: frames})
			}
			g := &groups[index[key]]
			g.Goroutines++
			if len(g.Ranks) == 0 || g.Ranks[len(g.Ranks)-1] != rank {
				g.Ranks = append(g.Ranks, rank)
			}
		}
	}
	// The smallest groups come first, since the others are usually waiting for them.
	slices.SortStableFunc(groups, func(a, b Group) int { return cmp.Compare(len(a.Ranks), len(b.Ranks)) })
	return groups
}

func describe(matches [][]string) (frames []string) {
	for _, m := range matches {
		if call := fromC.FindStringSubmatch(m[1]); call != nil {
			return call[1:] // Go cannot see the program's own frames.
		}
	}
	first := slices.IndexFunc(matches, func(m []string) bool { return programs(m[1]) })
	if first < 0 {
		return nil
	}
	if first > 0 && library.MatchString(matches[first-1][1]) {
		frames = []string{strings.TrimSuffix(api.ReplaceAllString(matches[first-1][1], "mpi."), "[...]")}
		matches = matches[first:]
	}
	for _, m := range matches {
		if !library.MatchString(m[1]) {
			frames = append(frames, m[1]+"  "+m[2])
		}
	}
	return frames
}
