package stream

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"net"
)

// The handshake has four messages of fixed size:
//
//	dialler   greeting: magic, both names, the epoch, a nonce
//	listener  a nonce, and its proof
//	dialler   its proof
//	listener  a verdict
//
// A proof is an HMAC under the job's secret. It covers the greeting, the nonces, the role of its
// sender and the purpose of the link, so it cannot be reused elsewhere. A dialler may try many
// addresses at once, because it commits to one only by sending its proof.

var magic = [4]byte{'m', 'c', 'a', 1}

type greeting struct {
	Magic    [4]byte
	From, To int64
	Epoch    int64
	Nonce    [16]byte
}

type challenge struct {
	Nonce [16]byte
	Proof [sha256.Size]byte
}

type verdict byte

const (
	accepted verdict = 'y'
	crossed  verdict = 'x' // The dials have crossed, and the listener's own dial survives.
)

var errNotMember = errors.New("the other end is not the expected member of this job")

func (c *Config) proof(role string, g greeting, nonce [16]byte) []byte {
	mac := hmac.New(sha256.New, c.Secret)
	mac.Write([]byte(role + "\x00" + c.Purpose + "\x00" + c.Job + "\x00"))
	_ = binary.Write(mac, binary.LittleEndian, g) // Writing to a hash never fails.
	mac.Write(nonce[:])
	return mac.Sum(nil)
}

// greet checks that peer is at the other end, and returns the proof to commit with.
func (c *Config) greet(conn net.Conn, peer int) (proof []byte, err error) {
	g := greeting{Magic: magic, From: int64(c.Rank), To: int64(peer), Epoch: int64(c.Epoch)}
	rand.Read(g.Nonce[:])
	if err := binary.Write(conn, binary.LittleEndian, g); err != nil {
		return nil, err
	}
	var ch challenge
	if err := binary.Read(conn, binary.LittleEndian, &ch); err != nil {
		return nil, err
	}
	if !hmac.Equal(ch.Proof[:], c.proof("listener", g, ch.Nonce)) {
		return nil, errNotMember
	}
	return c.proof("dialler", g, ch.Nonce), nil
}

// commit sends the dialler's proof and reads the listener's verdict.
func commit(conn net.Conn, proof []byte) (verdict, error) {
	if _, err := conn.Write(proof); err != nil {
		return 0, err
	}
	var v [1]byte
	_, err := io.ReadFull(conn, v[:])
	return verdict(v[0]), err
}

// answer runs the listener's side of the handshake, up to the verdict. It returns the rank that dialled.
func (c *Config) answer(conn net.Conn) (peer int, err error) {
	var g greeting
	if err := binary.Read(conn, binary.LittleEndian, &g); err != nil {
		return 0, err
	}
	if g.Magic != magic {
		return 0, errNotMember
	}
	var ch challenge
	if g.To != int64(c.Rank) || g.Epoch != int64(c.Epoch) || g.From == g.To || g.From >= int64(c.Size) {
		// An empty proof tells a dialler with the wrong address not to retry it.
		return 0, errors.Join(errNotMember, binary.Write(conn, binary.LittleEndian, ch))
	}
	rand.Read(ch.Nonce[:])
	copy(ch.Proof[:], c.proof("listener", g, ch.Nonce))
	if err := binary.Write(conn, binary.LittleEndian, ch); err != nil {
		return 0, err
	}
	proof := make([]byte, sha256.Size)
	if _, err := io.ReadFull(conn, proof); err != nil {
		return 0, err
	}
	if !hmac.Equal(proof, c.proof("dialler", g, ch.Nonce)) {
		return 0, errNotMember
	}
	return int(g.From), nil
}
