package mpi_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mca/mca/checkpoint"
	"github.com/mca/mca/checkpoint/codec"
	"github.com/mca/mca/framework/internal/testjob"
	"github.com/mca/mca/framework/mpi"
)

// logOf runs a job of one rank, and returns what it logs.
func logOf(t *testing.T, settings string, b body) string {
	t.Helper()
	var log strings.Builder
	if err := jobOn(t, testjob.OneHost(1), &log, settings, b); err != nil {
		t.Fatal(err)
	}
	return log.String()
}

func sendAs[R, S any](ctx context.Context, w *mpi.Comm, v S) (R, error) {
	check(mpi.SendValue(ctx, w, v, 0, 0))
	got, _, err := mpi.RecvValue[R](ctx, w, 0, 0)
	return got, err
}

func TestValueReceivedAsAnotherType(t *testing.T) {
	type wide struct {
		N    int8
		When time.Time
		Best **int
	}
	job(t, 1, "", func(ctx context.Context, w *mpi.Comm) {
		equal(must(sendAs[[]float64](ctx, w, []int{1, -2})), []float64{1, -2})
		when := time.Unix(0, 0).In(time.FixedZone("here", 3600))
		equal(must(sendAs[map[string]any](ctx, w, wide{1, when, new(*int)})),
			map[string]any{"N": uint64(1), "When": "1970-01-01T01:00:00+01:00", "Best": nil})
		equal(must(sendAs[wide](ctx, w, struct{ N int }{3})), wide{N: 3})
		fails(errorOf(sendAs[wide](ctx, w, struct{ N int }{300})), "field N")
		fails(errorOf(sendAs[[]wide](ctx, w, []struct{ Other int }{{}})),
			`none of the fields that were sent, such as "Other"`)
		fails(errorOf(sendAs[wide](ctx, w, 1i)), "none of the fields")
	})
}

func TestValueThatChangesOnTheWayIsNamed(t *testing.T) {
	shared := new(1)
	for want, send := range map[string]body{
		"rounded":    func(ctx context.Context, w *mpi.Comm) { must(sendAs[float32](ctx, w, 0.1)) },
		"3 elements": func(ctx context.Context, w *mpi.Comm) { must(sendAs[[2]int](ctx, w, []int{1, 2, 3})) },
		"has none of that": func(ctx context.Context, w *mpi.Comm) {
			must(sendAs[struct{ A int }](ctx, w, struct{ A, B int }{}))
		},
		"int in an": func(ctx context.Context, w *mpi.Comm) { must(sendAs[[]any](ctx, w, []any{1})) },
		"arrive apart": func(ctx context.Context, w *mpi.Comm) {
			must(sendAs[[]*int](ctx, w, []*int{shared, shared}))
		},
		"monotonic": func(ctx context.Context, w *mpi.Comm) {
			must(sendAs[map[time.Time]int](ctx, w, map[time.Time]int{time.Now(): 1}))
		},
	} {
		log := logOf(t, "", func(ctx context.Context, w *mpi.Comm) {
			send(ctx, w)
			send(ctx, w)
		})
		if strings.Count(log, want) != 1 {
			t.Errorf("want %q once, got %q", want, log)
		}
	}
}

func TestValueIsAllocatedThreeTimes(t *testing.T) {
	const size = 8 << 20
	v := struct{ Cells []float64 }{make([]float64, size/8)}
	got := bytesAllocated(func() {
		job(t, 2, "", func(ctx context.Context, w *mpi.Comm) { must(mpi.BcastValue(ctx, w, v, 0)) })
	})
	if got > 4*size {
		t.Errorf("a value of %d bytes took %d", size, got)
	}
}

// A scenario sets up variables, and returns them with a step that changes them.
type scenario func() (vars []checkpoint.Var, step func(), show func() string)

