package tuned

import (
	"context"
	"maps"
	"slices"

	"github.com/mca/mca/framework/coll"
	"github.com/mca/mca/params"
)

type algorithm func(b *binding, ctx context.Context, c *coll.Call) error

// A decisionRule lists the algorithms for one collective, and says which to use when.
type decisionRule struct {
	name       string // It is part of the name of the parameter that forces an algorithm.
	algorithms map[string]algorithm
	// small and large name two of the algorithms. isLarge chooses by the bytes for each rank and the number of ranks.
	small, large string
	isLarge      func(bytes, ranks int) bool
}

var decisionRules = map[coll.Kind]decisionRule{
	coll.Barrier: {
		"barrier", map[string]algorithm{
			"dissemination": (*binding).barrierDissemination,
			"tree":          (*binding).barrierTree,
		},
		"dissemination", "tree", func(_, ranks int) bool { return ranks > 64 },
	},
	coll.Bcast: {
		"bcast", map[string]algorithm{
			"tree":              (*binding).bcastTree,
			"scatter_allgather": (*binding).bcastScatterAllgather,
		},
		"tree", "scatter_allgather", func(bytes, ranks int) bool { return ranks > 4 && bytes >= ranks*(32<<10) },
	},
	coll.Reduce: {
		"reduce", map[string]algorithm{
			"tree":                  (*binding).reduceTree,
			"reduce_scatter_gather": (*binding).reduceScatterGather,
		},
		"tree", "reduce_scatter_gather", func(bytes, ranks int) bool { return ranks > 4 && bytes >= ranks*(32<<10) },
	},
	coll.Allreduce: {
		"allreduce", map[string]algorithm{
			"recursive_doubling":       (*binding).allreduceDoubling,
			"reduce_scatter_allgather": (*binding).allreduceHalving,
			"tree":                     (*binding).allreduceTree,
		},
		"recursive_doubling", "reduce_scatter_allgather", func(bytes, _ int) bool { return bytes > 16<<10 },
	},
	coll.ReduceScatter: {
		"reduce_scatter", map[string]algorithm{
			"recursive_doubling": (*binding).reduceScatterDoubling,
			"pairwise":           (*binding).reduceScatterPairwise,
		},
		"recursive_doubling", "pairwise", func(bytes, _ int) bool { return bytes > 256 },
	},
	coll.Gather: {
		"gather", map[string]algorithm{
			"tree":   (*binding).gatherTree,
			"linear": (*binding).gatherLinear,
		},
		"tree", "linear", func(bytes, _ int) bool { return bytes > 32<<10 },
	},
	coll.Scatter: {
		"scatter", map[string]algorithm{
			"tree":   (*binding).scatterTree,
			"linear": (*binding).scatterLinear,
		},
		"tree", "linear", func(bytes, _ int) bool { return bytes > 32<<10 },
	},
	coll.Allgather: {
		"allgather", map[string]algorithm{
			"recursive_doubling": (*binding).allgatherDoubling,
			"ring":               (*binding).allgatherRing,
		},
		"recursive_doubling", "ring", func(bytes, _ int) bool { return bytes > 64<<10 },
	},
	coll.Alltoall: {
		"alltoall", map[string]algorithm{
			"bruck":    (*binding).alltoallBruck,
			"pairwise": (*binding).alltoallPairwise,
		},
		"bruck", "pairwise", func(bytes, ranks int) bool { return bytes > 256 || ranks < 8 },
	},
}

const auto = "auto"

func (r decisionRule) param() params.Param[string] {
	return params.Enum(params.Spec{
		Name: "coll_tuned_" + r.name + "_algorithm", Default: auto, Level: params.Tuner, Uniform: true,
		Choices: append([]string{auto}, slices.Sorted(maps.Keys(r.algorithms))...),
		Help: "The algorithm that coll tuned uses for " + r.name +
			". Forcing one also keeps other components from the call.",
	})
}

// A decision is a decisionRule after the parameters have been applied.
type decision struct {
	small, large algorithm
	isLarge      func(bytes, ranks int) bool // If it is nil, small serves every call.
	forced       bool
}

func (r decisionRule) decide(set *params.Set) decision {
	if name := r.param().Get(set); name != auto {
		return decision{small: r.algorithms[name], forced: true}
	}
	return decision{small: r.algorithms[r.small], large: r.algorithms[r.large], isLarge: r.isLarge}
}
