package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"reflect"
	"strconv"

	"github.com/mca/mca/checkpoint"
	"github.com/mca/mca/checkpoint/internal/value"
	"github.com/mca/mca/checkpoint/internal/variable"
)

// A State is one rank's protected variables. It is not safe for concurrent use.
type State struct {
	// Warn, if set, hears once of each way in which a variable does not come back as it was.
	Warn func(variable, warning string)

	rank   int
	vars   []variable.Definition
	byName map[string]int // It indexes vars.
	buffer []byte         // for the copy; reused, since fresh pages cost ten times the copying

	origins        value.Origins
	warned         map[[2]string]bool
	digestsRead    map[string]string // It has the digests of the encodings that the latest restore read.
	writtenByHooks map[string]bool
}

// NewState checks a rank's variables.
func NewState(rank int, vars []checkpoint.Var) (*State, error) {
	s := &State{rank: rank, byName: map[string]int{}, warned: map[[2]string]bool{}}
	for i, v := range vars {
		d := variable.Open(v)
		switch _, taken := s.byName[d.Name]; {
		case d.Name == "":
			return nil, errors.New("a variable has no name")
		case taken:
			return nil, fmt.Errorf("two variables are called %q", d.Name)
		case d.Err != nil:
			return nil, fmt.Errorf("cannot protect %q: %w", d.Name, d.Err)
		}
		s.vars, s.byName[d.Name] = append(s.vars, d), i
	}
	return s, nil
}

// warn leaves a replicated variable to rank 0, so that a large job says it once.
func (s *State) warn(d variable.Definition, warning string) {
	key := [2]string{d.Name, warning}
	if warning != "" && s.Warn != nil && !s.warned[key] && (s.rank == 0 || d.Kind != variable.Replicated) {
		s.warned[key] = true
		s.Warn(d.Name, warning)
	}
}

// survey walks the variables' memory. Its indexes are those of vars.
func (s *State) survey() *value.Survey {
	names, pointers := make([]string, len(s.vars)), make([]any, len(s.vars))
	for i, d := range s.vars {
		if d.Value != nil {
			names[i], pointers[i] = d.Name, d.Value.Pointer()
		}
	}
	return value.NewSurvey(names, pointers)
}

// NoteSetUp records which memory set-up has given the variables. Call it before any Restore or Capture.
// Without it, a later restore writes in place only into raw variables of unchanged length.
func (s *State) NoteSetUp() { s.origins = s.survey().Origins() }

// unshared is the Sharing of a variable that shares nothing.
const unshared = "0"

func formatSharing(digest uint64) string { return strconv.FormatUint(digest, 16) }

// Describe returns the variables as a Share with no data in it.
func (s *State) Describe() (share Share) {
	for _, d := range s.vars {
		if d.Kind != variable.Hook && (d.Kind != variable.AppendFile || d.File != nil) {
			share.Variables = append(share.Variables, describe(d))
		}
	}
	return share
}

func describe(d variable.Definition) Variable {
	v := Variable{Name: d.Name, Kind: d.Kind, Layout: d.Layout, Raw: d.Raw, Elem: d.Elem, Offset: d.Offset, Total: d.Total}
	if list, ok := d.Value.(variable.List); ok {
		v.Count = list.Len()
	}
	if d.File != nil {
		v.Path = d.File.Name()
	}
	return v
}

// BeforeSave runs the hooks.
func (s *State) BeforeSave() error {
	return s.runHooks(func(d variable.Definition) func() error { return d.BeforeSave })
}

func (s *State) runHooks(which func(variable.Definition) func() error) error {
	for _, d := range s.vars {
		if hook := which(d); hook != nil {
			if err := s.watched(hook); err != nil {
				return fmt.Errorf("hook %q: %w", d.Name, err)
			}
		}
	}
	return nil
}

// An Image is a rank's state at a cut, waiting to be written.
type Image struct {
	Share
	rank    int
	sources []source
}

