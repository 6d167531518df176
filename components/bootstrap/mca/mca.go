// Package mca is the bootstrap of ranks that mca run started, and the
// launcher's side of it.
//
// The launcher gives each rank one end of a socket, its lifeline.
package mca

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strconv"

	"github.com/mca/mca/components/internal/lifeline"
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

func open(context.Context, framework.Settings) (bootstrap.Module, error) {
	text, ok := os.LookupEnv(EnvFD)
	if !ok {
		return nil, framework.Decline("not started by mca run (no %s)", EnvFD)
	}
	return lifeline.New(func() (io.ReadWriteCloser, error) {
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
	}, errors.New("the launcher ended the job")), nil
}

// Serve is the launcher's end of one rank's lifeline. It passes the rank's
// calls on to backend until the lifeline closes. It calls backend.Close only
// if the rank says that it has finished, and joined with the pid of each process
// that joins, which under a wrapper is not the one that was started.
func Serve(conn io.ReadWriter, backend bootstrap.Module, joined func(pid int)) {
	lifeline.Serve(conn, backend, joined)
}
