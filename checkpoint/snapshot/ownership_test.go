package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/mca/mca/checkpoint"
)

// A program sets up one rank's variables. step changes them before the snapshot, and
// show describes them together with the unprotected memory that they point into.
type program func(rank, ranks int) (vars []checkpoint.Var, step func(), show func() string)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func setUp(t *testing.T, rank int, vars ...checkpoint.Var) (*State, *[]string) {
	t.Helper()
	s, err := NewState(rank, vars)
	check(t, err)
	warnings := new([]string)
	s.Warn = func(_, warning string) { *warnings = append(*warnings, warning) }
	s.NoteSetUp()
	return s, warnings
}

func (p program) save(t *testing.T) (inMemory, *Manifest) {
	vars, step, _ := p(0, 1)
	s, _ := setUp(t, 0, vars...)
	step()
	image, err := s.Capture(true)
	check(t, err)
	store := inMemory{files: map[string][]byte{}}
	check(t, image.Write(t.Context(), store, Place{1, 1, 1}, false))
	return store, &Manifest{Ranks: 1, ByteOrder: byteOrder(), Shares: []Share{image.Share}}
}

// restore returns what the last rank shows after the restore, and its warnings.
func (p program) restore(t *testing.T, store Store, m *Manifest, ranks int) (shown, warnings string) {
	vars, _, show := p(ranks-1, ranks)
	s, warned := setUp(t, ranks-1, vars...)
	now := make([]Share, ranks)
	now[ranks-1] = s.Describe()
	_, err := s.Restore(t.Context(), store, m, now)
	check(t, err)
	return show(), strings.Join(*warned, "; ")
}

// moving is a program that protects what from returns, and sets it to what to returns.
func moving[T any](from, to func(table []int) T, show func(T) any) program {
	return func(int, int) ([]checkpoint.Var, func(), func() string) {
		table := []int{1, 2, 3, 4, 5, 6}
		v := from(table)
		return []checkpoint.Var{checkpoint.Local("v", &v)}, func() { v = to(table) },
			func() string { return fmt.Sprint(table, show(v)) }
	}
}

func itself[T any](v T) any { return v }

func TestRestoreLeavesTablesAlone(t *testing.T) {
	many := func(i int) func([]int) []*int {
		return func(table []int) []*int { return slices.Repeat([]*int{&table[i]}, 1<<17) }
	}
	for name, c := range map[string]struct {
		program
		want string
	}{
		"a pointer": {moving(func(t []int) *int { return &t[0] }, func(t []int) *int { return &t[1] },
			func(p *int) any { return *p }), "2"},
		"a window that grows": {moving(func(t []int) []int { return t[:2] }, func(t []int) []int { return t[3:] },
			itself), "[4 5 6]"},
		"windows of two sizes that swap": {moving(func(t []int) [][]int { return [][]int{t[:1], t[4:]} },
			func(t []int) [][]int { return [][]int{t[4:], t[:1]} }, itself), "[[5 6] [1]]"},
		"a window that joins another": {moving(func(t []int) [][]int { return [][]int{t[:1], t[1:2]} },
			func(t []int) [][]int { return [][]int{t[1:2], t[1:2]} }, itself), "[[2] [2]]"},
		"more pointers than are remembered": {moving(many(0), many(1), func(v []*int) any { return *v[0] }), "2"},
	} {
		for _, early := range []bool{false, true} {
			store, m := c.save(t)
			if v := &m.Shares[0].Variables[0]; early {
				v.Sharing, v.Moved = "", nil
			}
			if got, warnings := c.restore(t, store, m, 1); got != "[1 2 3 4 5 6] "+c.want || warnings == "" {
				t.Errorf("%s, early format %v: got %s, with warnings %q", name, early, got, warnings)
			}
		}
	}
}

func TestManyPointersThatStayAreRestoredInPlace(t *testing.T) {
	p := program(func(int, int) ([]checkpoint.Var, func(), func() string) {
		cells, v := make([]int, 1<<17), []*int(nil)
		for i := range cells {
			v = append(v, &cells[i])
		}
		return []checkpoint.Var{checkpoint.Local("v", &v)}, func() { cells[9] = 1 },
			func() string { return fmt.Sprint(cells[9]) }
	})
	store, m := p.save(t)
	if got, warnings := p.restore(t, store, m, 1); got != "1" || warnings != "" {
		t.Errorf("got %s, with warnings %q", got, warnings)
	}
}

func TestRestoreOnOtherRanksLeavesTablesAlone(t *testing.T) {
	type particle struct{ Mass *int }
	for _, kind := range []string{"Items", "Part"} {
		p := program(func(rank, ranks int) ([]checkpoint.Var, func(), func() string) {
			table, own := []int{10, 11, 12, 13}, []particle(nil)
			for i := rank; i < len(table); i += ranks {
				own = append(own, particle{&table[i]})
			}
			v := checkpoint.Items("v", &own)
			if kind == "Part" {
				v = checkpoint.Part("v", &own, rank*len(own), len(table))
			}
			return []checkpoint.Var{v}, func() {}, func() string { return fmt.Sprint(table, *own[0].Mass, *own[1].Mass) }
		})
		store, m := p.save(t)
		if got, warnings := p.restore(t, store, m, 2); got != "[10 11 12 13] 12 13" || warnings == "" {
			t.Errorf("%s: got %s, with warnings %q", kind, got, warnings)
		}
	}
}

func TestAppendedFileIsKnownAfterChdir(t *testing.T) {
	t.Chdir(t.TempDir())
	f, err := os.Create("log")
	check(t, err)
	defer f.Close()
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	check(t, err)
	defer null.Close()
	s, warnings := setUp(t, 0, checkpoint.AppendFile("log", f), checkpoint.AppendFile("null", null))
	dir, _ := os.Getwd()
	t.Chdir(t.TempDir())

	before := s.Digests()["log"]
	fmt.Fprintln(f, "a step")
	if s.Digests()["log"] == before {
		t.Error("a write did not change the file's digest")
	}
	image, err := s.Capture(true)
	check(t, err)
	if len(image.Variables) != 1 || image.Variables[0].Digest == "" || len(*warnings) > 0 {
		t.Errorf("got %+v, with warnings %q", image.Variables, *warnings)
	}
	check(t, os.Rename(dir+"/log", dir+"/moved"))
	_, err = s.Capture(true)
	if err != nil || len(*warnings) != 1 {
		t.Errorf("a file that has been moved gives %v, with warnings %q", err, *warnings)
	}
}

// A hanging is a store whose writes time out, and which keeps the last slice that it was given. Any other call panics.
type hanging struct {
	Store
	kept []byte
}

func (h *hanging) Put(_ context.Context, _ string, r io.Reader) error {
	_, err := io.Copy(h, r)
	return err
}

func (h *hanging) Write(p []byte) (int, error) {
	h.kept = p
	return 0, context.DeadlineExceeded
}

func TestHangingStoreIsLeftAloneWithoutTheProgramsMemory(t *testing.T) {
	memory, store := []byte("saved"), new(hanging)
	s, _ := setUp(t, 0, checkpoint.Local("v", &memory))
	image, err := s.Capture(false)
	check(t, err)
	err = image.Write(t.Context(), store, Place{1, 1, 1}, false)
	clear(memory)
	if !errors.Is(err, context.DeadlineExceeded) || string(store.kept) != "saved" {
		t.Errorf("got %v, and the store holds %q", err, store.kept)
	}
}
