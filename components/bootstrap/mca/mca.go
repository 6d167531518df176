// Package mca is the bootstrap of ranks that mca run started, and the
// launcher's side of it.
//
// The launcher gives each rank one end of a socket, its lifeline. The rank asks
// and the launcher answers, in lines of JSON. The launcher ends the rank by
// hanging up, which also happens if the launcher dies.
package mca

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"
	"sync"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/bootstrap"
)

// EnvFD names the variable that holds the number of the lifeline's descriptor.
const EnvFD = "MCA_BOOTSTRAP_FD"

// Component is bootstrap mca.
var Component = bootstrap.Component{
	Name:        "mca",
	Description: "ranks started by mca run",
	Priority:    100,
	Open:        open,
}

func init() { bootstrap.Framework.Register(Component) }

// version changes only if a launcher could no longer serve an older program.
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
	Value    []byte              `json:",omitempty"`
	Missing  bool                `json:",omitempty"`
	Err      string              `json:",omitempty"`
}

var errEnded = errors.New("the launcher ended the job")

func open(context.Context, framework.Settings) (bootstrap.Module, error) {
	text, ok := os.LookupEnv(EnvFD)
	if !ok {
		return nil, framework.Decline("not started by mca run (no %s)", EnvFD)
	}
	return newModule(func() (io.ReadWriteCloser, error) {
		fd, err := strconv.ParseUint(text, 10, 31)
		if err != nil {
			return nil, fmt.Errorf("%s=%s is not a descriptor", EnvFD, text)
		}
		// The lifeline is this process's now: its children are not this rank.
		os.Unsetenv(EnvFD)
		f := os.NewFile(uintptr(fd), "lifeline")
		defer f.Close()
		conn, err := net.FileConn(f)
		if err != nil {
			return nil, fmt.Errorf("descriptor %d is not the launcher's socket; a wrapper around the program must leave it open", fd)
		}
		return conn, nil
	}), nil
}

type module struct {
	connect func() (io.ReadWriteCloser, error)
	replies chan reply
	ended   chan struct{}
	reading sync.WaitGroup

	mu      sync.Mutex // orders writes, since Abort may come at any time
	conn    io.ReadWriteCloser
	aborted bool
}

func newModule(connect func() (io.ReadWriteCloser, error)) *module {
	return &module{connect: connect, replies: make(chan reply, 1), ended: make(chan struct{})}
}

func (m *module) Join(ctx context.Context) (bootstrap.Identity, error) {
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
			default: // nobody asked
			}
		}
	})
	r, err := m.call(ctx, request{Op: "join", Version: version, Pid: os.Getpid()})
	if err != nil || r.Identity == nil {
		return bootstrap.Identity{}, fmt.Errorf("cannot join the job: %w", err)
	}
	return *r.Identity, nil
}

func (m *module) send(r request) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.aborted = m.aborted || r.Failure != nil
	if m.conn == nil || json.NewEncoder(m.conn).Encode(r) != nil {
		return errEnded
	}
	return nil
}

func (m *module) call(ctx context.Context, r request) (reply, error) {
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
		return reply{}, errEnded
	case <-ctx.Done():
		return reply{}, context.Cause(ctx)
	}
}

func (m *module) Put(_ context.Context, key string, value []byte) error {
	return m.send(request{Op: "put", Key: key, Value: value})
}

func (m *module) Fence(ctx context.Context) error {
	_, err := m.call(ctx, request{Op: "fence"})
	return err
}

func (m *module) Get(ctx context.Context, rank int, key string) ([]byte, error) {
	r, err := m.call(ctx, request{Op: "get", Rank: rank, Key: key})
	if r.Missing {
		return nil, bootstrap.ErrNotFound
	}
	return r.Value, err
}

func (m *module) Abort(f bootstrap.Failure) error { return m.send(request{Op: "abort", Failure: &f}) }

func (m *module) Report(news []byte) error { return m.send(request{Op: "report", Value: news}) }

func (m *module) Ended() <-chan struct{} { return m.ended }

func (m *module) Close() error {
	m.mu.Lock()
	if m.conn != nil {
		if !m.aborted {
			_ = json.NewEncoder(m.conn).Encode(request{Op: "finish"}) // a launcher that has gone does not care
		}
		m.conn.Close()
		m.conn = nil
	}
	m.mu.Unlock()
	m.reading.Wait()
	return nil
}
