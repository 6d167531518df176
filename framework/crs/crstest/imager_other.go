//go:build !linux

package crstest

import (
	"context"
	"errors"

	"github.com/mca/mca/framework/crs"
)

var imagerChecks = map[string]func(context.Context, crs.Imager, string) error{
	"Images": func(context.Context, crs.Imager, string) error { return errors.New("images need Linux") },
}
