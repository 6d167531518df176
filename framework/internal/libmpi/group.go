package libmpi

import (
	"slices"
	"sync"
)

// These are the results of a comparison, the closest first.
const (
	ident     = 0 // MPI_IDENT
	congruent = 1 // MPI_CONGRUENT
	similar   = 2 // MPI_SIMILAR
	unequal   = 3 // MPI_UNEQUAL
)

// A Group is an ordered set of processes. It never changes, so it may have many handles.
type Group struct {
	ranks   []int // These are the members' world ranks.
	rank    int   // It is this process's, or undefined.
	indexes func() map[int]int
}

var groups = table[Group]{noun: "group", null: groupNull, class: errGroup}

func init() { groups.define(groupEmpty, newGroup(nil)) }

// LookupGroup returns a handle's group.
func LookupGroup(h Handle) (*Group, error) { return groups.lookup(h) }

func newGroup(ranks []int) *Group {
	g := &Group{ranks: ranks, rank: undefined}
	if i := slices.IndexFunc(ranks, func(rank int) bool { return rank == process.ID.Rank }); i >= 0 {
		g.rank = i
	}
	g.indexes = sync.OnceValue(func() map[int]int {
		indexes := make(map[int]int, len(ranks))
		for i, rank := range ranks {
			indexes[rank] = i
		}
		return indexes
	})
	return g
}

// publish gives the program a handle.
func (g *Group) publish() Handle {
	if len(g.ranks) == 0 {
		return groupEmpty
	}
	return groups.add(g)
}

// rankOf returns the rank in the group of a world rank, or undefined.
func (g *Group) rankOf(worldRank int) int {
	if i, ok := g.indexes()[worldRank]; ok {
		return i
	}
	return undefined
}

// ranksOf returns the ranks in g of a subgroup's members. The owner is what g belongs to, and is for errors.
func (g *Group) ranksOf(subgroup *Group, owner string) ([]int, error) {
	ranks := make([]int, len(subgroup.ranks))
	for i, worldRank := range subgroup.ranks {
		if ranks[i] = g.rankOf(worldRank); ranks[i] == undefined {
			return nil, errorf(errGroup, "rank %d of the group is not in the %s", i, owner)
		}
	}
	return ranks, nil
}

// filter returns g's members that are in the other group, or those that are not.
func (g *Group) filter(other *Group, in bool) []int {
	return slices.DeleteFunc(slices.Clone(g.ranks), func(rank int) bool { return (other.rankOf(rank) != undefined) != in })
}

func (g *Group) checkRank(rank int) error {
	if uint(rank) >= uint(len(g.ranks)) {
		return errorf(errRank, "rank %d is out of range: the group has %d members", rank, len(g.ranks))
	}
	return nil
}

// GroupSize is MPI_Group_size.
func GroupSize(g *Group) (size int) { return len(g.ranks) }

// GroupRank is MPI_Group_rank.
func GroupRank(g *Group) (rank int) { return g.rank }

// GroupTranslateRanks is MPI_Group_translate_ranks.
func GroupTranslateRanks(from *Group, n int, ranks Ints, to *Group, translated Ints) error {
	values, err := loadRanks(ranks, n)
	if err != nil {
		return err
	}
	for i, rank := range values {
		if rank == procNull {
			continue
		}
		if err := from.checkRank(rank); err != nil {
			return err
		}
		values[i] = to.rankOf(from.ranks[rank])
	}
	return translated.store("the array of results", values)
}

func loadRanks(ranks Ints, n int) ([]int, error) {
	if n < 0 {
		return nil, errorf(errArg, "the number of ranks is negative")
	}
	return ranks.load("the array of ranks", n)
}

// GroupCompare is MPI_Group_compare.
func GroupCompare(a, b *Group) (result int) {
	switch {
	case slices.Equal(a.ranks, b.ranks):
		return ident
	case len(a.ranks) == len(b.ranks) && len(a.filter(b, false)) == 0:
		return similar
	}
	return unequal
}

// GroupUnion is MPI_Group_union.
func GroupUnion(a, b *Group) (group Handle) {
	return newGroup(slices.Concat(a.ranks, b.filter(a, false))).publish()
}

// GroupIntersection is MPI_Group_intersection.
func GroupIntersection(a, b *Group) (group Handle) { return newGroup(a.filter(b, true)).publish() }

// GroupDifference is MPI_Group_difference.
func GroupDifference(a, b *Group) (group Handle) { return newGroup(a.filter(b, false)).publish() }

// subset returns a handle for the listed members, or for all the others, unless making the list has failed with err.
func (g *Group) subset(include bool, ranks []int, err error) (Handle, error) {
	if err != nil {
		return 0, err
	}
	listed, members := make([]bool, len(g.ranks)), make([]int, len(ranks))
	for i, rank := range ranks {
		if err := g.checkRank(rank); err != nil {
			return 0, err
		}
		if listed[rank] {
			return 0, errorf(errRank, "rank %d is listed twice", rank)
		}
		listed[rank], members[i] = true, g.ranks[rank]
	}
	if !include {
		members = g.filter(newGroup(members), false)
	}
	return newGroup(members).publish(), nil
}

// GroupIncl is MPI_Group_incl.
func GroupIncl(g *Group, n int, ranks Ints) (group Handle, err error) {
	listed, err := loadRanks(ranks, n)
	return g.subset(true, listed, err)
}

// GroupExcl is MPI_Group_excl.
func GroupExcl(g *Group, n int, ranks Ints) (group Handle, err error) {
	listed, err := loadRanks(ranks, n)
	return g.subset(false, listed, err)
}

// expand lists the ranks in n triples of first, last and stride.
func (g *Group) expand(n int, ranges Ints) (ranks []int, err error) {
	triples, err := loadRanks(ranges, 3*n)
	if err != nil {
		return nil, err
	}
	for triple := range slices.Chunk(triples, 3) {
		first, last, stride := triple[0], triple[1], triple[2]
		if stride == 0 || (last-first)*stride < 0 {
			return nil, errorf(errArg, "a stride of %d does not lead from rank %d to %d", stride, first, last)
		}
		for i := range (last-first)/stride + 1 {
			rank := first + i*stride
			if err := g.checkRank(rank); err != nil {
				return nil, err
			}
			ranks = append(ranks, rank)
		}
	}
	return ranks, nil
}

// GroupRangeIncl is MPI_Group_range_incl.
func GroupRangeIncl(g *Group, n int, ranges Ints) (group Handle, err error) {
	listed, err := g.expand(n, ranges)
	return g.subset(true, listed, err)
}

// GroupRangeExcl is MPI_Group_range_excl.
func GroupRangeExcl(g *Group, n int, ranges Ints) (group Handle, err error) {
	listed, err := g.expand(n, ranges)
	return g.subset(false, listed, err)
}

// GroupFree is MPI_Group_free.
func GroupFree(group *Handle) error {
	if _, err := groups.lookup(*group); err != nil {
		return err
	}
	if !group.isPredefined() {
		groups.remove(*group)
	}
	*group = groupNull
	return nil
}
