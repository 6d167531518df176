package checkpointer

import (
	"errors"
	"fmt"
	"slices"

	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/framework/internal/p2p"
)

// checkNoCollective finds the collective that the engine cannot see, because it is between two
// transfers or in its operator.
func checkNoCollective(comms []Communicator) error {
	if slices.ContainsFunc(comms, func(comm Communicator) bool { return comm.InCollective }) {
		return errors.New("another goroutine is in a collective at the safe point; wait for it in a checkpoint.Hook")
	}
	return nil
}

// messagesInFlight returns the held messages that a snapshot saves, with their data end to end.
// The first setUp communicators were made before Protect.
func messagesInFlight(held []p2p.Held, comms []Communicator, setUp int) ([]snapshot.Message, []byte, error) {
	open := map[uint64]int{}
	for i, comm := range comms {
		if !comm.Closed {
			open[comm.Context] = i
		}
	}
	var messages []snapshot.Message
	var data [][]byte
	for _, h := range held {
		switch i, ok := open[h.Context&^1]; {
		case !ok: // Nobody can receive it.
		case h.Context&1 != 0:
			// A rank that has closed the communicator no longer reports how many collectives it did.
			if comms[i].Awaits(h.Tag) {
				return nil, nil, fmt.Errorf("rank %d did a collective before its safe point that this rank has yet to do, "+
					"which a restart would lose", comms[i].World(int(h.Source)))
			}
		case i >= setUp:
			return nil, nil, fmt.Errorf("a message with tag %d is in flight on a communicator made after Protect, "+
				"which a restart could not find again", h.Tag)
		default:
			message := snapshot.Message{Communicator: i, Source: int(h.Source), Tag: int(h.Tag), Size: len(h.Data)}
			messages, data = append(messages, message), append(data, h.Data)
		}
	}
	return messages, slices.Concat(data...), nil
}
