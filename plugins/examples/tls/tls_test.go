package tls

import (
	"crypto/tls"
	"io"
	"net"
	"testing"

	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/framework/btl/btltest"
	"github.com/mca/mca/framework/oob/oobtest"
)

func TestBTL(t *testing.T) { btltest.Run(t, BTL) }
func TestOOB(t *testing.T) { oobtest.Run(t, OOB) }

// A client that does not care whom it talks to must still have the key.
func TestServerWantsTheJobsKey(t *testing.T) {
	ours, _ := configure(bootstrap.NewSecret())
	theirs, _ := configure(bootstrap.NewSecret())
	theirs.VerifyConnection = nil
	a, b := net.Pipe()
	defer a.Close()
	go func() { _, _ = io.Copy(io.Discard, tls.Client(b, theirs)) }()
	if err := tls.Server(a, ours).Handshake(); err == nil {
		t.Fatal("a stranger got in")
	}
}
