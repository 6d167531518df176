package pmi

import (
	"fmt"
	"testing"
)

func TestMapping(t *testing.T) {
	for mapping, want := range map[string]string{
		"(vector,(0,1,1))":             "[0 1 2 3 4 5 6] true",
		"(vector,(0,2,2),(2,1,3))":     "[2 3] true",
		"(vector,(0,3,1))":             "[0 3 6] true",
		"(vector,(0,1,0))":             "[] false",
		"(vector,(0,1,3),1)":           "[3] true",
		"(vector,0,1,2,1,0,0,1)":       "[1 3 6] true",
		"(vector,[(0,2,1)]x2,(2,1,3))": "[1 3] true",
		"(vector,2,[0,(1,1,2)]x2)":     "[2 3 5 6] true",
		"(vector, [0, 1]x99999999)":    "[1 3 5] true",
		"(vector,(0,2,2),[0,1])":       "[] false",
		"(vector,(0,2,2),(2,1":         "[] false",
		"(matrix,(0,2,2))":             "[] false",
		"":                             "[] false",
	} {
		if got := fmt.Sprint(localRanks(mapping, 3, 7)); got != want {
			t.Errorf("%q gives %s, want %s", mapping, got, want)
		}
	}
}
