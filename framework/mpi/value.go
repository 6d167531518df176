package mpi

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"sync"

	"github.com/mca/mca/checkpoint/codec"
	"github.com/mca/mca/framework/internal/comm"
	"github.com/mca/mca/framework/internal/p2p"
)

// SendValue sends a Go value, encoded, for RecvValue to receive. It refuses a
// type of which something would be lost: one with a channel, a function, or an
// unexported field beside pointers. encoding.BinaryMarshaler is honoured. A
// value in an empty interface arrives as plain maps, slices and numbers. Whatever
// does not arrive as it was sent draws a warning, once.
func SendValue[T any](ctx context.Context, c *Comm, v T, dest, tag int) error {
	data, err := encodeValue(c, v)
	if err != nil {
		return wrap("SendValue", err)
	}
	return send(ctx, "SendValue", c, codec.Elements[comm.Encoded](data), dest, tag, p2p.Standard)
}

// IsendValue starts a SendValue. The value has been encoded when it returns, and may be changed at once.
func IsendValue[T any](ctx context.Context, c *Comm, v T, dest, tag int) Request {
	data, err := encodeValue(c, v)
	if err != nil {
		return newRequest(p2p.Handle{}, err, isSendValue)
	}
	h, err := c.core.Isend(ctx, data, reflect.TypeFor[comm.Encoded](), dest, tag, p2p.Standard)
	return newRequest(h, err, isSendValue)
}

// RecvValue receives what SendValue sent. The Status's Count is 1. T may be another
// type than was sent, but a struct must have a field in common with the one sent.
func RecvValue[T any](ctx context.Context, c *Comm, source, tag int) (v T, s Status, err error) {
	if _, err := travelsRaw[T](); err != nil {
		return v, noMessage, wrap("RecvValue", err)
	}
	data, s, err := recvSlice[comm.Encoded](ctx, "RecvValue", c, source, tag)
	if err != nil || source == NoRank {
		return v, s, err
	}
	s.Count = 1
	v, err = decodeValue[T](c, codec.Bytes(data), s.Source)
	return v, s, wrap("RecvValue", err)
}

// SafeRecvValue is a RecvValue that is a safe point for as long as it has matched nothing, as SafeRecv is.
func SafeRecvValue[T any](ctx context.Context, c *Comm, source, tag int) (v T, s Status, err error) {
	if _, err := travelsRaw[T](); err != nil || c == nil {
		return v, noMessage, wrap("SafeRecvValue", cmp.Or(err, errNil))
	}
	peer, _, err := c.core.CheckRecv(source, tag)
	if err != nil || peer == NoRank {
		return v, noMessage, wrap("SafeRecvValue", err)
	}
	var data []byte
	got, err := c.control.SafeRecv(ctx, func() (p2p.Handle, error) {
		return c.core.IrecvGrow(ctx, func(size int) []byte {
			data = make([]byte, size)
			return data
		}, source, tag)
	})
	s, err = typedStatus("SafeRecvValue", got, c.core.CheckType(data, reflect.TypeFor[comm.Encoded](), got, err), 1)
	if err != nil {
		return v, s, err
	}
	s.Count = 1
	v, err = decodeValue[T](c, data, s.Source)
	return v, s, wrap("SafeRecvValue", err)
}

// BcastValue returns root's v on every rank. It takes the types that SendValue does.
func BcastValue[T any](ctx context.Context, c *Comm, v T, root int) (T, error) {
	if err := c.usable(); err != nil {
		return v, wrap("BcastValue", err)
	}
	var data []byte
	var encodeErr error
	if c.Rank() == root {
		data, encodeErr = encodeValue(c, v) // If this fails, the other ranks get no data and fail too.
	}
	size := []int{len(data)}
	if err := Bcast(ctx, c, size, root); err != nil {
		return v, err
	}
	if c.Rank() != root {
		data = make([]byte, size[0])
	}
	if err := Bcast(ctx, c, data, root); err != nil || c.Rank() == root {
		return v, cmp.Or(wrap("BcastValue", encodeErr), err)
	}
	v, err := decodeValue[T](c, data, root)
	return v, wrap("BcastValue", err)
}

// GatherValue returns every rank's v to root, by rank, and nil to the others.
// It takes the types that SendValue does.
func GatherValue[T any](ctx context.Context, c *Comm, v T, root int) ([]T, error) {
	data, encodeErr := encodeValue(c, v)
	all, err := Gatherv(ctx, c, data, root)
	return decodeValues[T](c, "GatherValue", all, cmp.Or(encodeErr, err))
}

