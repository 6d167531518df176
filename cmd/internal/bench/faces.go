package bench

import (
	"context"
	"slices"

	"github.com/mca/mca/framework/mpi"
)

// side is the extent of the cube whose faces the face cases send.
const side = 128

// A cube is an array of float64, as views of the two faces across each dimension. They are made once, as the peers'
// datatypes are.
type cube [3]struct{ near, far mpi.View[float64] }

func newCube() *cube {
	c, cells := new(cube), slices.Repeat([]float64{1}, side*side*side)
	face := func(across, index int) mpi.View[float64] {
		start, size := []int{0, 0, 0}, []int{side, side, side}
		start[across], size[across] = index, 1
		return mpi.Subarray(cells, []int{side, side, side}, start, size)
	}
	for across := range c {
		c[across].near, c[across].far = face(across, 0), face(across, side-1)
	}
	return c
}

// facePingPong returns a ping-pong of a face of a cube. The face across dimension 2 is made of single cells, and the
// one across dimension 1 of rows. Each rank sends one face, and receives the opposite one.
func facePingPong(across int) func(r *Runner, ctx context.Context, _, _ []byte, _ int) error {
	return func(r *Runner, ctx context.Context, _, _ []byte, _ int) error {
		if r.cube == nil {
			r.cube = newCube()
		}
		faces := &r.cube[across]
		if r.world.Rank() != 0 {
			if _, err := mpi.RecvView(ctx, r.world, faces.far, r.peer, 0); err != nil {
				return err
			}
		}
		if err := mpi.SendView(ctx, r.world, faces.near, r.peer, 0); err != nil || r.world.Rank() != 0 {
			return err
		}
		_, err := mpi.RecvView(ctx, r.world, faces.far, r.peer, 0)
		return err
	}
}
