package jobctl

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/params"
)

// A claimStore is a store whose every file has the same contents.
type claimStore struct {
	snapshot.Store
	claim string
}

func (s claimStore) ReadAt(_ context.Context, _ string, p []byte, _ int64) error {
	copy(p, s.claim)
	return nil
}

func TestAnotherStoreIsRememberedDespiteAnOldLocalClaim(t *testing.T) {
	const local = "\"job\" 0 AAAA\n"
	dir := t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, "runs"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "runs", "1"), []byte(local), 0o600); err != nil {
		t.Fatal(err)
	}
	set, err := params.Resolve(nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, stored := range []string{"\"job\" 0 BBBB\n", local} {
		if err := RememberStore(t.Context(), dir, claimStore{claim: stored}, 1, set); err != nil {
			t.Fatal(err)
		}
		if record, err := readStoreRecord(dir); err != nil || (record == nil) != (stored == local) {
			t.Errorf("with %q in the store, the record is %v (%v)", stored, record, err)
		}
	}
}
