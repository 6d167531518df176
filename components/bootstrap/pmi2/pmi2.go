// Package pmi2 is the bootstrap under srun --mpi=pmi2. After an opening line of text, each request and
// reply is a six-character length followed by fields of the form "key=value;".
package pmi2

import (
	"context"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/mca/mca/components/internal/pmi"
	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/params"
)

// Component is the pmi2 bootstrap component.
var Component = bootstrap.Component{
	Name:        "pmi2",
	Description: "ranks started by srun --mpi=pmi2",
	Priority:    60,
	Params:      []params.Spec{timeout.Spec},
	Open: func(_ context.Context, settings framework.Settings) (bootstrap.Module, error) {
		if os.Getenv("PMI_JOBID") == "" { // PMI-1 launchers do not set this variable.
			return nil, framework.Decline("no PMI_JOBID")
		}
		s := &server{job: os.Getenv("PMI_JOBID")}
		common, err := pmi.Open(s)
		if err != nil {
			return nil, err
		}
		return &module{Module: common, server: s, settings: settings}, nil
	},
}

func init() { bootstrap.Framework.Register(Component) }

// maxValue is the protocol's limit on the length of a value. Its limit for a key is 64 bytes, which
// mca's keys never reach.
const maxValue = 1024

type server struct {
	conn *pmi.Conn
	job  string
}

func (s *server) exchange(format string, args ...any) (pmi.Fields, error) {
	request := fmt.Sprintf(format, args...)
	if _, err := fmt.Fprintf(s.conn, "%-6d%s", len(request), request); err != nil {
		return nil, err
	}
	var prefix [6]byte
	if _, err := io.ReadFull(s.conn, prefix[:]); err != nil {
		return nil, err
	}
	length, err := strconv.ParseUint(strings.TrimSpace(string(prefix[:])), 10, 20)
	if err != nil {
		return nil, fmt.Errorf("the PMI-2 server sent %q for a length", prefix)
	}
	reply := make([]byte, length)
	_, err = io.ReadFull(s.conn, reply)
	return pmi.Parse(string(reply), ";"), err
}

func (s *server) call(format string, args ...any) error {
	reply, err := s.exchange(format, args...)
	if err == nil && reply.Failed() {
		err = fmt.Errorf("the PMI-2 server refuses: %v", reply)
	}
	return err
}

func (s *server) Init(c *pmi.Conn, rank int) (string, int, error) {
	s.conn = c
	reply, err := c.Line("cmd=init pmi_version=2 pmi_subversion=0")
	if err == nil && (reply.Failed() || reply["pmi_version"] != "2") {
		err = fmt.Errorf("the server does not speak PMI-2 (%v); try MCA_PARAM_bootstrap=pmi1", reply)
	}
	if err == nil {
		err = s.call("cmd=fullinit;pmijobid=%s;pmirank=%d;threaded=FALSE;", s.job, rank)
	}
	return s.job, maxValue, err
}

func (s *server) Put(key, value string) error {
	return s.call("cmd=kvs-put;key=%s;value=%s;", key, value)
}
func (s *server) Fence() error    { return s.call("cmd=kvs-fence;") }
func (s *server) Finalize() error { return s.call("cmd=finalize;") }

func (s *server) Get(key string) (value string, found bool, err error) {
	reply, err := s.exchange("cmd=kvs-get;jobid=%s;srcid=-1;key=%s;", s.job, key)
	return reply["value"], strings.EqualFold(reply["found"], "true"), err
}

func (s *server) Mapping() (string, error) {
	reply, err := s.exchange("cmd=info-getjobattr;key=PMI_process_mapping;")
	return reply["value"], err
}
