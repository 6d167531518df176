package seqpacket_test

import (
	"testing"

	"github.com/mca/mca/framework/btl/btltest"
	"github.com/mca/mca/plugins/examples/seqpacket"
)

func TestConformance(t *testing.T) { btltest.Run(t, seqpacket.Component) }
