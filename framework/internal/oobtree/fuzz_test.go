package oobtree

import (
	"bytes"
	"io"
	"net"
	"testing"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/framework/stream"
)

// A scriptedConn is a connection that reads given bytes.
type scriptedConn struct {
	net.Conn
	input io.Reader
}

func (s scriptedConn) Read(b []byte) (int, error) { return s.input.Read(b) }

// A rank routes or drops whatever a link brings, and a frame encodes as it came.
func FuzzFrames(f *testing.F) {
	for _, seed := range []frame{
		{kindData, 1, Message{0, "tag", []byte("data")}},
		{kindPing, 1, Message{-7, "reply", nil}},
		{kindData, 12, Message{}},
		{kind: kindGoodbye},
	} {
		var b bytes.Buffer
		_ = stream.WriteFrame(&b, seed.encode())
		f.Add(b.Bytes())
	}
	f.Add([]byte{0, 0, 0, 4, 1})
	f.Fuzz(func(t *testing.T, data []byte) {
		m, l := New(func(*LostError) {}), newLink(0, scriptedConn{input: bytes.NewReader(data)})
		defer m.Close()
		s := newSession(framework.NewSettings(nil, io.Discard), bootstrap.Identity{Rank: 1, Size: 100})
		s.links[0] = l
		_ = l.read(func(f frame) {
			if !bytes.Contains(data, f.encode()) || cap(f.Data) > 512+2*len(data) {
				t.Fatalf("%+v was read, into %d bytes", f, cap(f.Data))
			}
			m.receive(s, l, f)
		})
	})
}
