package mpi_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mca/mca/checkpoint"
	"github.com/mca/mca/checkpoint/codec"
	"github.com/mca/mca/checkpoint/npy"
	"github.com/mca/mca/framework/mpi"
)

// writeAndRead compares a file with its model, and reads it back on another decomposition.
func writeAndRead(ctx context.Context, w *mpi.Comm, path string, box checkpoint.Box) {
	data, _ := modelBlock(box, nil, 0)
	check(mpi.WriteArray(ctx, w, path, data, box))
	header := must(npy.HeaderFor(reflect.TypeFor[int32](), box.Shape))
	if w.Rank() == 0 {
		cells := checkpoint.Box{Size: box.Shape}.Len()
		equal(bytes.Equal(must(os.ReadFile(path)), append(header.Bytes(), codec.Bytes(counting(0, cells))...)), true)
	}
	box = must(must(mpi.NewGrid(w, make([]int, len(box.Shape)), nil)).Box(1, box.Shape...))
	want, _ := modelBlock(box, nil, 0)
	data = slices.Repeat([]int32{untouched}, box.Len())
	check(mpi.ReadArray(ctx, w, path, data, box))
	sameCells(data, want, box)
}

func names(dir string) (all []string) {
	for _, entry := range must(os.ReadDir(dir)) {
		all = append(all, entry.Name())
	}
	return all
}

func TestArraysAgreeWithTheirModel(t *testing.T) {
	dir := t.TempDir()
	for _, n := range []int{1, 6} {
		job(t, n, "", func(ctx context.Context, w *mpi.Comm) {
			r := rand.New(rand.NewPCG(3, uint64(n)))
			for range 12 {
				_, box, _ := randomBox(r, w)
				writeAndRead(ctx, w, filepath.Join(dir, "a.npy"), box)
			}
		})
	}
	equal(names(dir), []string{"a.npy"})
}

// The elements are long, so that few of them fill several rounds of stripes, which end within elements.
func TestAnArrayOfManyStripesFromSeveralHosts(t *testing.T) {
	type cell = [70_001]int32
	path, whole := filepath.Join(t.TempDir(), "a.npy"), counting(0, 5*7*len(cell{}))
	cells := codec.Elements[cell](codec.Bytes(whole))
	hosts := []string{"a", "a", "b", "b"}
	check(jobOn(t, hosts, t.Output(), "net_if_include=lo", func(ctx context.Context, w *mpi.Comm) {
		box := must(must(mpi.NewGrid(w, []int{2, 2}, nil)).Box(0, 5, 7))
		indices, _ := modelBlock(box, nil, 0)
		data, back := make([]cell, box.Len()), make([]cell, box.Len())
		for i, index := range indices {
			data[i] = cells[index]
		}
		check(mpi.WriteArray(ctx, w, path, data, box))
		check(mpi.ReadArray(ctx, w, path, back, box))
		equal(bytes.Equal(codec.Bytes(back), codec.Bytes(data)), true)
	}))
	equal(bytes.Equal(must(os.ReadFile(path))[128:], codec.Bytes(whole)), true)
}

