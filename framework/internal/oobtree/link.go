package oobtree

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/stream"
	"github.com/mca/mca/params"
)

var timeout = params.Duration(params.Spec{
	Name: "oob_timeout", Default: "90s", Level: params.Tuner, Uniform: true,
	Help: "How long a neighbour may miss its heartbeats before it counts as lost. " +
		"0 waits for ever, as a debugger needs.",
})

func init() { framework.Default.Declare(timeout.Spec) }

const (
	// beats is how many heartbeats are sent within oob_timeout.
	beats = 10
	// linger is how long a closing link waits for its peer to hang up too.
	linger = 2 * time.Second
)

// A link is the connection to one neighbour or tool.
type link struct {
	peer     int
	conn     net.Conn
	out      *queue[[]byte]
	timeout  time.Duration    // The peer may be silent for so long, or for ever if it is 0.
	watchdog *stream.Watchdog // Each frame from the peer resets it. It is nil if there is no timeout.
}

func newLink(peer int, conn net.Conn) *link {
	return &link{peer: peer, conn: conn, out: newQueue[[]byte]()}
}

// run carries frames until the link ends. It returns nil if the peer said goodbye.
func (l *link) run(receive func(frame)) error {
	var wg sync.WaitGroup
	var silent atomic.Bool
	over := make(chan struct{})
	wg.Go(l.write)
	if l.timeout > 0 {
		l.watchdog = stream.NewWatchdog(l.timeout, func() {
			silent.Store(true)
			l.conn.Close()
		})
		wg.Go(func() { l.sendHeartbeats(l.timeout/beats, over) })
	}
	err := l.read(receive)
	l.watchdog.Stop()
	close(over)
	l.out.close()
	l.conn.Close()
	wg.Wait()
	switch {
	case silent.Load():
		return fmt.Errorf("it has been silent for oob_timeout=%v", l.timeout)
	case errors.Is(err, io.EOF):
		return errors.New("it closed its control connection")
	}
	return err
}

func (l *link) read(receive func(frame)) error {
	r := bufio.NewReader(l.conn)
	for {
		body, err := stream.ReadFrame(r)
		if err != nil {
			return err
		}
		f, err := decodeFrame(body)
		if err != nil || f.kind == kindGoodbye {
			return err
		}
		l.watchdog.Reset()
		if f.kind != kindHeartbeat {
			receive(f)
		}
	}
}

func (l *link) write() {
	defer l.startLinger()
	for body := range l.out.all {
		if stream.WriteFrame(l.conn, body) != nil {
			return // The reader finds out why.
		}
	}
}

func (l *link) sendHeartbeats(interval time.Duration, over <-chan struct{}) {
	for {
		select {
		case <-time.After(interval):
			l.out.push(frame{kind: kindHeartbeat}.encode())
		case <-over:
			return
		}
	}
}

// leave sends what is queued, and a goodbye at which the peer hangs up. Closing
// first could reset the connection and take undelivered frames with it.
//
// The linger begins once the goodbye is written, or a slow rank would hang up without one and be reported lost.
// Until then, the watchdog guards against a peer that has stopped reading.
func (l *link) leave() {
	l.out.push(frame{kind: kindGoodbye}.encode())
	l.out.close()
	if l.timeout == 0 {
		l.startLinger()
	}
}

func (l *link) startLinger() {
	_ = l.conn.SetDeadline(time.Now().Add(linger)) // It fails only if the link is closed already.
}
