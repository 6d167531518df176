// Package tuned is the coll of point-to-point algorithms, which work over any
// btl. It picks one for each call by the size of the data and the number of ranks.
package tuned

import (
	"context"

	"github.com/mca/mca/components/internal/reduction"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/coll"
	"github.com/mca/mca/params"
)

// Component is coll tuned.
var Component = coll.Component{
	Name:        "tuned",
	Description: "trees, recursive doubling and pairwise exchange, over any btl",
	Priority:    30,
	Params: func() (specs []params.Spec) {
		for _, rule := range decisionRules {
			specs = append(specs, rule.param().Spec)
		}
		return specs
	}(),
	Open: open,
}

func init() { coll.Framework.Register(Component) }

// A module has a decision for each coll.Kind.
type module [coll.Alltoall + 1]decision

func open(_ context.Context, s framework.Settings) (coll.Module, error) {
	scan := decision{small: (*binding).scan}
	m := &module{coll.Scan: scan, coll.Exscan: scan}
	for kind, rule := range decisionRules {
		m[kind] = rule.decide(s.Params)
	}
	return m, nil
}

func (m *module) Bind(c coll.Comm) coll.Binding {
	return &binding{Comm: c, decisions: m, rank: c.Rank(), size: c.Size(), tree: node{root: -1}}
}

// BindRecorder makes the module a coll.Scheduler. No algorithm looks at the data, so each can be recorded.
func (m *module) BindRecorder(r coll.Recorder) coll.Binding {
	return &binding{Comm: r, recorder: r, decisions: m, rank: r.Rank(), size: r.Size(), tree: node{root: -1}}
}

func (*module) Close() error { return nil }

type binding struct {
	coll.Comm
	recorder   coll.Recorder // It is nil if the collectives are done at once.
	decisions  *module
	rank, size int
	scratch    reduction.Scratch
	folder     reduction.Folder
	part       coll.Call // It is the segment that runInSegments is doing.
	offsets    []int     // evenBlocks reuses it.
	sendSlices [][]byte  // It is set during RunSlices.
	tree       node      // It is this rank's place in the tree of the latest root.
}

// These number the scratch buffers. Algorithms that call one another use different ones.
const (
	incoming = iota
	partial
	staging
	whole
)

func (b *binding) Fit(_ context.Context, c *coll.Call) (coll.Fit, error) {
	if b.decisions[c.Kind].forced {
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

// copy is how algorithms must copy data, since the call may only be recorded now. It writes nothing if the data
// is in place already, since a send buffer may be read-only.
func (b *binding) copy(dst, src []byte) {
	switch {
	case len(dst) == 0 || len(src) == 0 || &dst[0] == &src[0]:
	case b.recorder != nil:
		b.recorder.Copy(dst, src)
	default:
		copy(dst, src)
	}
}

func (*binding) Close() error { return nil }

// segmentSize is how much of a long reduction is done at a time, which bounds the scratch memory.
const segmentSize = 4 << 20

func (b *binding) Run(ctx context.Context, c *coll.Call) error {
	bytes := c.Blocks.Size
	if c.Blocks.Offsets != nil {
		bytes = c.Blocks.Start(b.size) / b.size
	}
	switch c.Kind {
	case coll.Bcast:
		bytes = len(c.Recv)
	case coll.Reduce, coll.Allreduce, coll.Scan, coll.Exscan:
		bytes = len(c.Send)
		if bytes > max(segmentSize, c.Elem) {
			return b.runInSegments(ctx, c)
		}
	case coll.Alltoall:
		if c.Blocks.Offsets != nil { // Bruck's algorithm needs the other ranks' sizes, which no rank knows.
			return b.alltoallPairwise(ctx, c)
		}
	default:
	}
	d := &b.decisions[c.Kind]
	if d.isLarge != nil && d.isLarge(bytes, b.size) {
		return d.large(b, ctx, c)
	}
	return d.small(b, ctx, c)
}

func (b *binding) runInSegments(ctx context.Context, c *coll.Call) error {
	defer func() { b.part = coll.Call{} }()
	step := max(segmentSize/c.Elem, 1) * c.Elem
	for start := 0; start < len(c.Send); start += step {
		end := min(start+step, len(c.Send))
		b.part = *c
		if len(c.Recv) > 0 {
			b.part.Recv = c.Recv[start:end]
		}
		b.part.Send = c.Send[start:end]
		if err := b.Run(ctx, &b.part); err != nil {
			return err
		}
	}
	return nil
}