func TestWriteArrayWritesWholeOrNotAtAll(t *testing.T) {
	dir := t.TempDir()
	path, link := filepath.Join(dir, "a.npy"), filepath.Join(dir, "link")
	check(os.WriteFile(path, []byte("older"), 0o640))
	check(os.Symlink("a.npy", link))
	job(t, 2, "", func(ctx context.Context, w *mpi.Comm) {
		write := func(path string, length, shape, start, size int) error {
			box := checkpoint.Box{Shape: []int{shape}, Start: []int{start}, Size: []int{size}}
			return mpi.WriteArray(ctx, w, path, make([]int, length), box)
		}
		rank := w.Rank()
		fails(write(path, 2+rank, 4, 2*rank, 2), "data has 3 elements, but the box of size [2] with ghosts [] needs 2")
		fails(write(path, 2, 4, rank, 2), "the blocks overlap")
		fails(write(path, 2, 5, 2*rank, 2), "cover only 4 of the 5 cells")
		fails(write(path, 2, 4, 3*rank, 2), "does not fit its shape [4]")
		fails(write(path, 2, 4+rank, 2*rank, 2), "ranks disagree on the array")
		fails(write([]string{path, link}[rank], 2, 4, 2*rank, 2), "ranks disagree on the file")
		fails(write(dir, 2, 4, 2*rank, 2), "is not a regular file")
		fails(write(filepath.Join(dir, "no", "a.npy"), 2, 4, 2*rank, 2), filepath.Join("no", "a.npy")+": no such file")
		fails(mpi.WriteArray(ctx, w, path, []string{""}, checkpoint.Box{}), "cannot hold the type string")
		equal(string(must(os.ReadFile(path))), "older")
		check(write(link, 2, 4, 2*rank, 2))
	})
	info := must(os.Stat(path))
	equal([]any{info.Size(), info.Mode(), names(dir)}, []any{128 + 32, fs.FileMode(0o640), []string{"a.npy", "link"}})
}

// A countdown is a context that ends once it has been asked so many times.
type countdown struct {
	context.Context
	left atomic.Int32
}

func (c *countdown) Err() error {
	if c.left.Add(-1) < 0 {
		return context.Canceled
	}
	return nil
}

func TestACancelledWriteArrayLeavesTheOlderFileOrTheWholeNewOne(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "a.npy")
	job(t, 1, "", func(ctx context.Context, w *mpi.Comm) {
		box := checkpoint.Box{Shape: []int{3}, Start: []int{0}, Size: []int{3}}
		for calls, err := int32(0), context.Canceled; err != nil; calls++ {
			check(os.WriteFile(path, []byte("older"), 0o666))
			brief := &countdown{Context: ctx}
			brief.left.Store(calls)
			err = mpi.WriteArray(brief, must(w.Dup(ctx)), path, counting(1, 3), box)
			file := must(os.ReadFile(path))
			equal(bytes.HasSuffix(file, codec.Bytes(counting(1, 3))) || err != nil && string(file) == "older", true)
			equal(names(dir), []string{"a.npy"})
		}
	})
}

// npyFile returns a file of version 1 with that header, and with the numbers in big-endian order.
func npyFile(header string, numbers ...int32) []byte {
	file := append([]byte("\x93NUMPY\x01\x00"), byte(len(header)), 0)
	return must(binary.Append(append(file, header...), binary.BigEndian, numbers))
}

func TestReadArrayReadsRightlyOrRefuses(t *testing.T) {
	dir := t.TempDir()
	const header = `{"shape":(2L,3L),'fortran_order': True, 'descr': '>i4', }`
	good := npyFile(header, 0, 3, 1, 4, 2, 5)
	changed := func(old, with string) []byte { return bytes.Replace(good, []byte(old), []byte(with), 1) }
	refusals := map[string][]byte{
		"the type float32 ('>f4'), but the array has int32": changed("i4", "f4"),
		"the shape (3, 2), but the array has (2, 3)":        changed("2L,3L", "3L,2L"),
		"cut short: it has 23 of its array's 24 bytes":      good[:len(good)-1],
		"ends within its header":                            good[:20],
		"header is damaged":                                 changed("True", "Tru "),
		"version 4.0":                                       changed("\x01", "\x04"),
		"not a .npy file":                                   {},
		"a .npz archive":                                    []byte("PK\x03\x04 and so on"),
	}
	wanted := slices.Sorted(maps.Keys(refusals))
	for i, want := range wanted {
		check(os.WriteFile(filepath.Join(dir, fmt.Sprint(i)), refusals[want], 0o666))
	}
	check(os.WriteFile(filepath.Join(dir, "good"), good, 0o666))
	job(t, 2, "", func(ctx context.Context, w *mpi.Comm) {
		box := must(must(mpi.NewGrid(w, []int{1, 2}, nil)).Box(1, 2, 3))
		data := slices.Repeat([]int32{untouched}, box.Len())
		for i, want := range wanted { // Rank 0 has a good file, and must not read it.
			fails(mpi.ReadArray(ctx, w, filepath.Join(dir, []string{"good", fmt.Sprint(i)}[w.Rank()]), data, box), want)
		}
		is(mpi.ReadArray(ctx, w, filepath.Join(dir, "none"), data, box), fs.ErrNotExist)
		fails(mpi.ReadArray(ctx, w, dir, data, box), "not a regular file")
		equal(slices.Max(data), untouched)
		check(mpi.ReadArray(ctx, w, filepath.Join(dir, "good"), data, box))
		want, _ := modelBlock(box, nil, 0)
		sameCells(data, want, box)
	})
}

