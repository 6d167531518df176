package mpi

import (
	"context"
	"fmt"
	"reflect"
	"strings"

	"github.com/mca/mca/checkpoint/codec"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/coll"
	"github.com/mca/mca/params"
)

var checkCalls = params.Bool(params.Spec{
	Name: "mpi_check", Default: "false", Uniform: true,
	Help: "Check that a message is received as the type that was sent, and that all ranks agree on each " +
		"collective, its root, length and type. Slow.",
})

func init() { framework.Default.Declare(checkCalls.Spec) }

// compare returns what is wrong with the call on any rank, as the same kind of
// error on all of them, so that the communicator stays in step.
func (g *group) compare(ctx context.Context, elem reflect.Type, own error) (mistake, err error) {
	mine := g.describe()
	myType := fmt.Sprintf("%x %v", codec.Signature(elem), elem)
	if own != nil {
		mine = fmt.Sprintf("%v with a bad argument (%v)", g.call.Kind, own)
	}
	g.retag(checkPhase)
	all, err := g.Allgather(ctx, []byte(mine+"\x00"+myType))
	if own != nil {
		return own, err
	}
	mySignature, _, _ := strings.Cut(myType, " ")
	for rank, said := range all {
		theirs, theirType, _ := strings.Cut(string(said), "\x00")
		if theirs != mine {
			return fmt.Errorf("ranks disagree: rank %d called %s, but rank %d called %s", g.rank, mine, rank, theirs), err
		}
		if signature, name, _ := strings.Cut(theirType, " "); signature != mySignature {
			return fmt.Errorf("ranks disagree on the type: rank %d passed %v, but rank %d passed %s",
				g.rank, elem, rank, name), err
		}
	}
	return nil, err
}

// recordResult shows mpitest what a collective gave this rank.
func (g *group) recordResult(elem reflect.Type) {
	// Exscan leaves rank 0's buffer alone, and a restarted rank mints other contexts.
	if len(g.call.Recv) > 0 && (g.call.Kind != coll.Exscan || g.rank > 0) && elem != reflect.TypeFor[wish]() {
		digest := codec.HashMemory(elem, g.call.Recv)
		g.rt.Config.Observer.Output("the result of "+g.describe(), digest)
	}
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
