// Package pmi holds the code that the PMI-1 and PMI-2 bootstraps share. The two protocols differ in
// their wire format, but offer the same key-value store.
package pmi

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/bootstrap"
)

// Conn is the connection to the launcher's server.
type Conn struct {
	net.Conn
	*bufio.Reader
}

func (c *Conn) Read(p []byte) (int, error) { return c.Reader.Read(p) }

// Fields holds the fields of a reply. A server may send more of them than the specification lists.
type Fields map[string]string

// Parse splits a reply into key=value fields, which sep separates.
func Parse(reply, sep string) Fields {
	fields := Fields{}
	for field := range strings.SplitSeq(strings.TrimSpace(reply), sep) {
		key, value, _ := strings.Cut(field, "=")
		fields[key] = value
	}
	return fields
}

// Failed reports whether the reply has a return code other than zero.
func (f Fields) Failed() bool { return f["rc"] != "" && f["rc"] != "0" }

// Line sends a line of text and reads the reply. Both versions of the protocol begin this way.
func (c *Conn) Line(format string, args ...any) (Fields, error) {
	if _, err := fmt.Fprintf(c, format+"\n", args...); err != nil {
		return nil, err
	}
	reply, err := c.ReadSlice('\n')
	return Parse(string(reply), " "), err
}

// A Server makes requests of the launcher's server in one version of the protocol. The keys and values
// that it is given are short and need no escaping.
type Server interface {
	// Init returns the job's name and the longest value that the server takes.
	Init(c *Conn, rank int) (job string, maxValue int, err error)
	Put(key, value string) error
	Fence() error
	Get(key string) (value string, found bool, err error)
	// Mapping returns PMI_process_mapping, or "" if the server has none.
	Mapping() (string, error)
	Finalize() error
}

// Open returns a module that uses server. It declines if PMI_FD is not set.
func Open(server Server) (bootstrap.Module, error) {
	if os.Getenv("PMI_FD") == "" {
		return nil, framework.Decline("no PMI_FD")
	}
	return &module{server: server}, nil
}

type module struct {
	server   Server
	conn     *Conn
	rank     int
	maxValue int
	failed   atomic.Bool
}

func (m *module) connect() (size int, err error) {
	var fd int
	_, err = fmt.Sscan(os.Getenv("PMI_FD")+" "+os.Getenv("PMI_RANK")+" "+os.Getenv("PMI_SIZE"), &fd, &m.rank, &size)
	if err != nil || fd < 0 || uint(m.rank) >= uint(max(size, 0)) || size > bootstrap.MaxRanks {
		return 0, errors.New("PMI_FD, PMI_RANK and PMI_SIZE are not as a launcher sets them")
	}
	f := os.NewFile(uintptr(fd), "PMI_FD")
	defer f.Close()
	conn, err := net.FileConn(f)
	if err != nil {
		return 0, fmt.Errorf("PMI_FD=%d is not the launcher's socket; "+
			"a wrapper around the program must leave it open", fd)
	}
	m.conn = &Conn{conn, bufio.NewReaderSize(conn, 64<<10)}
	return size, nil
}

// withContext runs call and interrupts it when ctx ends. After an interruption, no more replies can be read.
func (m *module) withContext(ctx context.Context, call func() error) error {
	defer context.AfterFunc(ctx, func() { _ = m.conn.SetReadDeadline(time.Now()) })()
	err := call()
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (m *module) Join(ctx context.Context) (id bootstrap.Identity, err error) {
	if id.Size, err = m.connect(); err != nil {
		return id, err
	}
	var job, mapping string
	err = m.withContext(ctx, func() (err error) {
		if job, m.maxValue, err = m.server.Init(m.conn, m.rank); err == nil {
			mapping, err = m.server.Mapping()
		}
		return err
	})
	if err != nil || m.maxValue < 16 {
		return id, errors.Join(errors.New("cannot join the job through the launcher's PMI server"), err)
	}
	// Without a mapping every rank has to read every other's host name.
	local, mapped := localRanks(mapping, m.rank, id.Size)
	host, err := os.Hostname()
	if !mapped && err == nil {
		err = m.Put(ctx, "host", []byte(host))
	}
	if m.rank == 0 && err == nil {
		err = m.Put(ctx, "secret", bootstrap.NewSecret())
	}
	// The fence runs even after an error, because the other ranks wait in it.
	if err = errors.Join(err, m.Fence(ctx)); err != nil {
		return id, err
	}
	for rank := 0; !mapped && rank < id.Size; rank++ {
		theirs, err := m.Get(ctx, rank, "host")
		if err != nil {
			return id, err
		} else if string(theirs) == host {
			local = append(local, rank)
		}
	}
	id.Secret, err = m.Get(ctx, 0, "secret")
	// The launcher's job name is hashed with the secret, because such names are long and get reused.
	name := sha256.Sum256(append([]byte(job), id.Secret...))
	id.Job, id.Rank, id.Local = hex.EncodeToString(name[:4]), m.rank, local
	if len(local) > 1 {
		id.Launcher = os.Getppid()
	}
	return id, err
}

// A value is stored as base64, split over as many entries as it needs. Each entry starts with one of
// these markers, which says whether another entry follows and keeps the entry from being empty.
const more, last = "m", "l"

func partKey(rank int, key string, part int) string {
	return strconv.Itoa(rank) + "-" + key + "-" + strconv.Itoa(part)
}

func (m *module) Put(ctx context.Context, key string, value []byte) error {
	return m.withContext(ctx, func() error {
		room := m.maxValue - 2 // The marker and C's terminating zero take a byte each.
		text, part := base64.RawURLEncoding.EncodeToString(value), 0
		for ; len(text) > room; text, part = text[room:], part+1 {
			if err := m.server.Put(partKey(m.rank, key, part), more+text[:room]); err != nil {
				return err
			}
		}
		return m.server.Put(partKey(m.rank, key, part), last+text)
	})
}

func (m *module) Fence(ctx context.Context) error { return m.withContext(ctx, m.server.Fence) }

func (m *module) Get(ctx context.Context, rank int, key string) (value []byte, err error) {
	err = m.withContext(ctx, func() error {
		var text strings.Builder
		for part := 0; ; part++ {
			fragment, found, err := m.server.Get(partKey(rank, key, part))
			if err != nil {
				return err
			} else if !found || fragment == "" {
				return bootstrap.ErrNotFound
			}
			text.WriteString(fragment[1:])
			if fragment[:1] != more {
				value, err = base64.RawURLEncoding.DecodeString(text.String())
				return err
			}
		}
	})
	return value, err
}

// Abort only keeps Close from finalizing. PMI's own abort would make the launcher kill this rank
// before it has printed its error. The launcher ends the other ranks when this one exits.
func (m *module) Abort(bootstrap.Failure) error {
	m.failed.Store(true)
	return nil
}

func (m *module) Close() (err error) {
	conn := m.conn
	if conn == nil {
		return nil
	}
	if !m.failed.Load() {
		err = m.server.Finalize()
	}
	m.conn = nil
	return errors.Join(err, conn.Close())
}
