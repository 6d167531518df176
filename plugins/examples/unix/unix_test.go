package unix_test

import (
	"testing"

	"github.com/mca/mca/framework/btl/btltest"
	"github.com/mca/mca/plugins/examples/unix"
)

func TestConformance(t *testing.T) { btltest.Run(t, unix.Component) }
