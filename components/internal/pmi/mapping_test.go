package pmi

import (
	"fmt"
	"testing"
)

func TestMapping(t *testing.T) {
	for mapping, want := range map[string]string{
		"(vector,(0,1,1))":         "[0 1 2 3 4 5 6] true",
		"(vector,(0,2,2),(2,1,3))": "[2 3] true",
		"(vector,(0,3,1))":         "[0 3 6] true",
		"(vector,(0,1,0))":         "[] false",
		"":                         "[] false",
	} {
		if got := fmt.Sprint(localRanks(mapping, 3, 7)); got != want {
			t.Errorf("%q gives %s, want %s", mapping, got, want)
		}
	}
}