// AllgatherValue is GatherValue to every rank.
func AllgatherValue[T any](ctx context.Context, c *Comm, v T) ([]T, error) {
	data, encodeErr := encodeValue(c, v)
	all, err := Allgatherv(ctx, c, data)
	return decodeValues[T](c, "AllgatherValue", all, cmp.Or(encodeErr, err))
}

// ScatterValue returns root's vs[i] to rank i. Other ranks' vs is ignored. It takes the types that SendValue does.
func ScatterValue[T any](ctx context.Context, c *Comm, vs []T, root int) (v T, err error) {
	if err := c.usable(); err != nil {
		return v, wrap("ScatterValue", err)
	}
	var blocks [][]byte
	var encodeErr error
	if c.Rank() == root {
		blocks, encodeErr = encodeValues(c, vs)
	}
	data, err := Scatterv(ctx, c, blocks, root)
	if err = cmp.Or(wrap("ScatterValue", encodeErr), err); err != nil {
		return v, err
	}
	if c.Rank() == root {
		return vs[root], nil
	}
	v, err = decodeValue[T](c, data, root)
	return v, wrap("ScatterValue", err)
}

// encodeValues encodes a value for each rank. If it fails every rank gets no data, and so fails too.
func encodeValues[T any](c *Comm, vs []T) (blocks [][]byte, err error) {
	blocks = make([][]byte, c.Size())
	if len(vs) != c.Size() {
		return blocks, fmt.Errorf("vs has %d values, but needs one for each of the %d ranks", len(vs), c.Size())
	}
	for rank, v := range vs {
		if blocks[rank], err = encodeValue(c, v); err != nil {
			clear(blocks)
			break
		}
	}
	return blocks, err
}

func decodeValues[T any](c *Comm, call string, all [][]byte, err error) ([]T, error) {
	var values []T
	for rank := 0; rank < len(all) && err == nil; rank++ {
		var v T
		v, err = decodeValue[T](c, all[rank], rank)
		values = append(values, v)
	}
	if err != nil {
		return nil, wrap(call, err)
	}
	return values, nil
}

// A rawValue carries a type that CBOR cannot, but that is one run of memory.
type rawValue struct {
	Layout string
	Memory []byte
}

// checkedTypes maps each reflect.Type that can be sent to whether it travels as a rawValue.
var checkedTypes sync.Map

// travelsRaw reports whether T travels as a rawValue, or returns an error if it cannot be sent.
func travelsRaw[T any]() (raw bool, err error) {
	t := reflect.TypeFor[T]()
	if raw, ok := checkedTypes.Load(t); ok {
		return raw == true, nil
	}
	if err = codec.Check(t, true); err != nil && !codec.Raw(t) {
		return false, err
	}
	checkedTypes.Store(t, err != nil)
	return err != nil, nil
}

func encodeValue[T any](c *Comm, v T) ([]byte, error) {
	raw, err := travelsRaw[T]()
	if err = cmp.Or(c.usable(), err); err != nil {
		return nil, err
	}
	if raw {
		data, _, err := codec.Marshal(&rawValue{codec.Layout(reflect.TypeFor[T]()), codec.Memory(&v)})
		return data, err
	}
	data, warning, err := codec.Marshal(&v)
	warnOfChange[T](c, warning)
	return data, err
}

func decodeValue[T any](c *Comm, data []byte, source int) (v T, err error) {
	raw, err := travelsRaw[T]()
	var warning string
	switch {
	case err != nil:
		return v, err
	case len(data) == 0:
		return v, fmt.Errorf("rank %d had no value that it could send", source)
	case raw:
		v, err = decodeRaw[T](data)
	default:
		v, warning, err = codec.Unmarshal[T](data)
	}
	if err != nil {
		return v, fmt.Errorf("what rank %d sent is not a %v: %w", source, reflect.TypeFor[T](), err)
	}
	warnOfChange[T](c, warning)
	return v, nil
}

func decodeRaw[T any](data []byte) (v T, err error) {
	r, _, err := codec.Unmarshal[rawValue](data)
	t := reflect.TypeFor[T]()
	switch {
	case err != nil:
		return v, err
	case r.Layout == codec.Layout(t) && len(r.Memory) == 0 && t.Kind() == reflect.Slice:
		if r.Memory != nil {
			reflect.ValueOf(&v).Elem().Set(reflect.MakeSlice(t, 0, 0))
		}
		return v, nil
	case r.Layout != codec.Layout(t) || !codec.Resize(&v, len(r.Memory)):
		return v, fmt.Errorf("it is a %s", r.Layout)
	}
	copy(codec.Memory(&v), r.Memory)
	return v, nil
}

func warnOfChange[T any](c *Comm, warning string) {
	if warning != "" {
		c.core.WarnOnce("a value does not arrive as it was sent", "type", reflect.TypeFor[T]().String(), "reason", warning)
	}
}
