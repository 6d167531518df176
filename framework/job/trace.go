package job

import (
	"context"

	"github.com/mca/mca/framework"
	"github.com/mca/mca/framework/internal/tracer"
)

// A Collector runs, in a launcher, the trace modules that want the whole job. Like Keeper it is the runtime's own.
type Collector struct{ core *tracer.Collector }

// NewCollector returns a Collector of the components in r. It opens none until a rank names them.
func NewCollector(r *framework.Registry, s framework.Settings) *Collector {
	return &Collector{tracer.NewCollector(r, s)}
}

// Put takes what a rank puts under launch.TraceKey.
func (c *Collector) Put(ctx context.Context, value []byte) { c.core.Take(ctx, value) }

// Get returns what a rank is to get under launch.TraceKey.
func (c *Collector) Get() []byte { return c.core.Answer() }

// Active reports whether ranks are sending batches.
func (c *Collector) Active() bool { return c.core.Active() }

// Close has the modules write what they have.
func (c *Collector) Close() error { return c.core.Close() }
