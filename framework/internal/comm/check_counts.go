package comm

import (
	"context"
	"fmt"

	"github.com/mca/mca/checkpoint/codec"
	"github.com/mca/mca/framework/coll"
)

// volumes has the bytes that one rank means to send to each rank in a call, and those that it expects from each.
type volumes struct{ Sends, Expects []int }

// compareCounts makes a variable-length call invalid on every rank if any two disagree on what passes between them.
func (s *collState) compareCounts(ctx context.Context) error {
	mine, err := codec.Encode(new(s.volumes()))
	if err != nil {
		return err
	}
	encoded, err := s.Allgather(ctx, mine)
	all := make([]volumes, len(encoded))
	for rank := 0; rank < len(all) && err == nil; rank++ {
		all[rank], err = codec.Decode[volumes](encoded[rank])
	}
	if err != nil {
		return err
	}
	for from := range all {
		for to := range all {
			if sent, expected := all[from].Sends[to], all[to].Expects[from]; sent != expected {
				s.call.Invalid = fmt.Errorf("ranks disagree on the counts: rank %d sends %d elements to rank %d, "+
					"which expects %d", from, sent/s.call.Elem, to, expected/s.call.Elem)
				return nil
			}
		}
	}
	return nil
}

func (s *collState) volumes() volumes {
	call, v := &s.call, volumes{make([]int, s.size), make([]int, s.size)}
	for rank := range s.size {
		switch call.Kind {
		case coll.Gather, coll.Allgather:
			if call.Kind == coll.Allgather || rank == call.Root {
				v.Sends[rank] = len(call.Send)
			}
			v.Expects[rank] = len(call.Blocks.Of(call.Recv, rank))
		case coll.Scatter, coll.ReduceScatter:
			if call.Kind == coll.ReduceScatter || rank == call.Root {
				v.Expects[rank] = len(call.Recv)
			}
			v.Sends[rank] = len(call.Blocks.Of(call.Send, rank))
		default:
			v.Sends[rank], v.Expects[rank] = len(call.SendBlocks.Of(call.Send, rank)), len(call.Blocks.Of(call.Recv, rank))
		}
	}
	return v
}
