//go:build !linux

package criu

import (
	"context"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/crs"
)

func open(context.Context, framework.Settings) (crs.Module, error) {
	return nil, framework.Decline("CRIU runs only on Linux")
}
