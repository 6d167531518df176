package libmpi

import "cmp"

// A graph is a topology that every rank knows whole.
type graph struct {
	ends  []int // It says where each node's edges end.
	edges []int
}

func (*graph) kind() int { return graphTopology }

func (t *graph) neighbors(rank int) (sources, destinations []int) {
	start := 0
	if rank > 0 {
		start = t.ends[rank-1]
	}
	edges := t.edges[start:t.ends[rank]]
	return edges, edges
}

func (c *Comm) graph() (*graph, error) { return topologyOf[*graph](c, "graph") }

func loadGraph(nodes int, index, edges Ints) (t *graph, err error) {
	if nodes < 0 {
		return nil, errorf(errArg, "the number of nodes is %d, which is negative", nodes)
	}
	t = new(graph)
	if t.ends, err = index.load("the index", nodes); err != nil {
		return nil, err
	}
	total := 0
	for node, end := range t.ends {
		if end < total {
			return nil, errorf(errArg, "the index falls from %d to %d at node %d", total, end, node)
		}
		total = end
	}
	if t.edges, err = edges.load("the array of edges", total); err != nil {
		return nil, err
	}
	for _, node := range t.edges {
		if uint(node) >= uint(nodes) {
			return nil, errorf(errArg, "an edge leads to node %d, but the graph has %d nodes", node, nodes)
		}
	}
	return t, nil
}

// GraphCreate is MPI_Graph_create.
func GraphCreate(c *Comm, nnodes int, index, edges Ints, _ bool) (newcomm Handle, err error) {
	t, err := loadGraph(nnodes, index, edges)
	if err != nil {
		return 0, err
	}
	return c.arrange(nnodes, t)
}

// GraphMap is MPI_Graph_map.
func GraphMap(c *Comm, nnodes int, index, edges Ints) (newrank int, err error) {
	if _, err := loadGraph(nnodes, index, edges); err != nil {
		return 0, err
	}
	return c.placeAmong(nnodes)
}

// GraphdimsGet is MPI_Graphdims_get.
func GraphdimsGet(c *Comm) (nnodes, nedges int, err error) {
	t, err := c.graph()
	if err != nil {
		return 0, 0, err
	}
	return len(t.ends), len(t.edges), nil
}

// storeSome stores as many of the values as there is room for.
func storeSome(name string, dst Ints, room int, values []int) error {
	if room < 0 {
		return errorf(errArg, "the length of %s is %d, which is negative", name, room)
	}
	return dst.store(name, values[:min(room, len(values))])
}

// GraphGet is MPI_Graph_get.
func GraphGet(c *Comm, maxindex, maxedges int, index, edges Ints) error {
	t, err := c.graph()
	if err != nil {
		return err
	}
	return cmp.Or(storeSome("the index", index, maxindex, t.ends),
		storeSome("the array of edges", edges, maxedges, t.edges))
}

func (c *Comm) graphNeighbors(rank int) ([]int, error) {
	t, err := c.graph()
	if err = cmp.Or(err, c.group.checkRank(rank)); err != nil {
		return nil, err
	}
	neighbors, _ := t.neighbors(rank)
	return neighbors, nil
}

// GraphNeighborsCount is MPI_Graph_neighbors_count.
func GraphNeighborsCount(c *Comm, rank int) (count int, err error) {
	neighbors, err := c.graphNeighbors(rank)
	return len(neighbors), err
}

// GraphNeighbors is MPI_Graph_neighbors.
func GraphNeighbors(c *Comm, rank, room int, neighbors Ints) error {
	ranks, err := c.graphNeighbors(rank)
	if err != nil {
		return err
	}
	return storeSome("the array of neighbours", neighbors, room, ranks)
}
