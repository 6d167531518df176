package oobtree

import (
	"github.com/hashicorp/go-hclog"

	"github.com/mca/mca/checkpoint/codec"
)

// SendValue is Send for a value, which it encodes.
func SendValue[T any](m *Messenger, dest int, tag string, value T) error {
	data, err := codec.Encode(&value)
	if err != nil {
		return err
	}
	return m.Send(dest, tag, data)
}

// HandleValue is Handle for what SendValue sends. It logs and drops a message that is no T.
func HandleValue[T any](m *Messenger, tag string, log func() hclog.Logger, handler func(origin int, value T)) {
	m.Handle(tag, func(message Message) {
		if value, err := codec.Decode[T](message.Data); err != nil {
			log().Warn("ignored a malformed message", "tag", tag, "error", err)
		} else {
			handler(message.Origin, value)
		}
	})
}
