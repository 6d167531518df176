package mpi

import (
	"container/list"
	"sync"

	"github.com/mca/mca/framework/internal/checkpointer"
)

// A roster is a rank's communicators in the order of their making. Those made
// before Protect keep their places, which is how a restart recognises them.
type roster struct {
	mu     sync.Mutex
	all    list.List
	places map[*Comm]*list.Element // It has those that leave the roster when they are closed.
	sealed bool
}

func (r *roster) add(c *Comm) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.places == nil {
		r.places = map[*Comm]*list.Element{}
	}
	r.places[c] = r.all.PushBack(c)
}

// remove forgets a closed communicator, unless it keeps its place.
func (r *roster) remove(c *Comm) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if place, ok := r.places[c]; ok {
		r.all.Remove(place)
		delete(r.places, c)
	}
}

// seal makes the communicators so far keep their places. Only its first call counts.
func (r *roster) seal() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.sealed {
		r.sealed, r.places = true, nil
	}
}

func (r *roster) describe() (all []checkpointer.Communicator) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for place := r.all.Front(); place != nil; place = place.Next() {
		c, _ := place.Value.(*Comm)
		comm := checkpointer.Communicator{
			Context: c.context, Size: c.size, World: c.world,
			Closed: c.problem.Load() == &errClosed, InCollective: c.group.busy.Held(),
		}
		if !comm.InCollective {
			count := c.group.count
			comm.Collectives, comm.Awaits = count, func(tag int32) bool { return laterThan(tag, count) }
		}
		all = append(all, comm)
	}
	return all
}
