package libmpi

import (
	"cmp"
	"slices"
)

// checkCount returns an error if one of the values is negative.
func checkCount(name string, values ...int) error {
	for _, n := range values {
		if n < 0 {
			return errorf(errCount, "the %s is %d, which is negative", name, n)
		}
	}
	return nil
}

// TypeContiguous is MPI_Type_contiguous.
func TypeContiguous(count int, old *Datatype) (newtype Handle, err error) {
	if err := checkCount("count", count); err != nil {
		return 0, err
	}
	return old.derive(old.block(count)).publish(newRecipe(combinerContiguous, old, counts(count)))
}

// TypeVector is MPI_Type_vector.
func TypeVector(count, length, stride int, old *Datatype) (newtype Handle, err error) {
	r := newRecipe(combinerVector, old, counts(count, length, stride))
	return old.vector(count, length, times(stride, old.extent), r)
}

// TypeCreateHvector is MPI_Type_create_hvector.
func TypeCreateHvector(count, length, stride int, old *Datatype) (newtype Handle, err error) {
	return old.vector(count, length, stride, newRecipe(combinerHvector, old, counts(count, length), addresses(stride)))
}

func (t *Datatype) vector(count, length, stride int, r recipe) (Handle, error) {
	if err := cmp.Or(checkCount("count", count), checkCount("block length", length)); err != nil {
		return 0, err
	}
	return t.derive(t.block(length).repeat(count, stride)).publish(r)
}

func loadBlocks(count int, lengths, displacements Ints) (sizes, places []int, err error) {
	if sizes, err = lengths.load("the block lengths", count); err != nil {
		return nil, nil, err
	}
	places, err = displacements.load("the displacements", count)
	return sizes, places, err
}

// TypeIndexed is MPI_Type_indexed.
func TypeIndexed(count int, lengths, displacements Ints, old *Datatype) (newtype Handle, err error) {
	sizes, places, err := loadBlocks(count, lengths, displacements)
	if err != nil {
		return 0, err
	}
	r := newRecipe(combinerIndexed, old, counts(count), counts(sizes...), counts(places...))
	return old.indexed(sizes, places, old.extent, r)
}

// TypeCreateHindexed is MPI_Type_create_hindexed.
func TypeCreateHindexed(count int, lengths, displacements Ints, old *Datatype) (newtype Handle, err error) {
	sizes, places, err := loadBlocks(count, lengths, displacements)
	if err != nil {
		return 0, err
	}
	r := newRecipe(combinerHindexed, old, counts(count), counts(sizes...), addresses(places...))
	return old.indexed(sizes, places, 1, r)
}

// TypeCreateIndexedBlock is MPI_Type_create_indexed_block.
func TypeCreateIndexedBlock(count, length int, displacements Ints, old *Datatype) (newtype Handle, err error) {
	places, err := displacements.load("the displacements", count)
	if err != nil {
		return 0, err
	}
	r := newRecipe(combinerIndexedBlock, old, counts(count, length), counts(places...))
	return old.indexed([]int{length}, places, old.extent, r)
}

// TypeCreateHindexedBlock is MPI_Type_create_hindexed_block.
func TypeCreateHindexedBlock(count, length int, displacements Ints, old *Datatype) (newtype Handle, err error) {
	places, err := displacements.load("the displacements", count)
	if err != nil {
		return 0, err
	}
	r := newRecipe(combinerHindexedBlock, old, counts(count, length), addresses(places...))
	return old.indexed([]int{length}, places, 1, r)
}

// indexed publishes blocks of t, whose displacements count in units of so many bytes. One length may serve all.
func (t *Datatype) indexed(lengths, displacements []int, unit int, r recipe) (Handle, error) {
	if err := checkCount("block length", lengths...); err != nil {
		return 0, err
	}
	var all union
	for i, displacement := range displacements {
		all.add(t.block(lengths[min(i, len(lengths)-1)]).shift(times(displacement, unit)))
	}
	return t.derive(all.result()).publish(r)
}

// TypeCreateStruct is MPI_Type_create_struct.
func TypeCreateStruct(count int, lengths, displacements Ints, types Array[Handle]) (newtype Handle, err error) {
	sizes, places, err := loadBlocks(count, lengths, displacements)
	handles, typesErr := types.slice("the datatypes", count)
	if err := cmp.Or(err, typesErr, checkCount("block length", sizes...)); err != nil {
		return 0, err
	}
	r := recipe{combiner: combinerStruct, args: []argument{counts(count), counts(sizes...), addresses(places...)}}
	var all union
	var parts []part
	for i, h := range handles {
		t, err := datatypes.lookup(h)
		if err != nil {
			return 0, err
		}
		all.add(t.block(sizes[i]).shift(places[i]))
		r.types, parts = append(r.types, t), append(parts, part{sizes[i], t})
	}
	parts = slices.DeleteFunc(parts, func(p part) bool { return p.count == 0 || p.of.size == 0 })
	return newDatatype(all.result().padded(), parts).publish(r)
}

// TypeCreateResized is MPI_Type_create_resized.
func TypeCreateResized(old *Datatype, lb, extent int) (newtype Handle, err error) {
	return old.derive(old.resized(lb, extent)).publish(newRecipe(combinerResized, old, addresses(lb, extent)))
}
