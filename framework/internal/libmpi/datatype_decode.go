package libmpi

import (
	"cmp"
	"math"
	"slices"
)

// A combiner names the call that made a datatype.
type combiner int

const (
	combinerNamed         combiner = 1  // MPI_COMBINER_NAMED
	combinerDup           combiner = 2  // MPI_COMBINER_DUP
	combinerContiguous    combiner = 3  // MPI_COMBINER_CONTIGUOUS
	combinerVector        combiner = 4  // MPI_COMBINER_VECTOR
	combinerHvector       combiner = 6  // MPI_COMBINER_HVECTOR
	combinerIndexed       combiner = 7  // MPI_COMBINER_INDEXED
	combinerHindexed      combiner = 9  // MPI_COMBINER_HINDEXED
	combinerIndexedBlock  combiner = 10 // MPI_COMBINER_INDEXED_BLOCK
	combinerStruct        combiner = 12 // MPI_COMBINER_STRUCT
	combinerSubarray      combiner = 13 // MPI_COMBINER_SUBARRAY
	combinerDarray        combiner = 14 // MPI_COMBINER_DARRAY
	combinerF90Real       combiner = 15 // MPI_COMBINER_F90_REAL
	combinerF90Complex    combiner = 16 // MPI_COMBINER_F90_COMPLEX
	combinerF90Integer    combiner = 17 // MPI_COMBINER_F90_INTEGER
	combinerResized       combiner = 18 // MPI_COMBINER_RESIZED
	combinerHindexedBlock combiner = 19 // MPI_COMBINER_HINDEXED_BLOCK
)

// A recipe is the call that made a datatype, with its arguments.
type recipe struct {
	combiner combiner
	args     []argument
	types    []*Datatype
}

// An argument is some integers, which are given back in one of three arrays.
type argument struct {
	values []int
	as     argumentType
}

type argumentType uint8

const (
	asInts argumentType = iota
	asAddresses
	asCounts // They are ints, unless the datatype has large counts.
)

func ints(values ...int) argument      { return argument{values, asInts} }
func addresses(values ...int) argument { return argument{values, asAddresses} }
func counts(values ...int) argument    { return argument{values, asCounts} }

func newRecipe(c combiner, old *Datatype, args ...argument) recipe {
	return recipe{c, args, []*Datatype{old}}
}

// arrays returns the arguments as the program gets them. They are large counts only if an int cannot hold one.
func (r recipe) arrays() (integers, addresses, large []int) {
	isLarge := slices.ContainsFunc(r.args, func(a argument) bool {
		return a.as == asCounts && slices.ContainsFunc(a.values, func(n int) bool { return max(n, -n) > math.MaxInt32 })
	})
	for _, a := range r.args {
		switch {
		case isLarge && a.as != asInts:
			large = append(large, a.values...)
		case a.as == asAddresses:
			addresses = append(addresses, a.values...)
		default:
			integers = append(integers, a.values...)
		}
	}
	return integers, addresses, large
}

// TypeGetEnvelope is MPI_Type_get_envelope.
func TypeGetEnvelope(t *Datatype) (integers, addresses, types, combiner int, err error) {
	integers, addresses, large, types, combiner := TypeGetEnvelopeC(t)
	if large > 0 {
		err = errorf(errType, "the datatype has large counts; call MPI_Type_get_envelope_c")
	}
	return integers, addresses, types, combiner, err
}

// TypeGetEnvelopeC is MPI_Type_get_envelope_c.
func TypeGetEnvelopeC(t *Datatype) (integers, addresses, large, types, combiner int) {
	i, a, l := t.recipe.arrays()
	return len(i), len(a), len(l), len(t.recipe.types), int(t.recipe.combiner)
}

// TypeGetContents is MPI_Type_get_contents.
func TypeGetContents(
	t *Datatype, maxInts, maxAddresses, maxTypes int, integers, addresses Ints, types Array[Handle],
) error {
	return TypeGetContentsC(t, maxInts, maxAddresses, 0, maxTypes, integers, addresses, Ints{}, types)
}

// TypeGetContentsC is MPI_Type_get_contents_c.
func TypeGetContentsC(
	t *Datatype, maxInts, maxAddresses, maxLarge, maxTypes int, integers, addresses, large Ints, types Array[Handle],
) error {
	i, a, l := t.recipe.arrays()
	switch {
	case t.recipe.combiner == combinerNamed:
		return errorf(errType, "a predefined datatype has no contents")
	case maxInts < len(i) || maxAddresses < len(a) || maxLarge < len(l) || maxTypes < len(t.recipe.types):
		return errorf(errArg, "the datatype's contents are %d integers, %d addresses, %d large counts and %d datatypes, "+
			"which the arrays cannot hold", len(i), len(a), len(l), len(t.recipe.types))
	}
	handles, err := types.slice("the datatypes", len(t.recipe.types))
	err = cmp.Or(err,
		integers.store("the integers", i), addresses.store("the addresses", a), large.store("the counts", l))
	if err != nil {
		return err
	}
	for n, old := range t.recipe.types {
		handles[n] = old.newHandle()
	}
	return nil
}
