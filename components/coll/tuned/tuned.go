// Package tuned is the coll of point-to-point algorithms, which work over any
// btl. It picks one for each call by the size of the data and the number of ranks.
package tuned

import (
	"context"
	"maps"
	"slices"

	"github.com/mca/mca/components/internal/reduction"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/coll"
	"github.com/mca/mca/params"
)

type algorithm func(b *binding, ctx context.Context, c *coll.Call) error

// A menu is the algorithms for one collective, and the rule that picks among them.
type menu struct {
	name       string // in the parameter that forces one
	algorithms map[string]algorithm
	// The second of these is used when wide says so, given the bytes a rank and the ranks.
	narrow, broad string
	wide          func(bytes, ranks int) bool
}

var menus = map[coll.Kind]menu{
	coll.Barrier: {
		"barrier", map[string]algorithm{"dissemination": (*binding).barrierDissemination, "tree": (*binding).barrierTree},
		"dissemination", "tree", func(_, ranks int) bool { return ranks > 64 },
	},
	coll.Bcast: {
		"bcast", map[string]algorithm{"tree": (*binding).bcastTree, "scatter_allgather": (*binding).bcastScatterAllgather},
		"tree", "scatter_allgather", func(bytes, ranks int) bool { return ranks > 4 && bytes >= ranks*(32<<10) },
	},
	coll.Reduce: {
		"reduce", map[string]algorithm{"tree": (*binding).reduceTree, "reduce_scatter_gather": (*binding).reduceScatterGather},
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
		"reduce_scatter", map[string]algorithm{"recursive_doubling": (*binding).reduceScatterDoubling, "pairwise": (*binding).reduceScatterPairwise},
		"recursive_doubling", "pairwise", func(bytes, _ int) bool { return bytes > 256 },
	},
	coll.Gather: {
		"gather", map[string]algorithm{"tree": (*binding).gatherTree, "linear": (*binding).gatherLinear},
		"tree", "linear", func(bytes, _ int) bool { return bytes > 32<<10 },
	},
	coll.Scatter: {
		"scatter", map[string]algorithm{"tree": (*binding).scatterTree, "linear": (*binding).scatterLinear},
		"tree", "linear", func(bytes, _ int) bool { return bytes > 32<<10 },
	},
	coll.Allgather: {
		"allgather", map[string]algorithm{"recursive_doubling": (*binding).allgatherDoubling, "ring": (*binding).allgatherRing},
		"recursive_doubling", "ring", func(bytes, _ int) bool { return bytes > 64<<10 },
	},
	coll.Alltoall: {
		"alltoall", map[string]algorithm{"bruck": (*binding).alltoallBruck, "pairwise": (*binding).alltoallPairwise},
		"bruck", "pairwise", func(bytes, ranks int) bool { return bytes > 256 || ranks < 8 },
	},
}

const auto = "auto"

func (m menu) param() params.Param[string] {
	return params.Enum(params.Spec{
		Name: "coll_tuned_" + m.name + "_algorithm", Default: auto, Level: params.Tuner, Uniform: true,
		Choices: append([]string{auto}, slices.Sorted(maps.Keys(m.algorithms))...),
		Help:    "The algorithm that coll tuned uses for " + m.name + ". Forcing one also keeps other components from the call.",
	})
}

// Component is coll tuned.
var Component = coll.Component{
	Name:        "tuned",
	Description: "trees, recursive doubling and pairwise exchange, over any btl",
	Priority:    30,
	Params: func() (specs []params.Spec) {
		for _, m := range menus {
			specs = append(specs, m.param().Spec)
		}
		return specs
	}(),
	Open: open,
}

func init() { coll.Framework.Register(Component) }

// A choice is a menu as the parameters leave it.
type choice struct {
	narrow, broad algorithm
	wide          func(bytes, ranks int) bool
	forced        bool
}

type module [coll.Alltoall + 1]choice

func open(_ context.Context, s framework.Settings) (coll.Module, error) {
	scan := choice{narrow: (*binding).scan}
	m := &module{coll.Scan: scan, coll.Exscan: scan}
	for kind, menu := range menus {
		if name := menu.param().Get(s.Params); name != auto {
			m[kind] = choice{narrow: menu.algorithms[name], forced: true}
		} else {
			m[kind] = choice{narrow: menu.algorithms[menu.narrow], broad: menu.algorithms[menu.broad], wide: menu.wide}
		}
	}
	return m, nil
}

func (m *module) Bind(c coll.Comm) coll.Binding {
	return &binding{Comm: c, choices: m, rank: c.Rank(), size: c.Size(), tree: node{root: -1}}
}

func (*module) Close() error { return nil }

type binding struct {
	coll.Comm
	choices    *module
	rank, size int
	scratch    reduction.Scratch
	folder     reduction.Folder
	part       coll.Call
	offsets    []int
	sendSlices [][]byte // It is set during RunSlices.
	tree       node     // It is this rank's place in the tree of the latest root.
}

// The scratch buffers, which algorithms that call one another keep apart.
const (
	incoming = iota
	partial
	staging
	whole
)

func (b *binding) Fit(_ context.Context, c *coll.Call) (coll.Fit, error) {
	if b.choices[c.Kind].forced {
		return coll.Forced, nil
	}
	return coll.Good, nil
}

func (b *binding) RunSlices(ctx context.Context, c *coll.Call, send [][]byte) error {
	b.sendSlices = send
	defer func() { b.sendSlices = nil }()
	return b.Run(ctx, c)
}

// sendBlock returns the block that goes to a rank. blocks is what divides the call's Send.
func (b *binding) sendBlock(c *coll.Call, blocks coll.Blocks, rank int) []byte {
	if b.sendSlices != nil {
		return b.sendSlices[rank]
	}
	return blocks.Of(c.Send, rank)
}

func (*binding) Close() error { return nil }

// segment is how much of a long reduction is done at a time, which bounds the scratch memory.
const segment = 4 << 20

func (b *binding) Run(ctx context.Context, c *coll.Call) error {
	bytes := c.Blocks.Size
	if c.Blocks.Offsets != nil {
		bytes = c.Blocks.Start(b.size) / b.size
	}
	switch c.Kind {
	case coll.Bcast:
		bytes = len(c.Recv)
	case coll.Reduce, coll.Allreduce, coll.Scan, coll.Exscan:
		if bytes = len(c.Send); bytes > max(segment, c.Elem) {
			return b.runInSegments(ctx, c)
		}
	case coll.Alltoall:
		if c.Blocks.Offsets != nil { // no rank knows the others' sizes, which bruck needs
			return b.alltoallPairwise(ctx, c)
		}
	default:
	}
	choice := &b.choices[c.Kind]
	if choice.wide != nil && choice.wide(bytes, b.size) {
		return choice.broad(b, ctx, c)
	}
	return choice.narrow(b, ctx, c)
}

func (b *binding) runInSegments(ctx context.Context, c *coll.Call) error {
	defer func() { b.part = coll.Call{} }()
	step := max(segment/c.Elem, 1) * c.Elem
	for start := 0; start < len(c.Send); start += step {
		end := min(start+step, len(c.Send))
		if b.part = *c; len(c.Recv) > 0 {
			b.part.Recv = c.Recv[start:end]
		}
		b.part.Send = c.Send[start:end]
		if err := b.Run(ctx, &b.part); err != nil {
			return err
		}
	}
	return nil
}
