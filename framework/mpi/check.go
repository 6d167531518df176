package mpi

import (
	"context"
	"fmt"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/coll"
	"github.com/mca/mca/params"
)

var checkCalls = params.Bool(params.Spec{
	Name: "mpi_check", Default: "false", Uniform: true,
	Help: "Before each collective, check that all ranks agree on which it is, its root and its length. Slow.",
})

func init() { framework.Default.Declare(checkCalls.Spec) }

// compare returns what is wrong with the call on any rank, as the same kind of
// error on all of them, so that the communicator stays in step.
func (g *group) compare(ctx context.Context, own error) (mistake, err error) {
	mine := g.describe()
	if own != nil {
		mine = fmt.Sprintf("%v with a bad argument (%v)", g.call.Kind, own)
	}
	g.retag(checkPhase)
	all, err := g.Allgather(ctx, []byte(mine))
	if own != nil {
		return own, err
	}
	for rank, theirs := range all {
		if string(theirs) != mine {
			return fmt.Errorf("ranks disagree: rank %d called %s, but rank %d called %s", g.rank, mine, rank, theirs), err
		}
	}
	return nil, err
}

func (g *group) describe() string {
	c := &g.call
	length := c.Blocks.Size
	switch c.Kind {
	case coll.Barrier:
		return "Barrier"
	case coll.Bcast:
		length = len(c.Recv)
	case coll.Reduce, coll.Allreduce, coll.Scan, coll.Exscan:
		length = len(c.Send)
	default:
	}
	text := fmt.Sprintf("%v with length %d of %d-byte elements", c.Kind, length/c.Elem, c.Elem)
	if c.Blocks.Offsets != nil {
		text = fmt.Sprintf("%vv of %d-byte elements", c.Kind, c.Elem)
	}
	if c.Kind == coll.Bcast || c.Kind == coll.Reduce || c.Kind == coll.Gather || c.Kind == coll.Scatter {
		text += fmt.Sprint(" and root ", c.Root)
	}
	return text
}
