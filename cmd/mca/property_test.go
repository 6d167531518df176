package main

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"testing"
)

var typeSeed = flag.Uint64("typeseed", 1, "the seed of TestRandomValuesComeBack")

// A typeWriter writes random Go types. Only a lossy one uses those whose values may not come back.
type typeWriter struct {
	*rand.Rand
	lossy bool
}

// pick chooses among words, which are separated by semicolons.
func (w typeWriter) pick(exact, lossy string) string {
	if w.lossy && lossy != "" && w.IntN(2) == 0 {
		exact = lossy
	}
	choices := strings.Split(exact, ";")
	return choices[w.IntN(len(choices))]
}

func (w typeWriter) any(depth int) string {
	if depth == 0 || w.IntN(4) == 0 {
		return w.pick(
			"bool;int;int8;uint8;uint16;uint64;float32;float64;string;Time;Stamp;Nested;Big;Address;Tree;Nothing",
			"any;complex64;uintptr;struct{ *Nothing };struct{ hidden int8 }")
	}
	return w.composite(depth)
}

func (w typeWriter) composite(depth int) string {
	switch prefix := w.pick("[];[2];*;**;map;struct;struct", ""); prefix {
	case "map":
		key := w.pick("string;int16;float32;[2]uint8;Address;struct{ A, B bool }", "Time;struct{ P *int };[1]Stamp")
		return "map[" + key + "]" + w.any(depth-1)
	case "struct":
		fields := []string{w.pick(";Base;*Base", "")}
		for i := range 1 + w.IntN(3) {
			tag := w.pick(`;json:",omitempty";json:",omitzero";json:"name#,omitempty";cbor:"#,keyasint,omitempty"`, "")
			tag = strings.ReplaceAll(tag, "#", fmt.Sprint(i))
			fields = append(fields, fmt.Sprintf("F%d %s `%s`", i, w.any(depth-1), tag))
		}
		return "struct{\n" + strings.Join(fields, "\n") + "\n}"
	default:
		return prefix + w.any(depth-1)
	}
}

// The API is generic, so the random types are compiled into a program.
func TestRandomValuesComeBack(t *testing.T) {
	const exact, lossy, tables = 50, 25, 12
	random, dir := rand.New(rand.NewPCG(*typeSeed, 0)), t.TempDir()+"/property"
	var types, trials, tableTrials string
	for i := range exact + lossy {
		w, name := typeWriter{random, i >= exact}, fmt.Sprint("Exact", i)
		if w.lossy {
			name = fmt.Sprint("Lossy", i)
		}
		types += fmt.Sprintf("type %s %s\n", name, w.composite(1+i%4))
		trials += fmt.Sprintf("try[%s](%v),\n", name, !w.lossy)
		if i < tables {
			tableTrials += fmt.Sprintf("tryTable[%s],\n", name)
		}
	}
	source := "package main\n" + types + "var trials = []trial{\n" + trials + "}\n" +
		"var tableTrials = []tableTrial{\n" + tableTrials + "}\n"
	err := errors.Join(os.CopyFS(dir, os.DirFS("testdata/property")),
		os.WriteFile(dir+"/types.go", []byte(source), 0o600))
	if err != nil {
		t.Fatal(err)
	}
	program, snapshots := buildAgainst(t, "../..", dir)+"/property", t.TempDir()
	out := mca(t, 0, "", "run", "-n", "1", "--param", "checkpoint_dir="+snapshots, program)
	out += mca(t, 0, "", "restart", snapshots)
	// A restart sets Exact variables up with other values, so it may have to replace their memory.
	for _, warning := range regexp.MustCompile(`.*main\.Exact\S* reason=.*`).FindAllString(out, -1) {
		if !strings.Contains(warning, "are stale") {
			t.Error("a type that must come back exactly draws a warning: ", warning)
		}
	}
	checkTables(t, program, tables)

	if got := strings.Count(out, "checked main.Exact"); got != exact || strings.Contains(out, "a variable changed") {
		t.Errorf("%d of %d types were checked:\n%s", got, exact, out)
	}
	named := 0
	for line := range strings.Lines(out) {
		name, changed := strings.CutPrefix(strings.TrimSpace(line), "changed ")
		switch {
		case !changed:
		case strings.Contains(name, "Exact"):
			t.Errorf("%s came back changed", name)
		case !strings.Contains(out, name+" reason="):
			t.Errorf("%s came back changed, and no warning names it", name)
		default:
			named++
		}
	}
	if named == 0 {
		t.Error("no value changed, so the warnings were not tested")
	}
	if t.Failed() {
		t.Log(types)
	}
}

// checkTables restarts variables that point into unprotected tables, on the same number of ranks and on another.
func checkTables(t *testing.T, program string, tables int) {
	snapshots := t.TempDir()
	mca(t, 0, "", "run", "-n", "1", "--param", "checkpoint_dir="+snapshots, program, "tables")
	for ranks := 1; ranks <= 2; ranks++ {
		out := mca(t, 0, "", "restart", "-n", fmt.Sprint(ranks), snapshots)
		if strings.Count(out, "checked main.") != ranks*tables || strings.Contains(out, "changed main.") {
			t.Errorf("a restart on %d ranks gives:\n%s", ranks, out)
		}
	}
}
