// Package pmi is what the PMI-1 and PMI-2 bootstraps share. The two differ in
// their wire format, and offer the same key-value store.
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

// Fields are those of a reply, which may have more than its specification says.
type Fields map[string]string

// Parse splits a reply at sep.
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

// Line sends a line and reads one, which is how both versions begin.
func (c *Conn) Line(format string, args ...any) (Fields, error) {
	if _, err := fmt.Fprintf(c, format+"\n", args...); err != nil {
		return nil, err
	}
	reply, err := c.ReadSlice('\n')
	return Parse(string(reply), " "), err
}

// A Server is one version of the protocol. Keys and values are short and plain.
type Server interface {
	// Init returns the job's name and the longest value that the server takes.
	Init(c *Conn, rank int) (job string, maxValue int, err error)
	Put(key, value string) error
	Fence() error
	Get(key string) (value string, found bool, err error)
	// Mapping returns PMI_process_mapping, or "".
	Mapping() (string, error)
	Finalize() error
}

// Open returns the module of a process that has PMI_FD.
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
	if _, err := fmt.Sscan(os.Getenv("PMI_FD")+" "+os.Getenv("PMI_RANK")+" "+os.Getenv("PMI_SIZE"), &fd, &m.rank, &size); err != nil || fd < 0 || uint(m.rank) >= uint(max(size, 0)) || size > bootstrap.MaxRanks {
		return 0, errors.New("PMI_FD, PMI_RANK and PMI_SIZE are not as a launcher sets them")
	}
	f := os.NewFile(uintptr(fd), "PMI_FD")
	defer f.Close()
	conn, err := net.FileConn(f)
	if err != nil {
		return 0, fmt.Errorf("PMI_FD=%d is not the launcher's socket; a wrapper around the program must leave it open", fd)
	}
	m.conn = &Conn{conn, bufio.NewReaderSize(conn, 64<<10)}
	return size, nil
}

// during lets ctx interrupt a call. The connection is then of no further use for replies.
func (m *module) during(ctx context.Context, call func() error) error {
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
	err = m.during(ctx, func() (err error) {
		if job, m.maxValue, err = m.server.Init(m.conn, m.rank); err == nil {
			mapping, err = m.server.Mapping()
		}
		return err
	})
	if err != nil || m.maxValue < 16 {
		return id, errors.Join(errors.New("cannot join the job through the launcher's PMI server"), err)
	}
	// Without a mapping every rank has to read every other's host name.
	local, mapped := neighbours(mapping, m.rank, id.Size)
	host, err := os.Hostname()
	if !mapped && err == nil {
		err = m.Put(ctx, "host", []byte(host))
	}
	if m.rank == 0 && err == nil {
		err = m.Put(ctx, "secret", bootstrap.NewSecret())
	}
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
	name := sha256.Sum256(append([]byte(job), id.Secret...)) // a launcher's own names are long, and repeat
	id.Job, id.Rank, id.Local = hex.EncodeToString(name[:4]), m.rank, local
	if len(local) > 1 {
		id.Launcher = os.Getppid()
	}
	return id, err
}

// A value goes as base64, in as many entries as it takes. Each starts with
// whether another follows, which also keeps it from being empty.
const more, last = "m", "l"

func entry(rank int, key string, part int) string {
	return strconv.Itoa(rank) + "-" + key + "-" + strconv.Itoa(part)
}

func (m *module) Put(ctx context.Context, key string, value []byte) error {
	return m.during(ctx, func() error {
		room := m.maxValue - 2 // less the mark, and C's terminating zero
		text, part := base64.RawURLEncoding.EncodeToString(value), 0
		for ; len(text) > room; text, part = text[room:], part+1 {
			if err := m.server.Put(entry(m.rank, key, part), more+text[:room]); err != nil {
				return err
			}
		}
		return m.server.Put(entry(m.rank, key, part), last+text)
	})
}

func (m *module) Fence(ctx context.Context) error { return m.during(ctx, m.server.Fence) }

func (m *module) Get(ctx context.Context, rank int, key string) (value []byte, err error) {
	err = m.during(ctx, func() error {
		var text strings.Builder
		for part := 0; ; part++ {
			piece, found, err := m.server.Get(entry(rank, key, part))
			if err != nil {
				return err
			} else if !found || piece == "" {
				return bootstrap.ErrNotFound
			}
			if text.WriteString(piece[1:]); piece[:1] != more {
				value, err = base64.RawURLEncoding.DecodeString(text.String())
				return err
			}
		}
	})
	return value, err
}

// Abort only keeps Close from finalizing. PMI's own abort would have the
// launcher kill the rank before it has said why; the others learn from its exit.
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
