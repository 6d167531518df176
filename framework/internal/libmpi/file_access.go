package libmpi

// These are the standard's ways to read and write, by where they start and how they end. A collective call that
// uses no shared pointer needs nothing from the other ranks, so it is the same as the independent one.

// FileReadAt is MPI_File_read_at.
func FileReadAt(f *File, offset int, b Buffer, status *Status) error {
	return f.atOffset(reading, offset, b, status)
}

// FileIreadAt is MPI_File_iread_at.
func FileIreadAt(f *File, offset int, b Buffer) (request Handle, err error) {
	return f.atOnce(func(s *Status) error { return f.atOffset(reading, offset, b, s) })
}

// FileReadAtAll is MPI_File_read_at_all.
func FileReadAtAll(f *File, offset int, b Buffer, status *Status) error {
	return f.atOffset(reading, offset, b, status)
}

// FileIreadAtAll is MPI_File_iread_at_all.
func FileIreadAtAll(f *File, offset int, b Buffer) (request Handle, err error) {
	return f.atOnce(func(s *Status) error { return f.atOffset(reading, offset, b, s) })
}

// FileReadAtAllBegin is MPI_File_read_at_all_begin.
func FileReadAtAllBegin(f *File, offset int, b Buffer) error {
	return f.beginSplit(func(s *Status) error { return f.atOffset(reading, offset, b, s) })
}

// FileReadAtAllEnd is MPI_File_read_at_all_end.
func FileReadAtAllEnd(f *File, _ Pointer, status *Status) error { return f.endSplit(status) }

// FileRead is MPI_File_read.
func FileRead(f *File, b Buffer, status *Status) error { return f.atPosition(reading, b, status) }

// FileIread is MPI_File_iread.
func FileIread(f *File, b Buffer) (request Handle, err error) {
	return f.atOnce(func(s *Status) error { return f.atPosition(reading, b, s) })
}

// FileReadAll is MPI_File_read_all.
func FileReadAll(f *File, b Buffer, status *Status) error {
	return f.atPosition(reading, b, status)
}

// FileIreadAll is MPI_File_iread_all.
func FileIreadAll(f *File, b Buffer) (request Handle, err error) {
	return f.atOnce(func(s *Status) error { return f.atPosition(reading, b, s) })
}

// FileReadAllBegin is MPI_File_read_all_begin.
func FileReadAllBegin(f *File, b Buffer) error {
	return f.beginSplit(func(s *Status) error { return f.atPosition(reading, b, s) })
}

// FileReadAllEnd is MPI_File_read_all_end.
func FileReadAllEnd(f *File, _ Pointer, status *Status) error { return f.endSplit(status) }

// FileReadShared is MPI_File_read_shared.
func FileReadShared(f *File, b Buffer, status *Status) error {
	return f.atShared(reading, b, status)
}

// FileIreadShared is MPI_File_iread_shared.
func FileIreadShared(f *File, b Buffer) (request Handle, err error) {
	return f.atOnce(func(s *Status) error { return f.atShared(reading, b, s) })
}

// FileReadOrdered is MPI_File_read_ordered.
func FileReadOrdered(f *File, b Buffer, status *Status) error {
	return f.inOrder(reading, b, status)
}

// FileReadOrderedBegin is MPI_File_read_ordered_begin.
func FileReadOrderedBegin(f *File, b Buffer) error {
	return f.beginSplit(func(s *Status) error { return f.inOrder(reading, b, s) })
}

// FileReadOrderedEnd is MPI_File_read_ordered_end.
func FileReadOrderedEnd(f *File, _ Pointer, status *Status) error { return f.endSplit(status) }

// FileWriteAt is MPI_File_write_at.
func FileWriteAt(f *File, offset int, b Buffer, status *Status) error {
	return f.atOffset(writing, offset, b, status)
}

// FileIwriteAt is MPI_File_iwrite_at.
func FileIwriteAt(f *File, offset int, b Buffer) (request Handle, err error) {
	return f.atOnce(func(s *Status) error { return f.atOffset(writing, offset, b, s) })
}

// FileWriteAtAll is MPI_File_write_at_all.
func FileWriteAtAll(f *File, offset int, b Buffer, status *Status) error {
	return f.atOffset(writing, offset, b, status)
}

// FileIwriteAtAll is MPI_File_iwrite_at_all.
func FileIwriteAtAll(f *File, offset int, b Buffer) (request Handle, err error) {
	return f.atOnce(func(s *Status) error { return f.atOffset(writing, offset, b, s) })
}

// FileWriteAtAllBegin is MPI_File_write_at_all_begin.
func FileWriteAtAllBegin(f *File, offset int, b Buffer) error {
	return f.beginSplit(func(s *Status) error { return f.atOffset(writing, offset, b, s) })
}

// FileWriteAtAllEnd is MPI_File_write_at_all_end.
func FileWriteAtAllEnd(f *File, _ Pointer, status *Status) error { return f.endSplit(status) }

// FileWrite is MPI_File_write.
func FileWrite(f *File, b Buffer, status *Status) error { return f.atPosition(writing, b, status) }

// FileIwrite is MPI_File_iwrite.
func FileIwrite(f *File, b Buffer) (request Handle, err error) {
	return f.atOnce(func(s *Status) error { return f.atPosition(writing, b, s) })
}

// FileWriteAll is MPI_File_write_all.
func FileWriteAll(f *File, b Buffer, status *Status) error {
	return f.atPosition(writing, b, status)
}

// FileIwriteAll is MPI_File_iwrite_all.
func FileIwriteAll(f *File, b Buffer) (request Handle, err error) {
	return f.atOnce(func(s *Status) error { return f.atPosition(writing, b, s) })
}

// FileWriteAllBegin is MPI_File_write_all_begin.
func FileWriteAllBegin(f *File, b Buffer) error {
	return f.beginSplit(func(s *Status) error { return f.atPosition(writing, b, s) })
}

// FileWriteAllEnd is MPI_File_write_all_end.
func FileWriteAllEnd(f *File, _ Pointer, status *Status) error { return f.endSplit(status) }

// FileWriteShared is MPI_File_write_shared.
func FileWriteShared(f *File, b Buffer, status *Status) error {
	return f.atShared(writing, b, status)
}

// FileIwriteShared is MPI_File_iwrite_shared.
func FileIwriteShared(f *File, b Buffer) (request Handle, err error) {
	return f.atOnce(func(s *Status) error { return f.atShared(writing, b, s) })
}

// FileWriteOrdered is MPI_File_write_ordered.
func FileWriteOrdered(f *File, b Buffer, status *Status) error {
	return f.inOrder(writing, b, status)
}

// FileWriteOrderedBegin is MPI_File_write_ordered_begin.
func FileWriteOrderedBegin(f *File, b Buffer) error {
	return f.beginSplit(func(s *Status) error { return f.inOrder(writing, b, s) })
}

// FileWriteOrderedEnd is MPI_File_write_ordered_end.
func FileWriteOrderedEnd(f *File, _ Pointer, status *Status) error { return f.endSplit(status) }
