//go:build !portable

package components

import (
	_ "github.com/mca/mca/components/memory/uffd"
	_ "github.com/mca/mca/components/oob/unix"
)
