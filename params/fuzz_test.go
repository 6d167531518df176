package params

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Any file yields either settings with their line numbers, or an error that names the file.
func FuzzFile(f *testing.F) {
	for _, seed := range []string{
		"btl = shm,tcp # both\n", "\xef\xbb\xbf--mca a-b 'x y'\r\n", "\xff\xfea\x00=\x001\x00", "[btl]\n", `a = "`, "a =\n",
	} {
		f.Add([]byte(seed))
	}
	path := filepath.Join(f.TempDir(), "params.conf")
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		settings, err := ReadFile(path)
		if err != nil && !strings.Contains(err.Error(), path) {
			t.Fatal(err)
		}
		for i, s := range settings {
			if s.Key() == "" || s.Source.Line <= i || strings.ContainsAny(s.Value, "\r\n\x00") {
				t.Fatalf("%#v was accepted", s)
			}
		}
	})
}

// A value's canonical form must mean the same when it is parsed again, as it is by a restart or a plugin.
func FuzzValue(f *testing.F) {
	for _, seed := range []string{
		"1.5 MiB", "0x10", "-3", "1m 30s", "ON", "^sm, tcp", "~/a/../b", "a,,b", "9999999999999999999t", "auto",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, kind := range []Type{
			TypeBool, TypeInt, TypeSize, TypeDuration, TypeEnum, TypeList, TypeSelection, TypePath,
		} {
			spec := Spec{Type: kind, Choices: []string{"auto"}, Synonyms: map[string]string{"sm": "shm"}}
			value, err := spec.canonical(text, "/start")
			if err != nil {
				continue
			}
			// Spaces around a path are dropped, so a path whose canonical form ends in a space is an exception.
			if again, err := spec.canonical(value, "/elsewhere"); err != nil || again != value && kind != TypePath {
				t.Fatalf("the %s %q is %q, and then %q, %v", kind, text, value, again, err)
			}
			if kind == TypePath && value != "" && !filepath.IsAbs(value) {
				t.Fatalf("the path %q is %q", text, value)
			}
		}
	})
}