// restarted returns what the scenario shows before its snapshot and after a restart, and the log.
func (s scenario) restarted(t *testing.T) (before, after, log string) {
	t.Helper()
	run := func(ctx context.Context, w *mpi.Comm) {
		vars, step, show := s()
		if must(mpi.Protect(ctx, w, vars...)) {
			check(mpi.SafePoint(ctx, w))
			after = show()
			return
		}
		step()
		check(mpi.Checkpoint(ctx, w))
		before = show()
	}
	dir := "checkpoint_dir=" + t.TempDir()
	log = logOf(t, dir, run) + logOf(t, dir+" checkpoint_restart=true", run)
	return before, after, log
}

func local[T any](p *T) []checkpoint.Var { return []checkpoint.Var{checkpoint.Local("v", p)} }

func showing(values ...any) func() string { return func() string { return fmt.Sprint(values...) } }

type Inner struct{ Cells []int }

func TestRestoreKeepsViews(t *testing.T) {
	for name, s := range map[string]scenario{
		"rows of a flat slice": func() ([]checkpoint.Var, func(), func() string) {
			flat := make([]int, 4)
			return local(&[][]int{flat[:2], flat[2:2], flat[2:]}), func() { flat[3] = 1 }, showing(flat)
		},
		"a slice with its rows": func() ([]checkpoint.Var, func(), func() string) {
			flat := make([]int, 4)
			v := struct{ Row, Flat []int }{flat[1:3], flat}
			return local(&v), func() { flat[0], flat[1] = 1, 2 }, showing(&v, flat)
		},
		"two variables over one array": func() ([]checkpoint.Var, func(), func() string) {
			flat := make([]int, 4)
			return append(local(new(flat[1:3])), checkpoint.Local("flat", &flat)), func() { flat[1] = 1 }, showing(flat)
		},
		"maps and pointers": func() ([]checkpoint.Var, func(), func() string) {
			cells, inner := []int{0}, &Inner{}
			m := map[string][]int{"kept": cells, "gone": nil}
			v := struct {
				*Inner
				Maps [1]map[string][]int
			}{inner, [1]map[string][]int{m}}
			return local(&v), func() { cells[0], inner.Cells, m["new"] = 1, []int{2}, nil; delete(m, "gone") },
				showing(cells, inner, m)
		},
		"buffers that swap": func() ([]checkpoint.Var, func(), func() string) {
			v := struct{ Now, Next []int }{[]int{0}, []int{0}}
			first, second := &v.Now[0], &v.Next[0]
			return local(&v), func() { v.Next[0] = 1; v.Now, v.Next = v.Next, v.Now },
				func() string { return fmt.Sprint(v, *first+*second) }
		},
		"growth within capacity": func() ([]checkpoint.Var, func(), func() string) {
			array := make([]int, 3)
			v := array[:0]
			return local(&v), func() { v = append(v, 1, 2) }, showing(array, &v)
		},
		"a part of encoded elements": func() ([]checkpoint.Var, func(), func() string) {
			names := []string{"", ""}
			return []checkpoint.Var{checkpoint.Part("v", new(names), 0, 2)}, func() { names[1] = "b" }, showing(names)
		},
		"nil and empty": func() ([]checkpoint.Var, func(), func() string) {
			a, b, c := []int(nil), []int{1}, []struct{}{}
			vars := append(local(&a), checkpoint.Local("b", &b), checkpoint.Local("c", &c))
			return vars, func() { a, b, c = []int{}, nil, make([]struct{}, 2) },
				func() string { return fmt.Sprintf("%#v %#v %v", a, b, c) }
		},
	} {
		if before, after, log := s.restarted(t); before != after || log != "" {
			t.Errorf("%s: %s came back as %s\n%s", name, before, after, log)
		}
	}
}

