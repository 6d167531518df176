package libmpi

// A topology is an arrangement of a communicator's ranks. It never changes, so duplicates share it.
// Ranks are never reordered.
type topology interface {
	// kind returns what MPI_Topo_test says.
	kind() int
	// neighbors returns the peers of this process, which has the rank, in a neighbourhood collective.
	neighbors(rank int) (sources, destinations []int)
}

const (
	graphTopology     = 1 // MPI_GRAPH
	cartTopology      = 2 // MPI_CART
	distGraphTopology = 3 // MPI_DIST_GRAPH
)

// TopoTest is MPI_Topo_test.
func TopoTest(c *Comm) (status int) {
	if c.topology == nil {
		return undefined
	}
	return c.topology.kind()
}

// topologyOf returns a communicator's topology, which must be of the type that the noun names.
func topologyOf[T topology](c *Comm, noun string) (T, error) {
	t, ok := c.topology.(T)
	if !ok {
		return t, errorf(errTopology, "the communicator has no %s topology", noun)
	}
	return t, nil
}

// placeAmong returns this process's rank in a topology of n nodes, or undefined if it is left out.
func (c *Comm) placeAmong(n int) (int, error) {
	switch {
	case c.isInter():
		return 0, c.requireIntra()
	case n > len(c.group.ranks):
		return 0, errorf(errArg, "the topology needs more than the communicator's %d ranks", len(c.group.ranks))
	case c.group.rank >= n:
		return undefined, nil
	}
	return c.group.rank, nil
}

// arrange gives the first n ranks a communicator with a topology.
func (c *Comm) arrange(n int, t topology) (Handle, error) {
	rank, err := c.placeAmong(n)
	if err != nil {
		return 0, err
	}
	core, err := c.local.Split(ctx, min(rank, 0), rank)
	if err != nil {
		return 0, err
	}
	return c.derive(core, t), nil
}
