package verbatim

import (
	"encoding/json"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"
)

type record struct {
	Name   string
	Lists  [][]string
	Values map[string]string
	Next   *record
	When   time.Time
}

func newRecord(s string) record {
	return record{Name: s, Lists: [][]string{{s}, {}, nil}, Values: map[string]string{s: s}, Next: &record{Name: s}}
}

func TestJSONKeepsBytes(t *testing.T) {
	pieces := []string{"a", "e9", "é", "\xe9", "\xff", "\xc3", "\ufffd", `\ufffd`, `\u0000e9`, `"`, "\n", "<"}
	rapid.Check(t, func(t *rapid.T) {
		s := strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "pieces"), "")
		given, want := newRecord(s), newRecord(s)
		data, err := Marshal(&given)
		if err != nil || !reflect.DeepEqual(given, want) {
			t.Fatalf("Marshal left %+v, %v", given, err)
		}
		var got record
		if err := Unmarshal(data, &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s is read as %+v, %v", data, got, err)
		}
		if plain, _ := json.Marshal(want); utf8.ValidString(s) && !slices.Equal(data, plain) {
			t.Fatalf("ordinary text is written as %s, and not as %s", data, plain)
		}
	})
}

func TestShellReadsQuotedWords(t *testing.T) {
	words := []string{"", "my runs", "it's", `$HOME "*" \`, "~", "a;b", "#", "é", "caf\xe9 100%'\\", "-\t!", "a\nb\n\n"}
	line := `printf '%s\0'`
	for _, word := range words {
		line += " " + Quote(word)
	}
	out, err := exec.Command("sh", "-c", line).Output()
	if want := strings.Join(words, "\x00") + "\x00"; err != nil || string(out) != want || !utf8.ValidString(line) {
		t.Errorf("%q prints %q, %v; want %q", line, out, err, want)
	}
	if plain := "/scratch/run-1/ckpt"; Quote(plain) != plain {
		t.Errorf("%s is quoted as %s", plain, Quote(plain))
	}
}
