package mpi

// Region names a part of the program, from now until end is called, for reports and timelines:
//
//	defer mpi.Region(world, "assemble")()
//
// Regions may nest and overlap, and ranks need not agree on them. Unless the job is traced, Region does nothing.
func Region(c *Comm, name string) (end func()) {
	if c == nil {
		return func() {}
	}
	return c.core.Region(name)
}