func TestRestoreNamesWhatItCannotKeep(t *testing.T) {
	for name, s := range map[string]scenario{
		"rows that start as one": func() ([]checkpoint.Var, func(), func() string) {
			zero := []int{0}
			rows := [][]int{zero, zero}
			return local(&rows), func() { rows[0], rows[1] = []int{1}, []int{2} }, showing(&rows)
		},
		"raw variables that start as one": func() ([]checkpoint.Var, func(), func() string) {
			a := []int{0}
			b := a
			return append([]checkpoint.Var{checkpoint.Local("a", &a)}, local(&b)...), func() { b = []int{2} },
				showing(&a, &b)
		},
		"a pointer that moves along a slice": func() ([]checkpoint.Var, func(), func() string) {
			cells := []int{1, 2}
			best := &cells[0]
			return append(local(&best), checkpoint.Local("cells", &cells)), func() { best = &cells[1] },
				func() string { return fmt.Sprint(*best, cells) }
		},
		"pointers that come to share": func() ([]checkpoint.Var, func(), func() string) {
			var v [2]*Inner
			return local(&v), func() { v[0] = &Inner{[]int{1}}; v[1] = v[0] },
				func() string { return fmt.Sprint(v[0], v[1]) }
		},
		"a queue cut from a table": func() ([]checkpoint.Var, func(), func() string) {
			table := []int{1, 2, 3}
			queue := table
			return local(&queue), func() { queue = queue[1:] }, showing(table, &queue)
		},
		"references into tables": func() ([]checkpoint.Var, func(), func() string) {
			rows, dictionaries, cells := [][]int{{1}, {2}}, []map[int]int{{1: 1}, {2: 2}}, []int{0}
			v := struct {
				Pointer *[]int
				Row     []int
				Map     map[int]int
				Cells   []int
			}{&rows[0], slices.Clone(rows[0]), dictionaries[0], cells}
			first := v.Row
			return local(&v), func() { v.Pointer, v.Row, v.Map, cells[0] = &rows[1], []int{3}, dictionaries[1], 4 },
				func() string { return fmt.Sprint(*v.Pointer, v.Row, v.Map, rows, first, dictionaries, cells) }
		},
		"a hundred pointers into a table": func() ([]checkpoint.Var, func(), func() string) {
			table, v := make([]int, 100), make([]*int, 100)
			for i := range v {
				table[i], v[i] = i, &table[i]
			}
			return local(&v), func() { slices.Reverse(v) }, func() string { return fmt.Sprint(*v[0], table) }
		},
		"growth into the next row": func() ([]checkpoint.Var, func(), func() string) {
			flat := []int{1, 2}
			rows := [][]int{flat[:1], flat[1:]}
			return local(&rows), func() { rows[0] = []int{7, 8} }, showing(&rows)
		},
	} {
		if before, after, log := s.restarted(t); before != after || !strings.Contains(log, "variable=v") {
			t.Errorf("%s: %s came back as %s\n%s", name, before, after, log)
		}
	}
}

// A counted counts how often it is encoded.
type counted struct{ encodings *int }

func (c counted) MarshalBinary() ([]byte, error) {
	*c.encodings++
	return nil, nil
}

func (c *counted) UnmarshalBinary([]byte) error {
	c.encodings = new(0)
	return nil
}

func TestRestoreEncodesAValueOnce(t *testing.T) {
	_, after, _ := scenario(func() ([]checkpoint.Var, func(), func() string) {
		v := counted{new(0)}
		return local(&v), func() {}, func() string { return fmt.Sprint(*v.encodings) }
	}).restarted(t)
	if after != "1" {
		t.Errorf("it was encoded %s times", after)
	}
}

func TestReplicatedIgnoresPaddingAlone(t *testing.T) {
	type padded struct {
		Done bool
		Sum  [2]struct {
			Value float64
			Count int8
		}
	}
	job(t, 2, "checkpoint_verbose=error checkpoint_dir="+t.TempDir(), func(ctx context.Context, w *mpi.Comm) {
		v := make([]padded, 1000)
		for i := range v {
			memory := codec.Bytes(v[i : i+1])
			memory[1], memory[len(memory)-1] = byte(w.Rank()), byte(w.Rank())
		}
		must(mpi.Protect(ctx, w, checkpoint.Replicated("v", &v)))
		check(mpi.Checkpoint(ctx, w))
		v[999].Sum[1].Value = math.Copysign(0, float64(-w.Rank()))
		fails(mpi.Checkpoint(ctx, w), `"v" differs`)
	})
}
