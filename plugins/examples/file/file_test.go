package file_test

import (
	"fmt"
	"os"
	"testing"

	"github.com/mca/mca/framework/bootstrap/bootstraptest"
	"github.com/mca/mca/plugins/examples/file"
)

func TestAlone(t *testing.T) { bootstraptest.Run(t, file.Component) }

func TestAfterAJobThatDied(t *testing.T) {
	dir := t.TempDir() + "/meet"
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	var ranks [][]string
	for rank := range 4 {
		stale := []byte(`{"Token": "stale", "Size": 4}`)
		if err := os.WriteFile(fmt.Sprint(dir, "/hello.", rank), stale, 0o600); err != nil {
			t.Fatal(err)
		}
		ranks = append(ranks, []string{
			"bootstrap_file_dir=" + dir, "bootstrap_file_size=4", fmt.Sprint("bootstrap_file_rank=", rank),
		})
	}
	bootstraptest.Run(t, file.Component, ranks...)
}
