package checkpointer

import "github.com/mca/mca/framework/internal/rte"

// RecordOutput notes for a rehearsal what the program sent, or got from a collective. It keeps only
// the outputs of the latest step that had any, which is where a program's result is.
func (c *Control) RecordOutput(output rte.Output) {
	c.mu.Lock()
	defer c.mu.Unlock()
	rehearsal, count := c.rt.Config.Rehearsal, c.word.Load()>>1
	if count == 0 || c.state == nil {
		return
	}
	if rehearsal.SafePoints != count {
		rehearsal.SafePoints, rehearsal.Outputs = count, nil
	}
	rehearsal.Outputs = append(rehearsal.Outputs, output)
}
