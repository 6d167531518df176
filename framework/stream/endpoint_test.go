package stream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/params"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// gated is a TCP transport whose dials wait until open is closed. It tells the test when a dial
// connects and when it is closed.
type gated struct {
	Transport
	open   chan struct{}
	dialed chan net.Conn
	closed chan struct{}
}

type watchedConn struct {
	net.Conn
	closed chan struct{}
}

func (c watchedConn) Close() error {
	c.closed <- struct{}{}
	return c.Conn.Close()
}

func (g gated) Dial(ctx context.Context, address string) (net.Conn, error) {
	select {
	case <-g.open:
	case <-ctx.Done():
		g.closed <- struct{}{}
		return nil, ctx.Err()
	}
	conn, err := g.Transport.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	g.dialed <- conn
	return watchedConn{conn, g.closed}, nil
}

type end struct {
	*Endpoint
	gated
	links chan Link
}

func (e end) connect(to end) {
	e.Connect(to.config.Rank, func(context.Context) ([]string, error) { return to.Addresses(), nil })
}

func pair(t *testing.T, settings ...params.Setting) (ends [2]end) {
	hub := bootstrap.NewHub([]string{"a", "a"})
	set, err := params.Resolve(framework.Default.Specs(), settings)
	if err != nil {
		t.Fatal(err)
	}
	for rank := range ends {
		tcp, err := TCP(set)
		if err != nil {
			t.Fatal(err)
		}
		e := end{
			gated: gated{tcp, make(chan struct{}), make(chan net.Conn, 99), make(chan struct{}, 99)},
			links: make(chan Link, 9),
		}
		config := Config{framework.NewSettings(set, t.Output()), hub.Identity(rank), "test"}
		if e.Endpoint, err = Listen(t.Context(), e.gated, config, func(l Link) { e.links <- l }); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() {
			e.Close()
			if len(e.links) > 0 {
				t.Errorf("rank %d got a second link: %+v", rank, <-e.links)
			}
		})
		ends[rank] = e
	}
	return ends
}

// wantLink checks that both ends have the connection that dialler made.
func wantLink(t *testing.T, dialler, listener end) {
	t.Helper()
	out, in := <-dialler.links, <-listener.links
	if err := errors.Join(out.Err, in.Err); err != nil {
		t.Fatal(err)
	}
	defer out.Conn.Close()
	defer in.Conn.Close()
	if made := <-dialler.dialed; made.LocalAddr().String() != in.Conn.RemoteAddr().String() {
		t.Fatal("the wrong dial survived")
	}
	if err := WriteFrame(out.Conn, []byte("first")); err != nil {
		t.Fatal(err)
	}
	if got, err := ReadFrame(in.Conn); string(got) != "first" {
		t.Fatalf("got %q, %v", got, err)
	}
}

func TestCrossedDialRefusedByLowerRank(t *testing.T) {
	ends := pair(t)
	low, high := ends[0], ends[1]
	low.connect(high)
	high.connect(low)
	close(high.open)
	<-high.closed // The higher rank's dial arrived first, and was refused.
	close(low.open)
	wantLink(t, low, high)
}

func TestCrossedDialGivenUpByHigherRank(t *testing.T) {
	ends := pair(t)
	low, high := ends[0], ends[1]
	high.connect(low)
	low.connect(high)
	close(low.open)
	wantLink(t, low, high)
	<-high.closed
}

func TestHigherRankDialsAlone(t *testing.T) {
	ends := pair(t)
	close(ends[1].open)
	ends[1].connect(ends[0])
	wantLink(t, ends[1], ends[0])
	ends[0].connect(ends[1]) // The ranks are linked already, so this must not dial.
}

