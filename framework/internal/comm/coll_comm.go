package comm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/mca/mca/checkpoint/codec"
	"github.com/mca/mca/framework/coll"
	"github.com/mca/mca/framework/internal/p2p"
)

// The methods in this file make a collState a coll.Comm and a coll.Meeter. Their messages have the communicator's
// second context ID, and the tag of the call that is running.

func (s *collState) collEnvelope(source int) p2p.Envelope {
	return p2p.Envelope{Context: s.contextID + 1, Source: int32(source), Tag: s.tag}
}

func (s *collState) Send(ctx context.Context, buf []byte, dest int) error {
	return s.engine.Send(ctx, s.WorldRank(dest), s.collEnvelope(s.rank), buf, p2p.Standard)
}

func (s *collState) Recv(ctx context.Context, buf []byte, source int) error {
	peer := p2p.Any
	if source != coll.AnySource {
		peer = s.WorldRank(source)
	}
	status, err := s.engine.Recv(ctx, peer, s.collEnvelope(source), buf)
	if status.Size != len(buf) {
		return wrongLength(status, err, len(buf))
	}
	return err
}

func (s *collState) Exchange(ctx context.Context, send []byte, dest int, recv []byte, source int) error {
	status, sendErr, recvErr := s.engine.Exchange(ctx,
		s.WorldRank(dest), s.collEnvelope(s.rank), send, s.WorldRank(source), s.collEnvelope(source), recv)
	switch {
	case sendErr != nil:
		return sendErr
	case status.Size != len(recv):
		return wrongLength(status, recvErr, len(recv))
	}
	return recvErr
}

// wrongLength returns the error of a receive that did not get the expected number of bytes.
func wrongLength(status p2p.Status, err error, expected int) error {
	if err != nil && !errors.Is(err, p2p.ErrTruncated) {
		return err
	}
	return &LengthError{int(status.Source), status.Size, expected}
}

// A LengthError says that a member sent another number of bytes in a collective than this rank expected.
type LengthError struct{ Source, Sent, Expected int }

func (e *LengthError) Error() string {
	return fmt.Sprintf("ranks disagree on the length: rank %d sent %d bytes where %d were expected "+
		"(mpi_check=true says more)", e.Source, e.Sent, e.Expected)
}

func (s *collState) Meet(ctx context.Context, words []*atomic.Uint64, round uint64) error {
	return s.engine.Meet(ctx, s.collEnvelope(s.rank), s.group, words, round)
}

// Allgather uses no coll module, since the modules use it to set themselves up. It is Bruck's algorithm: at each
// step a rank doubles the run of values that it has, which starts with its own.
func (s *collState) Allgather(ctx context.Context, mine []byte) ([][]byte, error) {
	values := [][]byte{mine}
	for step := 1; step < s.size; step *= 2 {
		wanted := values[:min(step, s.size-step)]
		out, err := codec.Encode(&wanted)
		if err != nil {
			return nil, err
		}
		in, err := s.exchangeGrow(ctx, out, (s.rank-step+s.size)%s.size, (s.rank+step)%s.size)
		if err != nil {
			return nil, err
		}
		more, err := codec.Decode[[][]byte](in)
		if err != nil {
			return nil, err
		}
		values = append(values, more...)
	}
	all := make([][]byte, s.size)
	for i, value := range values {
		all[(s.rank+i)%s.size] = value
	}
	return all, nil
}

// exchangeGrow is Exchange for an incoming message of unknown length.
func (s *collState) exchangeGrow(ctx context.Context, out []byte, dest, source int) (in []byte, err error) {
	sending, err := s.engine.Isend(ctx, s.WorldRank(dest), s.collEnvelope(s.rank), out, p2p.Standard)
	if err != nil {
		return nil, err
	}
	_, err = s.engine.RecvGrow(ctx, s.WorldRank(source), s.collEnvelope(source), func(size int) []byte {
		in = make([]byte, size)
		return in
	})
	if err != nil {
		sending.Cancel(err)
	}
	_, sendErr := sending.Wait()
	return in, cmp.Or(err, sendErr)
}
