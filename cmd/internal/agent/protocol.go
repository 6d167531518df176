// Package agent acts for the launcher on one host. It starts the host's ranks, carries their streams and signals, and
// kills them if the launcher goes away, which a launcher that has been killed could not do itself.
//
// The two talk over the agent's standard input and output, which are multiplexed after the agent's Greeting.
// The launcher first opens a control stream, on which it sends a StartRequest and then Commands, and receives Events,
// all in CBOR. It then opens each rank's streams, in the order of StartRequest.Ranks.
package agent

import (
	"io"
	"math"
	"net"
	"syscall"
	"time"

	"github.com/fxamacker/cbor/v2"
	"github.com/hashicorp/yamux"

	"github.com/mca/mca/cmd/internal/agent/proc"
)

// Subcommand is the hidden mca command that runs an agent.
const Subcommand = "agent"

// A StartRequest says which ranks an agent is to start.
type StartRequest struct {
	Dir          string
	Inherited    []string      // These variables of the launcher's override the agent's own.
	Env          []string      // These variables override each rank's.
	Path         string        // It is the launcher's PATH, for a program that is not on the host's.
	SilenceLimit time.Duration // The agent kills its ranks if the launcher is silent for this long, unless it is 0.
	Ranks        []Rank
	BindToCore   bool
	CPUsPerRank  int // Zero gives each rank a fair share.
	Terminals    proc.Terminals
}

// A Rank is one process to start.
type Rank struct {
	Number int
	Argv   []string
	Env    []string
	Stdin  bool // The rank gets the job's standard input.
}

// A Command applies to all the host's ranks.
type Command struct {
	Signal syscall.Signal
	// Pids maps a rank to the one process that is to get Signal, for a signal that would kill a wrapper around it.
	Pids      map[int]int
	End       bool // The agent closes the lifelines, and kills the ranks soon afterwards.
	Kill      bool // The agent kills the ranks at once.
	Heartbeat bool // The agent answers with a heartbeat.
	// Terminals holds the new window sizes, if Signal is SIGWINCH.
	Terminals proc.Terminals
}

// An Event is a heartbeat or a warning, or says that a rank has started, or how it has ended.
type Event struct {
	Heartbeat bool
	Warning   string
	Rank      int
	Pid       int
	Ended     bool
	Exit      proc.Exit // It is set if Ended is.
}

// Decoding makes the decoders of the control stream.
// Arguments, variables and paths need not be UTF-8, and only the system limits their number.
var Decoding, _ = cbor.DecOptions{
	UTF8: cbor.UTF8DecodeInvalid, MaxArrayElements: math.MaxInt32, MaxMapPairs: math.MaxInt32,
}.DecMode()

// NextStreams gets a rank's streams from a session's Open or Accept.
func NextStreams(rank Rank, next func() (net.Conn, error)) (s proc.Streams, err error) {
	wanted := []*net.Conn{&s.Lifeline, &s.Stdout, &s.Stderr}
	if rank.Stdin {
		wanted = append(wanted, &s.Stdin)
	}
	for _, stream := range wanted {
		if *stream, err = next(); err != nil {
			break
		}
	}
	return s, err
}

// Multiplexing is the configuration of both ends. It has no timeouts, so that a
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

// Terminals describes the launcher's standard output and error, where those are terminals.
type Terminals = proc.Terminals
