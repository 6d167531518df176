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
	local, remote net.Addr
}

func (e ends) LocalAddr() net.Addr  { return e.local }
func (e ends) RemoteAddr() net.Addr { return e.remote }

func TestWithinHost(t *testing.T) {
	at := func(ip string) net.Addr { return &net.TCPAddr{IP: net.ParseIP(ip)} }
	for e, want := range map[ends]bool{
		{local: at("127.0.0.1"), remote: at("127.0.1.1")}: true,
		{local: at("::1"), remote: at("::1")}:             true,
		{local: at("192.0.2.1"), remote: at("192.0.2.1")}: true,
		{local: at("192.0.2.1"), remote: at("192.0.2.2")}: false,
		{local: &net.UnixAddr{}, remote: &net.UnixAddr{}}: false,
	} {
		if withinHost(e) != want {
			t.Errorf("from %v to %v: want %v", e.local, e.remote, want)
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
