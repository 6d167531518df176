package main

import (
	"bytes"
	"context"
	"image"
	"image/color"
	"image/png"
	"os"
	"slices"

	"github.com/mca/mca/framework/mpi"
)

// writePNG draws the plate on rank 0, from black through red and yellow to white.
func writePNG(ctx context.Context, world *mpi.Comm, b *band, path string) error {
	bands, err := mpi.Gatherv(ctx, world, b.cells, 0)
	if err != nil || world.Rank() != 0 {
		return err
	}
	cells := slices.Concat(bands...)
	scale := 3 / max(slices.Max(cells), 1e-300)
	picture := image.NewRGBA(image.Rect(0, 0, b.size, b.size))
	for i, heat := range cells {
		channel := func(from float64) uint8 { return uint8(255 * min(max(heat*scale-from, 0), 1)) }
		picture.Set(i%b.size, i/b.size, color.RGBA{channel(0), channel(1), channel(2), 255})
	}
	var encoded bytes.Buffer
	if err := png.Encode(&encoded, picture); err != nil {
		return err
	}
	return os.WriteFile(path, encoded.Bytes(), 0o666)
}
