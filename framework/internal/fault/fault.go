// Package fault owns the error that crosses ranks. A Go error loses its type when it is sent, so an [Error]
// carries a [Kind], and no rank has to tell from a message's text what has happened.
package fault

import (
	"cmp"
	"errors"
	"syscall"

	"github.com/mca/mca/checkpoint/snapshot"
	"github.com/mca/mca/params"
)

// A Kind is a class of failure. When several ranks fail at once, the greatest kind is the likeliest cause.
type Kind uint8

const (
	// Consequence means that the rank failed only because another one did.
	Consequence Kind = iota + 1
	// Returned means that the rank's program has returned, so it can take no part in a snapshot.
	Returned
	// Unreachable means that a link was never made. The rank at its other end may know why.
	Unreachable
	// Damage means that a snapshot is damaged. An older one may still be good.
	Damage
	// Failed is any failure of the rank's own that has no other kind.
	Failed
	// Usage means that the user has made a mistake in the parameters.
	Usage
)

// An Error is one rank's failure, in a form that can be sent to the others.
type Error struct {
	Kind    Kind
	Rank    int // This rank met the failure.
	Message string
}

func (e *Error) Error() string { return e.Message }

// Unwrap lets a program recognise a mistake in the parameters, whichever rank found it.
func (e *Error) Unwrap() error {
	if e.Kind == Usage {
		return params.Errorf("%s", e.Message)
	}
	return nil
}

// Of returns err as a failure of rank, or nil if err is nil.
func Of(rank int, err error) *Error {
	if err == nil {
		return nil
	}
	kind := Failed
	if _, ok := errors.AsType[*snapshot.DamageError](err); ok {
		kind = Damage
	} else if _, ok := errors.AsType[*params.Error](err); ok {
		kind = Usage
	}
	return &Error{cmp.Or(KindOf(err), kind), rank, Message(err)}
}

// Message returns the text of err. It adds the remedy for running out of descriptors, because that cause can no
// longer be recognised once the text has been sent.
func Message(err error) string {
	if errors.Is(err, syscall.EMFILE) {
		return err.Error() + "; raise the limit with ulimit -n"
	}
	return err.Error()
}

// KindOf returns the kind of the Error that err wraps, or 0 if it wraps none.
func KindOf(err error) Kind {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Kind
	}
	return 0
}

// Worse returns the failure that is likelier to be the cause, and a if they are equally likely. Either may be nil.
func Worse(a, b *Error) *Error {
	if a == nil || b != nil && b.Kind > a.Kind {
		return b
	}
	return a
}
