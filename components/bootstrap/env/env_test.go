package env_test

import (
	"fmt"
	"net"
	"testing"

	"github.com/mca/mca/components/bootstrap/env"
	"github.com/mca/mca/framework/bootstrap/bootstraptest"
)

func TestConformance(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	l.Close()
	t.Setenv("MCA_SECRET", "sixteen letters, at least")
	var ranks [][]string
	for rank := range 5 {
		ranks = append(ranks, []string{
			"bootstrap_env_address=" + l.Addr().String(), "bootstrap_env_size=5", fmt.Sprint("bootstrap_env_rank=", rank),
		})
	}
	bootstraptest.Run(t, env.Component, ranks...)
}
