package bench

import (
	"context"
	"slices"

	"github.com/mca/mca/framework/mpi"
)

// side is the extent of the cube whose faces the face cases send.
const side = 128

// facePingPong returns a ping-pong of a face of a cube of float64. The face across dimension 2 is made of single
// cells, and the one across dimension 1 of rows. Each rank sends one face, and receives the opposite one.
func facePingPong(across int) func(r *Runner, ctx context.Context, _, _ []byte, _ int) error {
	return func(r *Runner, ctx context.Context, _, _ []byte, _ int) error {
		if r.cube == nil {
			r.cube = slices.Repeat([]float64{1}, side*side*side)
		}
		face := func(index int) mpi.View[float64] {
			start, size := []int{0, 0, 0}, []int{side, side, side}
			start[across], size[across] = index, 1
			return mpi.Subarray(r.cube, []int{side, side, side}, start, size)
		}
		if r.world.Rank() != 0 {
			if _, err := mpi.RecvView(ctx, r.world, face(side-1), r.peer, 0); err != nil {
				return err
			}
		}
		if err := mpi.SendView(ctx, r.world, face(0), r.peer, 0); err != nil || r.world.Rank() != 0 {
			return err
		}
		_, err := mpi.RecvView(ctx, r.world, face(side-1), r.peer, 0)
		return err
	}
}
