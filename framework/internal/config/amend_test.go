package config

import (
	"slices"
	"testing"

	"github.com/mca/mca/params"
)

func TestAmendDoesNotPileUp(t *testing.T) {
	change := func(name, value string) params.Setting {
		return params.Setting{Name: name, Value: value, Source: params.Source{Kind: params.FromReconfigure}}
	}
	flag := params.Setting{Name: "btl", Value: "shm", Source: params.Source{Kind: params.FromFlag}}
	before := []params.Setting{flag, change("BTL", "tcp"), change("oob", "tcp")}
	got := Amend(before, []params.Setting{change("btl", "tls")})
	want := []params.Setting{flag, change("oob", "tcp"), change("btl", "tls")}
	if !slices.Equal(got, want) || before[1].Value != "tcp" {
		t.Error(got, before)
	}
}
