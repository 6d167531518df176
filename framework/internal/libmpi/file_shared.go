package libmpi

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// A sharedPointer is the offset that all of a file's ranks move. Few programs use it, so it must cost nothing until
// one does, and no rank can be asked to serve it then. So how far it has moved is kept in a small hidden file,
// beside the file itself where all ranks can reach it, which the first rank to need it creates.
type sharedPointer struct {
	path string
	base int // It is the offset that the last collective call set.
}

func sharedPointerPath(path string, token int) string {
	dir, _ := filepath.Split(path)
	return fmt.Sprintf("%s.mca-pointer-%x", dir, token)
}

// add moves the pointer, and returns where it was.
func (p *sharedPointer) add(etypes int) (offset int, err error) {
	pointers.still.RLock()
	defer pointers.still.RUnlock()
	flags := os.O_RDWR
	if etypes > 0 {
		flags |= os.O_CREATE
	}
	file, err := os.OpenFile(p.path, flags, 0o600)
	if etypes == 0 && errors.Is(err, os.ErrNotExist) {
		return p.base, nil
	} else if err != nil {
		return 0, fileError(fmt.Errorf("the shared file pointer is kept beside the file: %w", err))
	}
	defer file.Close() // This is for a lock that fails.
	var word [8]byte
	err = withLock(file, writing, 0, len(word), func() error {
		defer file.Close() // Closing ends all this process's locks on the file, so it precedes another thread's turn.
		if _, err := file.ReadAt(word[:], 0); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		offset = int(binary.LittleEndian.Uint64(word[:]))
		_, err := file.WriteAt(binary.LittleEndian.AppendUint64(nil, uint64(offset+etypes)), 0)
		return err
	})
	return p.base + offset, fileError(err)
}

func (p *sharedPointer) remove() { _ = os.Remove(p.path) } // Most often it is not there.

// resetShared is a collective that sets the shared pointer, unless some rank's arguments are invalid.
func (f *File) resetShared(offset int, invalid error) error {
	err := f.once(invalid, func() error {
		pointers.still.RLock()
		defer pointers.still.RUnlock()
		_ = os.Truncate(f.shared.path, 0) // Most often it is not there.
		return nil
	})
	if err == nil {
		f.shared.base = offset
	}
	return err
}

// FileSeekShared is MPI_File_seek_shared.
func FileSeekShared(f *File, offset, whence int) error {
	if err := cmp.Or(f.same("offset", offset), f.same("whence", whence)); err != nil {
		return err
	}
	current, sharedErr := f.shared.add(0)
	position, err := f.resolve(current, offset, whence)
	return f.resetShared(position, cmp.Or(sharedErr, err))
}

// FileGetPositionShared is MPI_File_get_position_shared.
func FileGetPositionShared(f *File) (offset int, err error) { return f.shared.add(0) }

// atShared reads or writes at the shared pointer.
func (f *File) atShared(d direction, b Buffer, status *Status) error {
	if err := cmp.Or(f.allows(d), f.view.check(0, b.size())); err != nil {
		return err
	}
	offset, err := f.shared.add(b.size() / f.view.etype.size)
	if err != nil {
		return err
	}
	return f.transfer(d, offset, b, status)
}

// inOrder is a collective that reads or writes at the shared pointer, in the order of the ranks.
func (f *File) inOrder(d direction, b Buffer, status *Status) error {
	lengths, err := f.gather(b.size() / f.view.etype.size)
	offset := 0
	if err = cmp.Or(err, f.allows(d), f.view.check(0, b.size())); err == nil {
		offset, err = f.shared.add(0)
	}
	// All have read the pointer before any goes on, and each then moves its own base by the same amount.
	if err := f.agree(err); err != nil {
		return err
	}
	for rank, length := range lengths {
		f.shared.base += length
		if rank < f.group.rank {
			offset += length
		}
	}
	return f.transfer(d, offset, b, status)
}
