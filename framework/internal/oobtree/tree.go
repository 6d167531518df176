package oobtree

// radix is the most children that a rank has. With its parent, that bounds its
// links however large the job is.
const radix = 8

// parent returns the rank above this one. Rank 0 is the root, and the ranks fill the tree level by level.
func parent(rank int) int { return (rank - 1) / radix }

func children(rank, size int) []int {
	var list []int
	for child := rank*radix + 1; child <= (rank+1)*radix && child < size; child++ {
		list = append(list, child)
	}
	return list
}

// nextHop returns the neighbour of rank that lies toward dest.
func nextHop(rank, dest int) int {
	for ; dest > rank; dest = parent(dest) {
		if parent(dest) == rank {
			return dest
		}
	}
	return parent(rank)
}
