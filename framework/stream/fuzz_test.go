package stream

import (
	"bytes"
	"io"
	"net"
	"slices"
	"testing"

	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/framework/btl"
)

// An echo writes out again the frames that it is given.
type echo struct {
	btl.Sink
	out []byte
}

func (*echo) Landing(int, btl.Header, int) []byte { return nil }

func (e *echo) Deliver(_ int, h btl.Header, payload []byte) {
	e.out = append(appendPrefix(e.out, h, len(payload)), payload...)
}

// However a stream is cut up, its frames come out as they went in, and the buffer grows only with what has arrived.
func FuzzWire(f *testing.F) {
	frame := append(appendPrefix(nil, btl.Header{A: 1, B: 2, C: 3}, 5), "hello"...)
	f.Add(slices.Repeat(frame, 3), uint8(6))
	f.Add(appendPrefix(nil, btl.Header{}, MaxFrame-headerSize), uint8(0))
	f.Add(bytes.Repeat([]byte{0xff}, 40), uint8(200))
	f.Fuzz(func(t *testing.T, data []byte, step uint8) {
		w, sink := newWire(nil, 1), &echo{}
		for chunk := range slices.Chunk(data, int(step)+1) {
			w.in = append(w.in, chunk...)
			if w.deliver(sink) != nil {
				return
			}
		}
		if !bytes.Equal(append(sink.out, w.in...), data) || cap(w.in) > readAhead+4*len(data) {
			t.Fatalf("got %x, and %x in a buffer of %d", sink.out, w.in, cap(w.in))
		}
	})
}

// A script is a connection that reads prepared bytes and discards what is written to it.
type script struct {
	net.Conn
	says io.Reader
}

func (s script) Read(b []byte) (int, error) { return s.says.Read(b) }
func (script) Write(b []byte) (int, error)  { return len(b), nil }

// Without the secret, no input passes the handshake on either side.
func FuzzHandshake(f *testing.F) {
	f.Add([]byte("GET / HTTP/1.1\r\n\r\n"))
	f.Add(append([]byte("mca\x01\x01"), make([]byte, 100)...))
	c := Config{Identity: bootstrap.NewHub([]string{"a", "a"}).Identity(0), Purpose: "test"}
	f.Fuzz(func(t *testing.T, data []byte) {
		_, listening := c.answer(script{says: bytes.NewReader(data)})
		_, dialling := c.greet(script{says: bytes.NewReader(data)}, 1)
		if listening == nil || dialling == nil {
			t.Fatal("a stranger got in")
		}
	})
}
