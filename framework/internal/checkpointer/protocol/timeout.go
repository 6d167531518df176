package protocol

import (
	"fmt"
	"slices"
	"strings"
)

// Gathering reports whether the attempt waits for ranks to come to their safe points, outside mpi.Checkpoint.
func (c *Coordinator) Gathering() bool { return c.phase == parking && c.progress.call == 0 }

// Holding reports whether any rank has parked for the attempt. Until then it costs the job nothing.
func (c *Coordinator) Holding() bool { return len(c.arrivedOnce) > 0 }

// Stalled reports whether every rank is parked or blocked, and none has got further since the last call.
func (c *Coordinator) Stalled() bool {
	moved := c.moved
	c.moved = false
	for rank := range c.size {
		if !c.isParked(rank) && len(c.waits[rank]) == 0 {
			return false
		}
	}
	return !moved
}

// TimeOut gives up an attempt whose ranks have not all parked, and says who was waiting for whom.
func (c *Coordinator) TimeOut(attempt int, limit string) {
	if why := c.Delay(); attempt == c.attempt && why != "" {
		c.end(failure("gave up after %s: %s", limit, why))
	}
}

// Delay says which ranks the attempt is waiting for. It is "" once all have copied their state.
func (c *Coordinator) Delay() string {
	switch c.phase {
	case counting, parking:
		if c.images && c.phase == counting {
			return fmt.Sprintf("%d ranks did not answer; is one suspended, or in a debugger?", c.waiting)
		}
		return c.stragglers()
	case freezing, settling, quiescing, draining:
		if c.frozen {
			return fmt.Sprintf("%d ranks did not finish the transfers that were under way", c.waiting)
		}
		return fmt.Sprintf("%d ranks did not finish their hooks and take in their messages", c.waiting)
	default:
		return ""
	}
}

func (c *Coordinator) isParked(rank int) bool {
	_, parked := c.parked[rank]
	return parked || c.progress.call > 0 && c.arrived[rank]
}

func (c *Coordinator) stragglers() string {
	const shown = 4
	var late, released []int
	for rank := range c.size {
		switch {
		case c.isParked(rank):
		case c.arrivedOnce[rank] && len(c.waits[rank]) == 0:
			released = append(released, rank)
		default:
			late = append(late, rank)
		}
	}
	if len(late) == 0 { // A rank that was released for another's sake is to blame only if nobody else is.
		late = released
	}
	var lines []string
	for _, rank := range late[:min(len(late), shown)] {
		lines = append(lines, c.describe(rank))
	}
	if len(late) > shown {
		lines = append(lines, fmt.Sprint("and ", len(late)-shown, " more"))
	}
	return strings.Join(append(lines, c.remedy(late)), "; ")
}

func (c *Coordinator) describe(rank int) string {
	waits := c.waits[rank]
	switch {
	case len(waits) > 0 && c.isParked(waits[0].Rank):
		return fmt.Sprintf("rank %d is waiting %s, which is parked", rank, waits[0].What)
	case len(waits) > 0:
		return fmt.Sprintf("rank %d is waiting %s", rank, waits[0].What)
	case c.arrivedOnce[rank]:
		return fmt.Sprintf("rank %d is still in a step that another rank was waiting for", rank)
	default:
		return fmt.Sprintf("rank %d has not reached a safe point", rank)
	}
}

func (c *Coordinator) remedy(late []int) string {
	blocked := func(rank int) bool { return len(c.waits[rank]) > 0 }
	onParked := func(rank int) bool { return blocked(rank) && c.isParked(c.waits[rank][0].Rank) }
	switch {
	case c.bare == c.size && !c.Holding():
		return ErrNoSafePoints.Error()
	case c.Gathering() && c.free && slices.ContainsFunc(late, blocked):
		return "a rank that waits long for a message should do so in mpi.SafeRecv"
	case c.Gathering() && slices.ContainsFunc(late, onParked):
		return "ranks that do not call SafePoint equally often need mpi.FreeCut"
	default:
		return "call mpi.SafePoint more often, or raise the limit"
	}
}