// Capture reads the variables. With detach it copies them, so that the program
// can go on; without, they must not change until the Image has been written.
func (s *State) Capture(detach bool) (*Image, error) {
	image := &Image{Share: s.Describe(), rank: s.rank}
	survey := s.survey()
	sharing, moved := survey.Sharing(), survey.Moved(s.origins)
	for i := range image.Variables {
		v := &image.Variables[i]
		if at := s.byName[v.Name]; v.Kind != variable.AppendFile {
			v.Sharing, v.Moved = formatSharing(sharing[at]), moved[at]
		}
		data, err := s.capture(v)
		if err != nil {
			return nil, fmt.Errorf("variable %q: %w", v.Name, err)
		}
		if v.Kind != variable.Replicated || s.rank == 0 {
			image.sources = append(image.sources, source{data: data, list: &v.Chunks, live: v.Raw})
		}
	}
	if detach {
		s.detach(image.sources)
	}
	return image, nil
}

// detach copies the sources that are the program's own memory into the State's buffer.
func (s *State) detach(sources []source) {
	size := 0
	for _, source := range sources {
		if source.live {
			size += len(source.data)
		}
	}
	if cap(s.buffer) < size {
		s.buffer = make([]byte, size+min(size/8, 16<<20)) // The extra room lets Items grow.
	}
	room := s.buffer
	for i := range sources {
		if source := &sources[i]; source.live {
			n := copy(room, source.data)
			source.data, source.live, room = room[:n], false, room[n:]
		}
	}
}

// capture completes v, and returns its data.
func (s *State) capture(v *Variable) ([]byte, error) {
	d := s.vars[s.byName[v.Name]]
	if d.Kind == variable.AppendFile {
		return nil, s.captureFile(v, d)
	}
	data, warning, err := d.Value.Bytes()
	s.warn(d, warning)
	if d.Kind == variable.Replicated {
		v.Digest = digest(d, data)
	}
	if slice := reflect.ValueOf(d.Value.Pointer()).Elem(); len(data) == 0 && slice.Kind() == reflect.Slice {
		v.Length = new(slice.Len())
		if slice.IsNil() {
			*v.Length = -1
		}
	}
	return data, err
}

// AddMessages adds messages in flight, in order, with their data end to end.
func (i *Image) AddMessages(messages []Message, data []byte) {
	i.Messages, i.sources = messages, append(i.sources, source{data: data, list: &i.MessageData})
}

// A Place says where an attempt's data goes. File names are unique to the attempt.
type Place struct{ Number, Generation, Attempt int }

func (p Place) file(rank int) string {
	return fmt.Sprintf("%d/g%d-a%d-r%d.data", p.Number, p.Generation, p.Attempt, rank)
}

// Discard removes what a rank wrote for an attempt that failed. If the folder may have a
// manifest, which may be another run's and name this very file, that is left to pruning.
func (p Place) Discard(ctx context.Context, store Store, rank int) {
	ctx = context.WithoutCancel(ctx)
	if err := store.ReadAt(ctx, manifestName(p.Number), make([]byte, 1), 0); errors.Is(err, fs.ErrNotExist) {
		_ = store.Remove(ctx, p.file(rank)) // If this fails, the next prune removes it.
	}
}

// Write makes the image's data durable, and completes its Share. If it fails it removes what it wrote,
// unless ctx has ended or the store has timed out. The store may then be hanging, so that is left to
// [Place.Discard] or the next prune.
func (i *Image) Write(ctx context.Context, store Store, place Place, compress bool) error {
	file := place.file(i.rank)
	err := store.Put(ctx, file, &chunker{ctx: ctx, file: file, compress: compress, sources: i.sources})
	if err != nil && ctx.Err() == nil && !errors.Is(err, context.DeadlineExceeded) {
		place.Discard(ctx, store, i.rank)
	}
	return err
}
