package env

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/mca/mca/components/internal/lifeline"
	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/framework/stream"
)

// slowStartWarning is how long a rank waits for the others before it logs a warning.
const slowStartWarning = 10 * time.Second

var errGone = errors.New("another rank has failed or gone; its own output says why")

// A hello is the first message that a rank sends to rank 0 after the handshake.
type hello struct {
	Size int64
	Host [sha256.Size]byte
}

// A member is one rank's bootstrap module. It is deliberately not a bootstrap.Lifeline: no launcher
// shows the user its failure, so the rank must print it itself.
type member struct {
	bootstrap.Module
	ended  <-chan struct{}
	closed atomic.Bool
	environment
	conn   net.Conn
	server *server // Only rank 0 has a server.
}

func newMember(p environment) *member {
	m := &member{environment: p}
	client := lifeline.New(func() (io.ReadWriteCloser, error) { return m.conn, nil }, errGone)
	m.Module, m.ended = client, client.Ended()
	return m
}

func (m *member) Join(ctx context.Context) (id bootstrap.Identity, err error) {
	ctx, cancel := stream.WithWatchdog(ctx, m.limit, fmt.Errorf("gave up after %s=%v", timeout.Name, m.limit))
	defer cancel()
	// Either the name or the boot ID identifies the host well enough, so errors are ignored.
	name, _ := os.Hostname()
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	h := hello{int64(m.Size), sha256.Sum256(append(boot, name...))}
	if m.Rank == 0 {
		m.server, m.conn, err = startServer(ctx, m.environment, h)
	} else if m.conn, err = m.dial(ctx); err == nil {
		_ = binary.Write(m.conn, binary.LittleEndian, h) // If the write fails, so does Join below.
		defer time.AfterFunc(slowStartWarning, func() { m.Log.Warn("rank 0 is still waiting for other ranks") }).Stop()
	}
	if err == nil {
		id, err = m.Module.Join(ctx)
	}
	if err == nil {
		go m.watch()
	}
	mac := hmac.New(sha256.New, m.Secret)
	mac.Write(id.Secret) // The hub's secret crossed the network, so it serves only as a salt.
	id.Secret = mac.Sum(nil)
	return id, err
}

// dial connects to rank 0. It retries, because rank 0 may not have started or its name may not resolve yet.
func (m *member) dial(ctx context.Context) (net.Conn, error) {
	var last error
	for start, pause, warned := time.Now(), 5*time.Millisecond, false; ; pause = min(2*pause, time.Second) {
		conn, err := stream.Dial(ctx, transport(m.address), m.Config, 0, []string{m.address})
		if err == nil {
			return conn, nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		if !warned && time.Since(start) > slowStartWarning {
			warned = true
			m.Log.Warn("still waiting for rank 0", "reason", last)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, fmt.Errorf("rank %d cannot reach rank 0, and %w: %w; "+
				"all ranks need the same address, size and secret", m.Rank, context.Cause(ctx), last)
		}
	}
}

// watch ends this rank when another has failed, as a launcher would.
func (m *member) watch() {
	<-m.ended
	if !m.closed.Load() {
		m.Fail(errGone)
	}
}

func (m *member) Close() error {
	m.closed.Store(true)
	err := m.Module.Close()
	if m.server != nil {
		m.server.wait()
	}
	return err
}

// A transport is rank 0's TCP address. Rank 0 listens on it, and the other ranks dial it.
type transport string

// Listen listens on every interface, because rank 0's own name may not resolve yet. A loopback address
// is used as it is.
func (t transport) Listen(ctx context.Context, _ bootstrap.Identity) ([]net.Listener, error) {
	host, port, _ := net.SplitHostPort(string(t)) // The address was validated in open.
	if ip := net.ParseIP(host); host != "localhost" && !ip.IsLoopback() {
		host = ""
	}
	var config net.ListenConfig
	config.SetMultipathTCP(false)
	l, err := config.Listen(ctx, "tcp", net.JoinHostPort(host, port))
	return []net.Listener{l}, err
}

func (transport) Dial(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

func (transport) Close() error { return nil }
