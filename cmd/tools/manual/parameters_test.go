package main

import (
	"bytes"
	"os"
	"testing"
)

func TestPageIsCurrent(t *testing.T) {
	if !bytes.Contains(parameters(), []byte("`btl_shm_copy`")) {
		t.Error("the components' parameters are missing")
	}
	if page, err := os.ReadFile("../../../docs/parameters.md"); !bytes.Equal(page, parameters()) {
		t.Fatal("docs/parameters.md differs from the code; run make generate ", err)
	}
}