// withNumPy writes an array whose cell i is value(i), and reads the files of it that testdata/arrays.py has made.
func withNumPy[T comparable](dir, name string, value func(i int32) T) body {
	return func(ctx context.Context, w *mpi.Comm) {
		box := must(must(mpi.NewGrid(w, []int{2, 1, 2}, nil)).Box(1, 3, 4, 5))
		indices, _ := modelBlock(box, nil, 0)
		data := make([]T, box.Len())
		for i, index := range indices {
			if index != untouched {
				data[i] = value(index)
			}
		}
		check(mpi.WriteArray(ctx, w, filepath.Join(dir, name+".npy"), data, box))
		paths := must(filepath.Glob(filepath.Join(dir, name+"-*.npy")))
		equal(len(paths) >= 2, true)
		for _, path := range paths {
			got := make([]T, box.Len())
			if err := mpi.ReadArray(ctx, w, path, got, box); strings.Contains(path, "refused") {
				fails(err, "it has the type [")
			} else {
				check(err)
				equal([]any{path, slices.Equal(got, data)}, []any{path, true})
			}
		}
	}
}

func TestNumPy(t *testing.T) {
	python, dir := os.Getenv("MCA_TEST_NUMPY"), t.TempDir()
	if python == "" {
		t.Skip("MCA_TEST_NUMPY names no Python; make test-peers runs this")
	}
	numpy := func(what string) {
		if out, err := exec.Command(python, "testdata/arrays.py", what, dir).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
	}
	type particle struct {
		Kind     uint8
		Position [2]float64
		Charge   int16
	}
	type greek struct{ Ρ float32 }
	numpy("write")
	job(t, 4, "", func(ctx context.Context, w *mpi.Comm) {
		for _, b := range []body{
			withNumPy(dir, "bool", func(i int32) bool { return i%3 == 0 }),
			withNumPy(dir, "int8", func(i int32) int8 { return int8(i) }),
			withNumPy(dir, "uint16", func(i int32) uint16 { return uint16(i) }),
			withNumPy(dir, "int64", func(i int32) int { return int(i) }),
			withNumPy(dir, "float32", func(i int32) float32 { return float32(i) }),
			withNumPy(dir, "float64", func(i int32) float64 { return float64(i) }),
			withNumPy(dir, "complex128", func(i int32) complex128 { return complex(float64(i), 1) }),
			withNumPy(dir, "vector", func(i int32) [2]int32 { return [2]int32{i, -i} }),
			withNumPy(dir, "particle", func(i int32) particle { return particle{uint8(i), [2]float64{float64(i), 1}, -2} }),
			withNumPy(dir, "greek", func(i int32) greek { return greek{float32(i)} }),
		} {
			b(ctx, w)
		}
	})
	numpy("check")
}

func TestCheckNamesTheArrayCalls(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.npy")
	job(t, 2, "mpi_check=true", func(ctx context.Context, w *mpi.Comm) {
		box := must(must(mpi.NewGrid(w, []int{2}, nil)).Box(0, 4))
		call := []func(context.Context, *mpi.Comm, string, []int32, checkpoint.Box) error{
			mpi.WriteArray[int32], mpi.ReadArray[int32],
		}[w.Rank()]
		err := call(ctx, w, path, counting(0, 2), box)
		fails(err, "rank 0 called WriteArray")
		fails(err, "rank 1 called ReadArray")
		writeAndRead(ctx, w, path, box)
	})
}
