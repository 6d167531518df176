// Package env is the bootstrap for processes that read their rank and the job's size from the
// environment, as the pods of a Kubernetes Indexed Job do.
//
// Rank 0 holds the job's hub, and the other ranks dial it until it answers. The secret that the user
// gives them never crosses the network. It authenticates the connections, and each job's own secret is
// derived from it.
package env

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/bootstrap"
	"github.com/mca/mca/framework/stream"
	"github.com/mca/mca/params"
)

const (
	secretVariable = "MCA_SECRET"
	indexVariable  = "JOB_COMPLETION_INDEX"
	minSecret      = 16
)

var (
	address = params.String(params.Spec{
		Name: "bootstrap_env_address", Place: true,
		Help: "Rank 0's HOST:PORT. Setting it selects this component.",
	})
	ownRank = params.Int(params.Spec{
		Name: "bootstrap_env_rank", Default: "-1", Min: "-1", Place: true,
		Help: "This process's rank. -1 takes it from " + indexVariable + ".",
	})
	jobSize = params.Int(params.Spec{
		Name: "bootstrap_env_size", Default: "0", Min: "0", Max: fmt.Sprint(bootstrap.MaxRanks), Place: true,
		Help: "The number of ranks.",
	})
	secretFile = params.Path(params.Spec{
		Name: "bootstrap_env_secret_file", Place: true,
		Help: "A file that holds the secret which all ranks share. Empty takes it from " + secretVariable + ".",
	})
	timeout = params.Duration(params.Spec{
		Name: "bootstrap_env_timeout", Default: "10m", Min: "10ms", Place: true,
		Help: "How long a rank waits for the others to start.",
	})
)

// Component is the env bootstrap component.
var Component = bootstrap.Component{
	Name:        "env",
	Description: "ranks that the environment tells their place, as under Kubernetes",
	Priority:    70,
	Params:      []params.Spec{address.Spec, ownRank.Spec, jobSize.Spec, secretFile.Spec, timeout.Spec},
	Open:        open,
}

func init() { bootstrap.Framework.Register(Component) }

// An environment holds what the environment variables and the parameters say about this rank and its job.
type environment struct {
	stream.Config
	address string
	limit   time.Duration
}

func open(_ context.Context, s framework.Settings) (bootstrap.Module, error) {
	p := environment{
		Config:  stream.Config{Settings: s, Purpose: "bootstrap"},
		address: address.Get(s.Params),
		limit:   timeout.Get(s.Params),
	}
	if p.address == "" {
		return nil, framework.Decline("%s is not set", address.Name)
	}
	p.Rank, p.Size = ownRank.Get(s.Params), jobSize.Get(s.Params)
	if index, err := strconv.Atoi(os.Getenv(indexVariable)); err == nil && p.Rank < 0 {
		p.Rank = index
	}
	secret := []byte(os.Getenv(secretVariable))
	if file := secretFile.Get(s.Params); file != "" {
		var err error
		if secret, err = os.ReadFile(file); err != nil {
			return nil, params.Errorf("cannot read %s: %w", secretFile.Name, err)
		}
	}
	p.Secret = bytes.TrimSpace(secret)
	switch _, port, _ := net.SplitHostPort(p.address); {
	case port == "" || port == "0":
		return nil, params.Errorf("%s=%s has no port; write rank 0's HOST:PORT", address.Name, p.address)
	case p.Size == 0:
		return nil, params.Errorf("set MCA_PARAM_%s to the number of ranks", jobSize.Name)
	case p.Rank < 0:
		return nil, params.Errorf("set MCA_PARAM_%s or %s to this process's rank", ownRank.Name, indexVariable)
	case p.Rank >= p.Size:
		return nil, params.Errorf("rank %d is not below %s=%d", p.Rank, jobSize.Name, p.Size)
	case len(p.Secret) < minSecret:
		return nil, params.Errorf("set %s to a random text of at least %d characters, the same for all ranks",
			secretVariable, minSecret)
	}
	return newMember(p), nil
}
