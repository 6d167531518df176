package variable

import (
	"errors"

	"github.com/mca/mca/checkpoint/codec"
)

var (
	errNil   = errors.New("its pointer is nil")
	errEmpty = errors.New("its elements have no size")
)

type whole[T any] struct {
	p   *T
	raw bool
}

func (w whole[T]) Bytes() ([]byte, error) {
	if w.raw {
		return codec.Memory(w.p), nil
	}
	return codec.Encode(w.p)
}

func (w whole[T]) Resize(size int) ([]byte, bool) {
	ok := codec.Resize(w.p, size)
	return codec.Memory(w.p), ok
}

func (w whole[T]) Decode(data []byte) error {
	v, err := codec.Decode[T](data)
	if err == nil {
		*w.p = v
	}
	return err
}

type list[T any] struct{ whole[[]T] }

func (l list[T]) Len() int { return len(*l.p) }

func (l list[T]) Splice(encoded [][]byte, skip, count int) error {
	var all []T
	for _, data := range encoded {
		some, err := codec.Decode[[]T](data)
		if err != nil {
			return err
		}
		all = append(all, some...)
	}
	if skip+count > len(all) {
		return errors.New("it has fewer elements than the manifest says")
	}
	*l.p = all[skip:][:count:count]
	return nil
}
