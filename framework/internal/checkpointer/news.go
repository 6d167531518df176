package checkpointer

import (
	"encoding/json"
	"fmt"
	"sync"

	"github.com/mca/mca/framework/internal/jobctl"
)

// A bulletin is what the launcher has been told.
type bulletin struct {
	sync.Mutex
	jobctl.News
}

// announce tells the launcher of a change at once, since the run may crash at any moment.
func (d *coordinator) announce(change func(*jobctl.News)) {
	d.told.Lock()
	defer d.told.Unlock()
	change(&d.told.News)
	news, err := json.Marshal(d.told.News)
	if err == nil {
		err = d.rt.Report(news)
	}
	if err != nil {
		d.log().Debug("could not tell the launcher", "error", err) // without which the job ends
	}
}

// Moving reports, on rank 0, whether the job has stopped only to be moved.
func (c *Control) Moving() bool {
	if c.coord == nil {
		return false
	}
	c.coord.told.Lock()
	defer c.coord.told.Unlock()
	return c.coord.told.Moving
}

func (d *coordinator) record(format string, args ...any) {
	if d.Dir() == "" {
		return
	}
	if err := jobctl.Record(d.Dir(), d.rt.ID.Job, fmt.Sprintf(format, args...)); err != nil {
		d.log().Info("could not write the event log", "error", err)
	}
}
