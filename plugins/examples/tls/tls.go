// Package tls is a btl and an oob that encrypt traffic between hosts. They need
// no certificates: every member derives the same key from the job's secret. As
// plugins they relay each connection.
package tls

import (
	"context"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/framework/btl"
	"github.com/mca/mca/framework/oob"
	"github.com/mca/mca/framework/stream"
)

const (
	description = "TLS 1.3 over TCP, keyed from the job's secret"
	priority    = 15 // This is above tcp, and below the components that work within a host.
)

// BTL is the tls btl component.
var BTL = btl.Component{
	Name: "tls", Description: description, Priority: priority,
	Open: func(ctx context.Context, s framework.Settings) (btl.Module, error) {
		t, err := open(ctx, s)
		if err != nil {
			return nil, err
		}
		return stream.BTL(t, s, stream.DefaultLimits), nil
	},
}

// OOB is the tls oob component.
var OOB = oob.Component{Name: "tls", Description: description, Priority: priority, Open: open}

func init() {
	btl.Framework.Register(BTL)
	oob.Framework.Register(OOB)
}

// A transport wraps the built-in TCP, so the net_* parameters govern it too.
type transport struct {
	stream.Transport
	config *tls.Config
}

func open(_ context.Context, s framework.Settings) (stream.Transport, error) {
	tcp, err := stream.TCP(s.Params)
	return &transport{Transport: tcp}, err
}

func (t *transport) Listen(ctx context.Context, id bootstrap.Identity) (listeners []net.Listener, err error) {
	if t.config, err = configure(id.Secret); err != nil {
		return nil, err
	}
	listeners, err = t.Transport.Listen(ctx, id)
	for i, l := range listeners {
		listeners[i] = tls.NewListener(l, t.config)
	}
	return listeners, err
}

func (t *transport) Dial(ctx context.Context, address string) (net.Conn, error) {
	plain, err := t.Transport.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	conn := tls.Client(plain, t.config)
	if err := conn.HandshakeContext(ctx); err != nil {
		return nil, errors.Join(err, plain.Close())
	}
	return conn, nil
}

// configure returns a configuration in which each end proves that it holds the job's key, and trusts no other.
func configure(secret bootstrap.Secret) (*tls.Config, error) {
	seed, err := hkdf.Key(sha256.New, secret, nil, "mca tls identity", ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	key := ed25519.NewKeyFromSeed(seed)
	certificate, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, key.Public(), key)
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
		SessionTicketsDisabled: true,
		// There is no authority and no host name to verify: VerifyConnection pins the key instead.
		ClientAuth: tls.RequireAnyClientCert, InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			theirs, ok := state.PeerCertificates[0].PublicKey.(ed25519.PublicKey)
			if !ok || !theirs.Equal(key.Public()) {
				return errors.New("the other end does not have this job's key")
			}
			return nil
		},
	}, err
}
