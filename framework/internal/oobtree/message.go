package oobtree

import (
	"fmt"
	"math"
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

// An UnreachableError says that a link was never made. The rank at its other end may know why.
type UnreachableError struct{ error }

func (e UnreachableError) Unwrap() error { return e.error }

// A LostError says that the link to a rank broke or fell silent.
type LostError struct {
	Peer int
	Err  error
}

func (e *LostError) Error() string { return fmt.Sprintf("lost rank %d: %v", e.Peer, e.Err) }
func (e *LostError) Unwrap() error { return e.Err }
