//go:build !linux || portable

package shm

import (
	"encoding/binary"
	"net"
	"sync"
)

// A bell is how a rank that sleeps is woken: a UDP port on loopback. A datagram
// carries nothing, so a stranger who rings only causes a poll.
type bell struct {
	conn      *net.UDPConn
	listening sync.WaitGroup
}

type bellName [2]byte

var loopback = net.IPv4(127, 0, 0, 1)

// newBell makes a bell and writes its name.
func newBell(name *bellName, wake func()) (b *bell, err error) {
	b = new(bell)
	if b.conn, err = net.ListenUDP("udp4", &net.UDPAddr{IP: loopback}); err != nil {
		return nil, err
	}
	address, _ := b.conn.LocalAddr().(*net.UDPAddr)
	binary.LittleEndian.PutUint16(name[:], uint16(address.Port))
	b.listening.Go(func() {
		for err := error(nil); err == nil; wake() {
			_, err = b.conn.Read(make([]byte, 1))
		}
	})
	return b, nil
}

// ring wakes a peer. If that fails the peer is gone.
func (b *bell) ring(name *bellName) {
	_, _ = b.conn.WriteToUDP([]byte{0}, &net.UDPAddr{IP: loopback, Port: int(binary.LittleEndian.Uint16(name[:]))})
}

// silence takes in the rings so far, and returns the descriptor that shows the next.
func (*bell) silence() int { return -1 }

func (b *bell) close() error {
	defer b.listening.Wait()
	return b.conn.Close()
}
