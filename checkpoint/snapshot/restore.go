package snapshot

import (
	"context"
	"errors"
	"fmt"

	"github.com/mca/mca/checkpoint/internal/variable"
)

// Restore fills the variables from a snapshot, reading only this rank's ranges,
// and returns the data of its messages. now is every rank's Describe. After a
// *DamageError another snapshot may be tried; once all ranks have succeeded,
// each calls Settle.
func (s *State) Restore(ctx context.Context, store Store, m *Manifest, now []Share) (messageData []byte, err error) {
	if err := m.CheckRanks(len(now)); err != nil {
		return nil, err
	}
	if m.ByteOrder != byteOrder() {
		return nil, fmt.Errorf("snapshot %d was taken on a %s-endian machine, and this is not one", m.Number, m.ByteOrder)
	}
	saved := m.Shares[0]
	if m.Ranks == len(now) {
		saved = m.Shares[s.rank]
	}
	if err := compare(saved, now[s.rank]); err != nil {
		return nil, fmt.Errorf("the program does not match snapshot %d: %w", m.Number, err)
	}
	f := &fetcher{store: store}
	for _, v := range now[s.rank].Variables {
		was, _ := saved.find(v.Name)
		switch value := s.definition(v.Name).Value; v.Kind {
		case variable.Replicated:
			was, _ = m.Shares[0].find(v.Name)
			err = restoreWhole(ctx, f, value, was)
		case variable.Local:
			err = restoreWhole(ctx, f, value, was)
		case variable.Items:
			if m.Ranks == len(now) {
				err = restoreWhole(ctx, f, value, was)
				break
			}
			all := pieces(m.Shares, v.Name)
			v.Offset, v.Count = deal(all, s.rank, len(now))
			err = restoreRange(ctx, f, value, v, all)
		case variable.Part:
			err = restoreRange(ctx, f, value, v, pieces(m.Shares, v.Name))
		default:
		}
		if err != nil {
			return nil, fmt.Errorf("variable %q: %w", v.Name, err)
		}
	}
	return f.all(ctx, saved.MessageData)
}

func compare(saved, now Share) error {
	for _, was := range saved.Variables {
		switch is, ok := now.find(was.Name); {
		case !ok && was.Kind == variable.AppendFile:
		case !ok:
			return fmt.Errorf("the snapshot has a variable %q, which the program does not protect%s", was.Name, newcomer(saved, now))
		case is.Kind != was.Kind:
			return fmt.Errorf("variable %q was %s and is now %s", was.Name, was.Kind, is.Kind)
		case is.Layout != was.Layout || is.Raw != was.Raw || is.Elem != was.Elem:
			return fmt.Errorf("variable %q had type %s and now has type %s", was.Name, was.Layout, is.Layout)
		case is.Total != was.Total:
			return fmt.Errorf("variable %q had %d elements and now has %d", was.Name, was.Total, is.Total)
		}
	}
	if extra := newcomer(saved, now); extra != "" {
		return errors.New("the variables differ" + extra)
	}
	return nil
}

func newcomer(saved, now Share) string {
	for _, is := range now.Variables {
		if _, ok := saved.find(is.Name); !ok && is.Kind != variable.AppendFile {
			return fmt.Sprintf("; the program protects %q, which is not in the snapshot", is.Name)
		}
	}
	return ""
}

// deal returns a rank's even share of the elements in pieces.
func deal(pieces []Variable, rank, ranks int) (offset, count int) {
	total := 0
	for _, p := range pieces {
		total += p.Count
	}
	start := func(rank int) int { return rank*(total/ranks) + min(rank, total%ranks) }
	return start(rank), start(rank+1) - start(rank)
}

func restoreWhole(ctx context.Context, f *fetcher, value variable.Value, was Variable) error {
	if !was.Raw {
		data, err := f.all(ctx, was.Chunks)
		if err != nil {
			return err
		}
		return value.Decode(data)
	}
	memory, ok := value.Resize(Size(was.Chunks))
	if !ok {
		return errors.New("its size has changed")
	}
	return f.read(ctx, was.Chunks, 0, memory)
}

// restoreRange fills value with the elements that want names.
func restoreRange(ctx context.Context, f *fetcher, value variable.Value, want Variable, pieces []Variable) error {
	var memory []byte
	if want.Raw {
		memory, _ = value.Resize(want.Count * want.Elem) // a slice takes any whole number of elements
	}
	var encoded [][]byte
	skip := 0
	for _, p := range pieces {
		start, end := max(p.Offset, want.Offset), min(p.Offset+p.Count, want.Offset+want.Count)
		var err error
		switch {
		case start >= end:
		case want.Raw:
			err = f.read(ctx, p.Chunks, (start-p.Offset)*p.Elem, memory[(start-want.Offset)*p.Elem:(end-want.Offset)*p.Elem])
		default:
			var data []byte
			data, err = f.all(ctx, p.Chunks)
			encoded, skip = append(encoded, data), max(skip, start-p.Offset)
		}
		if err != nil {
			return err
		}
	}
	if list, ok := value.(variable.List); ok && !want.Raw {
		return list.Splice(encoded, skip, want.Count)
	}
	return nil
}
