//go:build unix

package filter

import (
	"net/rpc"

	"github.com/hashicorp/go-plugin"

	"github.com/mca/mca/plugins/loader"
)

// Adapter returns go-plugin's adapter, which carries a Module's calls to a plugin.
func Adapter(m Module) plugin.Plugin { return adapter{m} }

type adapter struct{ module Module }

func (a adapter) Server(*plugin.MuxBroker) (any, error) { return &server{a.module}, nil }

func (adapter) Client(_ *plugin.MuxBroker, c *rpc.Client) (any, error) { return &client{rpc: c}, nil }

// A server runs in the plugin.
type server struct{ module Module }

func (s *server) Apply(line string, result *string) (err error) {
	*result, err = s.module.Apply(line)
	return err
}

// A client is the Module that the program sees.
type client struct {
	loader.Remote // It brings Close and Enter.
	rpc           *rpc.Client
}

func (c *client) Apply(line string) (result string, err error) {
	err = c.rpc.Call("Plugin.Apply", line, &result)
	return result, c.Explain(err)
}
