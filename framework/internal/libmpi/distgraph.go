package libmpi

import (
	"cmp"
	"slices"

	"github.com/mca/mca/checkpoint/codec"
	"github.com/mca/mca/framework/coll"
)

// A distGraph is a topology of which each rank knows only its own edges.
type distGraph struct {
	in, out  edges
	weighted bool
}

type edges struct{ ranks, weights []int }

// unweighted is the value of MPI_UNWEIGHTED, which the shell defines.
const unweighted = Pointer(2)

func (*distGraph) kind() int { return distGraphTopology }

func (t *distGraph) neighbors(int) (sources, destinations []int) { return t.in.ranks, t.out.ranks }

func (c *Comm) distGraph() (*distGraph, error) { return topologyOf[*distGraph](c, "distributed graph") }

func (c *Comm) loadEdges(n int, ranks, weights Ints) (e edges, err error) {
	if e.ranks, err = loadRanks(ranks, n); err != nil {
		return e, err
	}
	for _, rank := range e.ranks {
		if err := c.group.checkRank(rank); err != nil && rank != procNull {
			return e, err
		}
	}
	if weights.at == unweighted {
		e.weights = slices.Repeat([]int{1}, n)
		return e, nil
	}
	e.weights, err = weights.load("the array of weights", n)
	return e, err
}

// DistGraphCreateAdjacent is MPI_Dist_graph_create_adjacent.
func DistGraphCreateAdjacent(
	c *Comm, indegree int, sources, sourceWeights Ints, outdegree int, destinations, destWeights Ints, _ *Info, _ bool,
) (newcomm Handle, err error) {
	t := &distGraph{weighted: sourceWeights.at != unweighted}
	if t.in, err = c.loadEdges(indegree, sources, sourceWeights); err != nil {
		return 0, err
	}
	if t.out, err = c.loadEdges(outdegree, destinations, destWeights); err != nil {
		return 0, err
	}
	return c.arrange(len(c.group.ranks), t)
}

// An edge is sent in this form to the ranks at its two ends.
type edge struct{ from, to, weight int }

// DistGraphCreate is MPI_Dist_graph_create.
func DistGraphCreate(
	c *Comm, n int, sources, degrees, destinations, weights Ints, _ *Info, _ bool,
) (newcomm Handle, err error) {
	given, err := c.loadEdgeList(n, sources, degrees, destinations, weights)
	if err = cmp.Or(c.requireIntra(), err); err != nil {
		return 0, err
	}
	mine, err := c.sendEdgesToTheirEnds(given)
	if err != nil {
		return 0, err
	}
	t := &distGraph{weighted: weights.at != unweighted}
	for _, e := range mine {
		if e.to == c.group.rank {
			t.in = edges{append(t.in.ranks, e.from), append(t.in.weights, e.weight)}
		}
		if e.from == c.group.rank {
			t.out = edges{append(t.out.ranks, e.to), append(t.out.weights, e.weight)}
		}
	}
	return c.arrange(len(c.group.ranks), t)
}

func (c *Comm) loadEdgeList(n int, sources, degrees, destinations, weights Ints) (list []edge, err error) {
	from, err := loadRanks(sources, n)
	if err != nil {
		return nil, err
	}
	counts, err := degrees.load("the array of degrees", n)
	if err != nil {
		return nil, err
	}
	if n > 0 && slices.Min(counts) < 0 {
		return nil, errorf(errArg, "a degree is %d, which is negative", slices.Min(counts))
	}
	to, err := c.loadEdges(sum(counts), destinations, weights)
	if err != nil {
		return nil, err
	}
	for i, source := range from {
		for range counts[i] {
			e := edge{source, to.ranks[len(list)], to.weights[len(list)]}
			if err := cmp.Or(c.group.checkRank(e.from), c.group.checkRank(e.to)); err != nil {
				return nil, err
			}
			list = append(list, e)
		}
	}
	return list, nil
}

// sendEdgesToTheirEnds returns the edges that start or end at this rank, whoever was given them.
func (c *Comm) sendEdgesToTheirEnds(given []edge) ([]edge, error) {
	n := len(c.group.ranks)
	byRank := make([][]edge, n)
	for _, e := range given {
		byRank[e.from] = append(byRank[e.from], e)
		if e.to != e.from {
			byRank[e.to] = append(byRank[e.to], e)
		}
	}
	sendCounts, recvCounts := make([]int, n), make([]int, n)
	for rank, list := range byRank {
		sendCounts[rank] = len(list)
	}
	x := collective{kind: coll.Alltoall}
	x.send.bytes, x.recv.bytes = codec.Bytes(sendCounts), codec.Bytes(recvCounts)
	if err := x.runOn(c.local); err != nil {
		return nil, err
	}
	mine := make([]edge, sum(recvCounts))
	x.varies, x.elemSize = true, codec.SizeOf[edge]()
	x.send = packed{bytes: codec.Bytes(slices.Concat(byRank...)), sizes: sendCounts}
	x.recv = packed{bytes: codec.Bytes(mine), sizes: recvCounts}
	return mine, x.runOn(c.local)
}

// DistGraphNeighborsCount is MPI_Dist_graph_neighbors_count.
func DistGraphNeighborsCount(c *Comm) (indegree, outdegree int, weighted bool, err error) {
	t, err := c.distGraph()
	if err != nil {
		return 0, 0, false, err
	}
	return len(t.in.ranks), len(t.out.ranks), t.weighted, nil
}

// DistGraphNeighbors is MPI_Dist_graph_neighbors.
func DistGraphNeighbors(
	c *Comm, maxIn int, sources, sourceWeights Ints, maxOut int, destinations, destWeights Ints,
) error {
	t, err := c.distGraph()
	if err != nil {
		return err
	}
	store := func(e edges, room int, ranks, weights Ints) error {
		err := storeSome("the array of ranks", ranks, room, e.ranks)
		if err != nil || !t.weighted || weights.at == unweighted {
			return err
		}
		return storeSome("the array of weights", weights, room, e.weights)
	}
	return cmp.Or(store(t.in, maxIn, sources, sourceWeights), store(t.out, maxOut, destinations, destWeights))
}
