// Package agent is the launcher's hand on one host. It starts the host's ranks,
// carries their streams and signals, and kills them if the launcher goes away,
// which nothing inside a killed launcher could do.
//
// The two talk over the agent's standard input and output, which after the
// agent's Greeting are multiplexed. The launcher opens a control stream, on which
// it sends Orders and then Commands and gets Events, and then each rank's
// Streams in the order of Orders.Ranks.
package agent

import (
	"io"
	"math"
	"net"
	"syscall"
	"time"

	"github.com/hashicorp/yamux"
)

// Subcommand is the hidden mca command that runs an agent.
const Subcommand = "agent"

// Orders say what to start.
type Orders struct {
	Dir         string
	Inherited   []string      // of the launcher's environment, on top of the agent's own
	Env         []string      // on top of each rank's
	Path        string        // the launcher's PATH, for a program that is not on the host's
	Patience    time.Duration // with a silent launcher; 0 for ever
	Ranks       []Rank
	BindToCore  bool
	CPUsPerRank int // 0 for a fair share
}

// A Rank is one process to start.
type Rank struct {
	Number int
	Argv   []string
	Env    []string
}

// A Command is for all the host's ranks.
type Command struct {
	Signal syscall.Signal
	// Pids, by rank, are the programs that alone get Signal, since it would kill a wrapper around them.
	Pids map[int]int
	End  bool // close the lifelines, and soon after kill
	Kill bool // the ranks, at once
	Beat bool // answer with a Beat
}

// Beats is how many heartbeats fit in the time for which the other side may be
// silent. Each side counts its own, so that being suspended does not count.
const Beats = 10

// An Event is a heartbeat, or news of one rank: that it started, or how it ended.
type Event struct {
	Beat   bool
	Rank   int
	Pid    int
	Ended  bool
	Status int
	Signal syscall.Signal // that killed it
	Killed bool           // by the agent
	Err    string         // why it could not be started
}

// Streams are one rank's. Only rank 0 has a Stdin.
type Streams struct{ Lifeline, Stdout, Stderr, Stdin net.Conn }

// NextStreams gets a rank's streams from a session's Open or Accept.
func NextStreams(rank int, next func() (net.Conn, error)) (s Streams, err error) {
	wanted := []*net.Conn{&s.Lifeline, &s.Stdout, &s.Stderr}
	if rank == 0 {
		wanted = append(wanted, &s.Stdin)
	}
	for _, stream := range wanted {
		if *stream, err = next(); err != nil {
			break
		}
	}
	return s, err
}

// Multiplexing is the configuration of both ends. It has no clocks, so that a
// job can be suspended for as long as its user likes.
func Multiplexing() *yamux.Config {
	c := yamux.DefaultConfig()
	c.EnableKeepAlive, c.ConnectionWriteTimeout = false, math.MaxInt64
	c.StreamOpenTimeout, c.StreamCloseTimeout = 0, 0
	c.LogOutput = io.Discard
	return c
}

// A Pipe is the two directions of a connection.
type Pipe struct {
	io.Reader
	io.Writer
	Ends []io.Closer
}

// Close closes both directions.
func (p Pipe) Close() error {
	for _, end := range p.Ends {
		end.Close()
	}
	return nil
}
