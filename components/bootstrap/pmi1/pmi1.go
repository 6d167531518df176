// Package pmi1 is the bootstrap under launchers that speak PMI-1, such as
// MPICH's mpiexec. Requests and replies are lines of key=value words.
package pmi1

import (
	"context"
	"fmt"
	"strconv"

	"github.com/mca/mca/components/internal/pmi"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/bootstrap"
)

// Component is the pmi1 bootstrap component.
var Component = bootstrap.Component{
	Name:        "pmi1",
	Description: "ranks started by MPICH's mpiexec, or another PMI-1 launcher",
	Priority:    50,
	Open:        func(context.Context, framework.Settings) (bootstrap.Module, error) { return pmi.Open(&server{}) },
}

func init() { bootstrap.Framework.Register(Component) }

type server struct {
	conn    *pmi.Conn
	kvsName string // It names the job's key-value space.
	maxKey  int
}

func (s *server) call(format string, args ...any) (pmi.Fields, error) {
	reply, err := s.conn.Line(format, args...)
	if err == nil && reply.Failed() {
		err = fmt.Errorf("the PMI-1 server refuses: %v", reply)
	}
	return reply, err
}

func (s *server) Init(c *pmi.Conn, _ int) (job string, maxValue int, err error) {
	s.conn = c
	var limits, name pmi.Fields
	if _, err = s.call("cmd=init pmi_version=1 pmi_subversion=1"); err == nil {
		limits, err = s.call("cmd=get_maxes")
	}
	if err == nil {
		name, err = s.call("cmd=get_my_kvsname")
	}
	s.kvsName = name["kvsname"]
	// A limit that is missing reads as 0, which is later refused as too small.
	s.maxKey, _ = strconv.Atoi(limits["keylen_max"])
	maxValue, _ = strconv.Atoi(limits["vallen_max"])
	// Some servers read the whole line into a buffer no longer than a value.
	return s.kvsName, maxValue - len("cmd=put kvsname= key= value=\n") - len(s.kvsName) - s.maxKey, err
}

func (s *server) Put(key, value string) error {
	if len(key) >= s.maxKey {
		return fmt.Errorf("the key %s is over the PMI-1 server's limit of %d bytes", key, s.maxKey)
	}
	_, err := s.call("cmd=put kvsname=%s key=%s value=%s", s.kvsName, key, value)
	return err
}

func (s *server) Fence() error {
	_, err := s.call("cmd=barrier_in")
	return err
}

func (s *server) Get(key string) (value string, found bool, err error) {
	reply, err := s.conn.Line("cmd=get kvsname=%s key=%s", s.kvsName, key)
	return reply["value"], !reply.Failed(), err
}

func (s *server) Mapping() (string, error) {
	mapping, _, err := s.Get("PMI_process_mapping")
	return mapping, err
}

func (s *server) Finalize() error {
	_, err := s.call("cmd=finalize")
	return err
}
