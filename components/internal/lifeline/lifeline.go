// Package lifeline carries a rank's bootstrap calls to a server that holds the
// job's hub. The rank asks and the server answers, in lines of JSON. The server
// ends the rank by hanging up, which also happens if it dies.
package lifeline

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/mca/mca/framework/bootstrap"
)

// version is the protocol's version. It changes only if a launcher could no longer serve an older program.
const version = 1

type request struct {
	Op      string
	Version int                `json:",omitempty"`
	Pid     int                `json:",omitempty"`
	Rank    int                `json:",omitempty"`
	Key     string             `json:",omitempty"`
	Value   []byte             `json:",omitempty"`
	Failure *bootstrap.Failure `json:",omitempty"`
}

type reply struct {
	Identity *bootstrap.Identity `json:",omitempty"`
	Run      *bootstrap.Run      `json:",omitempty"`
	Value    []byte              `json:",omitempty"`
	Missing  bool                `json:",omitempty"`
	Err      string              `json:",omitempty"`
}

// A Client is the rank's end of a lifeline. It implements bootstrap's Module, Lifeline, Reporter and Rejoiner.
type Client struct {
	errHungUp error
	connect   func() (io.ReadWriteCloser, error)
	replies   chan reply
	ended     chan struct{}
	reading   sync.WaitGroup

	calling sync.Mutex   // It is held until a call has its reply.
	saving  sync.RWMutex // Rejoin holds it, so that an image never has half a request. Only Abort goes without it.

	mu      sync.Mutex // It serialises writes, because Abort may be called at any time.
	conn    io.ReadWriteCloser
	aborted bool
}

// New returns a Client that calls connect when it joins. Its calls return errHungUp once the server has hung up.
func New(connect func() (io.ReadWriteCloser, error), errHungUp error) *Client {
	return &Client{errHungUp: errHungUp, connect: connect, replies: make(chan reply, 1), ended: make(chan struct{})}
}

func (m *Client) Join(ctx context.Context) (bootstrap.Identity, error) {
	conn, err := m.connect()
	if err != nil {
		return bootstrap.Identity{}, err
	}
	m.conn = conn
	m.reading.Go(func() {
		defer close(m.ended)
		for decoder := json.NewDecoder(conn); ; {
			var r reply
			if decoder.Decode(&r) != nil {
				return
			}
			select {
			case m.replies <- r:
			default: // No call is waiting for this reply, so it is dropped.
			}
		}
	})
	r, err := m.call(ctx, request{Op: "join", Version: version, Pid: os.Getpid()})
	if err != nil || r.Identity == nil {
		return bootstrap.Identity{}, fmt.Errorf("cannot join the job: %w", err)
	}
	return *r.Identity, nil
}

func (m *Client) send(r request) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.aborted = m.aborted || r.Failure != nil
	if m.conn == nil || json.NewEncoder(m.conn).Encode(r) != nil {
		return m.errHungUp
	}
	return nil
}

// post sends a request that has no reply.
func (m *Client) post(r request) error {
	m.saving.RLock()
	defer m.saving.RUnlock()
	return m.send(r)
}

func (m *Client) call(ctx context.Context, r request) (reply, error) {
	m.calling.Lock()
	defer m.calling.Unlock()
	if err := m.send(r); err != nil {
		return reply{}, err
	}
	select {
	case r := <-m.replies:
		if r.Err != "" {
			return r, errors.New(r.Err)
		}
		return r, nil
	case <-m.ended:
		return reply{}, m.errHungUp
	case <-ctx.Done():
		return reply{}, context.Cause(ctx)
	}
}

func (m *Client) Put(_ context.Context, key string, value []byte) error {
	return m.post(request{Op: "put", Key: key, Value: value})
}

func (m *Client) Fence(ctx context.Context) error {
	_, err := m.call(ctx, request{Op: "fence"})
	return err
}

func (m *Client) Get(ctx context.Context, rank int, key string) ([]byte, error) {
	r, err := m.call(ctx, request{Op: "get", Rank: rank, Key: key})
	if r.Missing {
		return nil, bootstrap.ErrNotFound
	}
	return r.Value, err
}

// Rejoin leaves the call open while the process is saved. A restored process has another socket in the place of this
// one, on which its new launcher gives the reply.
func (m *Client) Rejoin(ctx context.Context, value []byte) (*bootstrap.Run, error) {
	m.saving.Lock()
	defer m.saving.Unlock()
	r, err := m.call(ctx, request{Op: "rejoin", Value: value})
	return r.Run, err
}

func (m *Client) Abort(f bootstrap.Failure) error { return m.send(request{Op: "abort", Failure: &f}) }

func (m *Client) Report(report []byte) error { return m.post(request{Op: "report", Value: report}) }

func (m *Client) Ended() <-chan struct{} { return m.ended }

func (m *Client) Close() error {
	m.mu.Lock()
	if m.conn != nil {
		if !m.aborted {
			// The write fails only if the launcher has gone, and then there is nobody to tell.
			_ = json.NewEncoder(m.conn).Encode(request{Op: "finish"})
		}
		m.conn.Close()
		m.conn = nil
	}
	m.mu.Unlock()
	m.reading.Wait()
	return nil
}
