package bootstrap

import (
	"slices"
	"testing"
)

func TestHubKeepsTheLastTwoOfASeries(t *testing.T) {
	m, keys := NewHub([]string{"here"}).Module(0), []string{"a.0", "b.0", "0", "a.1", "a.2", "a.3", "2", "b.x"}
	for _, key := range keys {
		if err := m.Put(t.Context(), key, nil); err != nil {
			t.Fatal(err)
		}
	}
	lost := slices.DeleteFunc(keys, func(key string) bool {
		_, err := m.Get(t.Context(), 0, key)
		return err == nil
	})
	if !slices.Equal(lost, []string{"a.0", "a.1"}) {
		t.Error("it lost", lost)
	}
}
