package snapshot

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/mca/mca/checkpoint/internal/value"
	"github.com/mca/mca/checkpoint/internal/variable"
)

// Restore fills the variables from a snapshot, reading only this rank's ranges, and returns the data of
// its messages. now is every rank's Describe. After a *DamageError another snapshot may be tried.
// Once all ranks have succeeded, each applies its [Truncation] and calls [State.AfterRestore].
func (s *State) Restore(ctx context.Context, store Store, m *Manifest, now []Share) (messageData []byte, err error) {
	portions, err := m.Apportion(now)
	if err != nil {
		return nil, err
	}
	return s.RestorePortion(ctx, store, &portions[s.rank])
}

// RestorePortion is Restore for a rank that has been sent only its Portion of the manifest.
func (s *State) RestorePortion(ctx context.Context, store Store, p *Portion) (messageData []byte, err error) {
	if err := compareVariables(p.Saved, Share{Variables: p.Variables}); err != nil {
		return nil, fmt.Errorf("the program does not match snapshot %d: %w", p.Number, err)
	}
	r := restoration{State: s, fetcher: fetcher{store: store}, portion: p, saved: indexShare(p.Saved)}
	if err := r.restoreAll(ctx, p.Variables); err != nil {
		return nil, err
	}
	return r.all(ctx, p.Saved.MessageData)
}

func compareVariables(saved, now Share) error {
	current := indexShare(now)
	for _, was := range saved.Variables {
		switch is, ok := current[was.Name]; {
		case !ok && was.Kind == variable.AppendFile:
		case !ok:
			return fmt.Errorf("the snapshot has a variable %q, which the program does not protect%s",
				was.Name, describeUnsaved(saved, now))
		case is.Kind != was.Kind:
			return fmt.Errorf("variable %q was %s and is now %s", was.Name, was.Kind, is.Kind)
		case is.Layout != was.Layout || is.Raw != was.Raw || is.Elem != was.Elem:
			return fmt.Errorf("variable %q had type %s and now has type %s", was.Name, was.Layout, is.Layout)
		case is.Total != was.Total:
			return fmt.Errorf("variable %q had %d elements and now has %d", was.Name, was.Total, is.Total)
		}
	}
	if extra := describeUnsaved(saved, now); extra != "" {
		return errors.New("the variables differ" + extra)
	}
	return nil
}

// describeUnsaved returns a clause that names a variable that the snapshot lacks, or "".
func describeUnsaved(saved, now Share) string {
	old := indexShare(saved)
	for _, is := range now.Variables {
		if old[is.Name] == nil && is.Kind != variable.AppendFile {
			return fmt.Sprintf("; the program protects %q, which is not in the snapshot", is.Name)
		}
	}
	return ""
}

// A restoration is one attempt to fill a rank's variables.
type restoration struct {
	*State
	fetcher
	portion *Portion
	saved   index // It indexes the portion's Saved.
}

func (r *restoration) sameRanks() bool { return r.portion.SameRanks }

func (r *restoration) restoreAll(ctx context.Context, wanted []Variable) error {
	r.digestsRead = map[string]string{}
	wanted = slices.DeleteFunc(slices.Clone(wanted), func(v Variable) bool { return v.Kind == variable.AppendFile })
	survey := r.survey()
	sharing, histories := survey.Sharing(), make([]value.History, len(r.vars))
	for _, v := range wanted {
		i := r.byName[v.Name]
		histories[i] = r.history(v, sharing[i])
	}
	restorers, shared := survey.Restorers(histories), false
	for _, v := range wanted {
		i := r.byName[v.Name]
		if err := r.restore(ctx, &restorers[i], r.vars[i], v); err != nil {
			return fmt.Errorf("variable %q: %w", v.Name, err)
		}
		r.warn(r.vars[i], restorers[i].Warning())
		shared = shared || r.saved[v.Name].shared()
	}
	if shared {
		r.checkSharing()
	}
	return nil
}

// redistributed reports whether the rank is to get other elements of a variable than it saved.
func (r *restoration) redistributed(want Variable) bool {
	was := r.saved[want.Name]
	return want.Kind == variable.Items && !r.sameRanks() ||
		want.Kind == variable.Part && (!r.sameRanks() || was.Offset != want.Offset || was.Count != want.Count)
}

