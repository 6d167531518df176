package oobtree

import (
	"errors"
	"fmt"
	"math"

	"github.com/mca/mca/framework/internal/fault"
)

// Wildcards for [Messenger.Recv] and [Messenger.Peek].
const (
	AnyOrigin = math.MinInt32
	AnyTag    = ""
)

// A Message is a control message. Ranks are named by number, and tools by
// negative numbers.
type Message struct {
	Origin int
	Tag    string
	Data   []byte
}

// A LostError says that the link to a rank broke or fell silent.
type LostError struct {
	Peer int
	Err  error
}

func (e *LostError) Error() string { return fmt.Sprintf("lost rank %d: %v", e.Peer, e.Err) }
func (e *LostError) Unwrap() error { return e.Err }

// LostTo returns the error of a rank that cannot go on because another has failed. It keeps only the failure's text,
// so that the rank which failed is the one to report it.
func LostTo(failure *fault.Error) *LostError {
	return &LostError{failure.Rank, errors.New(failure.Message)}
}
