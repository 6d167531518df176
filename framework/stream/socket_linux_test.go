//go:build !portable

package stream

import (
	"net"
	"testing"

	"golang.org/x/sys/unix"
)

// ends is a connection that has nothing but addresses.
type ends struct {
	net.Conn
	near, far net.Addr
}

func (e ends) LocalAddr() net.Addr  { return e.near }
func (e ends) RemoteAddr() net.Addr { return e.far }

func TestWithinHost(t *testing.T) {
	at := func(ip string) net.Addr { return &net.TCPAddr{IP: net.ParseIP(ip)} }
	for e, want := range map[ends]bool{
		{near: at("127.0.0.1"), far: at("127.0.1.1")}: true,
		{near: at("::1"), far: at("::1")}:             true,
		{near: at("192.0.2.1"), far: at("192.0.2.1")}: true,
		{near: at("192.0.2.1"), far: at("192.0.2.2")}: false,
		{near: &net.UnixAddr{}, far: &net.UnixAddr{}}: false,
	} {
		if withinHost(e) != want {
			t.Errorf("from %v to %v: want %v", e.near, e.far, want)
		}
	}
}

func TestLoopbackIsNotPaced(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	conn, err := net.Dial("tcp", l.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	s, err := detach(conn)
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Close(s.fd)
	if name, err := unix.GetsockoptString(s.fd, unix.IPPROTO_TCP, unix.TCP_CONGESTION); name != "reno" {
		t.Errorf("the congestion control is %q (%v)", name, err)
	}
}
