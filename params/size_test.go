package params

import "testing"

func TestSizeSpellings(t *testing.T) {
	for word, want := range map[string]int64{
		"0": 0, "0x10": 16, "7b": 7, "7 b": 7, "2.0": 2, "64k": 64 << 10, "64 kb": 64 << 10, "3ki": 3 << 10,
		"1.5mib": 3 << 19, ".5g": 1 << 29, "010k": 10 << 10, "2t": 2 << 40, "0.0001k": 0,
	} {
		if got, ok := parseSize(word); !ok || got != want {
			t.Errorf("%q is %d (%v), not %d", word, got, ok, want)
		}
	}
	for _, word := range []string{
		"", ".", "k", "1.", "1.k", "1.5", "1.5b", "1.2.3k", "-1", "-1k", "1e3", "1/2k",
		"1i", "1ib", "1bb", "1kk", "1k b",
		"1p", "1k1", "9999999t",
	} {
		if got, ok := parseSize(word); ok {
			t.Errorf("%q is taken for %d", word, got)
		}
	}
}