func TestStrangersAreKeptOut(t *testing.T) {
	ends := pair(t)
	listener, dialler := ends[0], ends[1]
	for i := range 3 * maxHandshakes {
		conn, err := net.Dial("tcp", listener.Addresses()[0])
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		if i%8 == 0 { // The other connections stay silent.
			_, _ = conn.Write(bytes.Repeat([]byte{byte(i)}, i))
		}
	}
	for name, change := range map[string]func(*Config){
		"secret":  func(c *Config) { c.Secret = bootstrap.NewSecret() },
		"epoch":   func(c *Config) { c.Epoch++ },
		"job":     func(c *Config) { c.Job = "other" },
		"purpose": func(c *Config) { c.Purpose = "other" },
		"name":    func(c *Config) { c.Rank = 2 },
	} {
		config := dialler.config
		change(&config)
		_, err := Dial(t.Context(), dialler.Transport, config, 0, listener.Addresses())
		if !errors.Is(err, errNotMember) {
			t.Errorf("a dial with the wrong %s gives %v", name, err)
		}
	}
	// A dialler that does not check the listener's proof still has to give its own.
	conn, err := net.Dial("tcp", listener.Addresses()[0])
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if _, err := dialler.config.greet(conn, 0); err != nil {
		t.Fatal(err)
	}
	if v, err := commit(conn, make([]byte, 32)); !errors.Is(err, io.EOF) {
		t.Errorf("a wrong proof gets verdict %q, %v", v, err)
	}
	close(dialler.open)
	dialler.connect(listener)
	wantLink(t, dialler, listener)
}

func TestDialPassesOverSilentAddress(t *testing.T) {
	ends := pair(t, params.Setting{Name: "net_connect_timeout", Value: "1s"})
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	addresses := append([]string{silent.Addr().String()}, ends[0].Addresses()...)
	if _, err := Dial(t.Context(), ends[1].Transport, ends[1].config, 0, addresses[:1]); err == nil ||
		!strings.Contains(err.Error(), addresses[0]+": no answer within net_connect_timeout=1s") {
		t.Errorf("a silent address gives %v", err)
	}
	conn, err := Dial(t.Context(), ends[1].Transport, ends[1].config, 0, addresses)
	if err != nil {
		t.Fatal(err)
	}
	conn.Close()
	(<-ends[0].links).Conn.Close()
}

func TestOneHostListensOnLoopbackInRange(t *testing.T) {
	for _, e := range pair(t, params.Setting{Name: "net_port_range", Value: "23000-23999"}) {
		for _, address := range e.Addresses() {
			if a := netip.MustParseAddrPort(address); !a.Addr().IsLoopback() || a.Port() < 23000 || a.Port() > 23999 {
				t.Errorf("listening on %s", address)
			}
		}
	}
}

func TestInterfaceFilter(t *testing.T) {
	var all []interfaceAddress
	for _, a := range [][2]string{
		{"lo", "127.0.0.1"}, {"eth0", "192.0.2.5"}, {"ib0", "198.51.100.5"}, {"ib1", "2001:db8::5"},
	} {
		all = append(all, interfaceAddress{a[0], netip.MustParseAddr(a[1]), net.FlagRunning})
	}
	unlikely := []interfaceAddress{
		{"eth1", netip.MustParseAddr("203.0.113.3"), 0},
		{"docker0", netip.MustParseAddr("203.0.113.2"), net.FlagRunning},
		{"tun0", netip.MustParseAddr("203.0.113.1"), net.FlagRunning | net.FlagPointToPoint},
	}
	got := fmt.Sprint(filterAddresses(append(unlikely, all[:2]...), nil, nil))
	if got != "[192.0.2.5 203.0.113.1 203.0.113.2 203.0.113.3 127.0.0.1] <nil>" {
		t.Error("the order is", got)
	}
	for _, c := range [][3]string{
		{"", "", "[192.0.2.5 198.51.100.5 2001:db8::5 127.0.0.1]"},
		{"ib*", "", "[198.51.100.5 2001:db8::5]"},
		{"192.0.2.0/24 2001:db8::/32", "", "[192.0.2.5 2001:db8::5]"},
		{"", "lo ib0", "[192.0.2.5 2001:db8::5]"},
		{"eth9", "", "leaves no interface"},
		{"192.0.2.0/99", "", "is not an interface name"},
	} {
		got := fmt.Sprint(filterAddresses(all, strings.Fields(c[0]), strings.Fields(c[1])))
		if !strings.Contains(got, c[2]) {
			t.Errorf("include %q, exclude %q: %s", c[0], c[1], got)
		}
	}
}