// history returns what the snapshot tells of a variable's memory. sharing is how the variable shares memory now.
func (r *restoration) history(want Variable, sharing uint64) value.History {
	was, redistributed := r.saved[want.Name], r.redistributed(want)
	early := was.Sharing == "" // The first release recorded nothing about memory.
	sharingUnknown := early || !r.sameRanks() && was.Sharing != unshared
	return value.History{
		Moved:   was.Moved,
		Unknown: early || redistributed,
		// Where the snapshot cannot tell, raw memory is taken to be shared as it was.
		SameSharing: was.Sharing == formatSharing(sharing) || want.Raw && sharingUnknown,
		// Programs swap a raw slice with a scratch buffer, and a Part names its slice as the rank's block.
		OwnsSlice: want.Raw || want.Kind == variable.Part && redistributed,
		AnyLength: want.Kind == variable.Items,
	}
}

func (v Variable) shared() bool { return v.Sharing != "" && v.Sharing != unshared }

// checkSharing warns of memory that was shared when it was saved, and that set-up has not shared again.
func (r *restoration) checkSharing() {
	sharing := r.survey().Sharing()
	for i, d := range r.vars {
		if d.Value == nil || !r.saved[d.Name].shared() {
			continue
		}
		// On other ranks the parts have other sizes.
		if now := formatSharing(sharing[i]); now == unshared || r.sameRanks() && now != r.saved[d.Name].Sharing {
			r.warn(d, "pointers or slices that shared memory when it was saved have come back apart; "+
				"link them by index, or again in a checkpoint.Hook")
		}
	}
}

func (r *restoration) restore(ctx context.Context, to *value.Restorer, d variable.Definition, want Variable) error {
	switch pieces := r.portion.Pieces[d.Name]; {
	case d.Kind == variable.Replicated:
		return r.restoreWhole(ctx, to, d, &pieces[0])
	case r.redistributed(want):
		return r.restoreRange(ctx, to, d, want, pieces)
	default:
		return r.restoreWhole(ctx, to, d, r.saved[d.Name])
	}
}

func (r *restoration) restoreWhole(
	ctx context.Context, to *value.Restorer, d variable.Definition, was *Variable,
) error {
	if was.Raw && was.Length != nil {
		return restoreWithoutData(to, d, *was.Length)
	}
	if was.Raw {
		memory, ok := d.Value.Resize(to, Size(was.Chunks))
		if !ok {
			return errors.New("its size has changed")
		}
		return r.read(ctx, was.Chunks, 0, memory)
	}
	data, err := r.all(ctx, was.Chunks)
	if err != nil {
		return err
	}
	warning, err := d.Value.Decode(to, data)
	r.warn(d, warning)
	// The checksum stands for the value only if encoding it again gives the same bytes.
	// That need not hold for data of the first release.
	if warning == "" && was.Sharing != "" {
		r.digestsRead[d.Name] = checksum(data)
	}
	return err
}

// restoreWithoutData restores a raw slice that is nil or empty, or whose elements have no size.
func restoreWithoutData(to *value.Restorer, d variable.Definition, length int) error {
	t := reflect.TypeOf(d.Value.Pointer()).Elem()
	if t.Kind() != reflect.Slice || length > 0 && t.Elem().Size() > 0 {
		return errors.New("its size has changed")
	}
	saved := reflect.New(t)
	if length >= 0 {
		saved.Elem().Set(reflect.MakeSlice(t, length, length))
	}
	to.Set(d.Value.Pointer(), saved.Interface())
	return nil
}

// restoreRange fills the variable with the elements that want names.
func (r *restoration) restoreRange(
	ctx context.Context, to *value.Restorer, d variable.Definition, want Variable, pieces []Variable,
) error {
	var memory []byte
	if want.Raw {
		memory, _ = d.Value.Resize(to, want.Count*want.Elem) // A slice takes any whole number of elements.
	}
	var encoded [][]byte
	skip := 0
	for _, p := range pieces {
		start, end := max(p.Offset, want.Offset), min(p.Offset+p.Count, want.Offset+want.Count)
		var err error
		switch {
		case start >= end:
		case want.Raw:
			part := memory[(start-want.Offset)*p.Elem : (end-want.Offset)*p.Elem]
			err = r.read(ctx, p.Chunks, (start-p.Offset)*p.Elem, part)
		default:
			var data []byte
			data, err = r.all(ctx, p.Chunks)
			encoded, skip = append(encoded, data), max(skip, start-p.Offset)
		}
		if err != nil {
			return err
		}
	}
	if list, ok := d.Value.(variable.List); ok && !want.Raw {
		warning, err := list.Splice(to, encoded, skip, want.Count)
		r.warn(d, warning)
		return err
	}
	return nil
}
