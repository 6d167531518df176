//go:build !linux || portable

package uffd

import (
	"context"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/memory"
)

func open(context.Context, framework.Settings) (memory.Module, error) {
	return nil, framework.Decline("only Linux has userfaultfd")
}
