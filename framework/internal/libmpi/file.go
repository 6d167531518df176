package libmpi

import (
	"cmp"
	"errors"
	"io/fs"
	"math/bits"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/mca/mca/framework/coll"
	"github.com/mca/mca/framework/internal/comm"
)

const (
	modeCreate        = 1   // MPI_MODE_CREATE
	modeRdonly        = 2   // MPI_MODE_RDONLY
	modeWronly        = 4   // MPI_MODE_WRONLY
	modeRdwr          = 8   // MPI_MODE_RDWR
	modeDeleteOnClose = 16  // MPI_MODE_DELETE_ON_CLOSE
	modeExcl          = 64  // MPI_MODE_EXCL
	modeAppend        = 128 // MPI_MODE_APPEND
	modeSequential    = 256 // MPI_MODE_SEQUENTIAL
)

// A File is a file that a group has opened. Each rank reads and writes its own part, through its own descriptor.
type File struct {
	object
	core  *comm.Comm // It is the file's own, so its collectives meet none of the program's.
	group *Group
	amode int
	path  string // It is absolute, since the program may change its directory.
	file  *os.File

	// Only collective calls change these.
	view   view
	atomic bool
	shared sharedPointer
	split  *Status // It is the outcome of a split collective that has begun.

	positionMu sync.Mutex
	position   int // It counts etypes.
}

var files = table[File]{noun: "file", null: FileNull, class: errFile}

// LookupFile returns a handle's file.
func LookupFile(h Handle) (*File, error) { return files.lookup(h) }

// FileOpen is MPI_File_open.
func FileOpen(c *Comm, name string, amode int, info *Info, file Out) (err error) {
	file.Set(int(FileNull))
	if err := c.requireIntra(); err != nil {
		return err
	}
	f := &File{group: c.group, amode: amode, view: view{etype: predefinedType("MPI_BYTE")}}
	f.view.filetype = f.view.etype
	if f.core, err = c.local.Dup(ctx); err != nil {
		return err
	}
	if err := f.open(withoutPrefix(name), info); err != nil {
		f.file.Close() // It may be nil.
		f.core.Close()
		return err
	}
	f.setErrhandler(noFile.getErrhandler())
	f.handle = files.add(f)
	file.Set(int(f.handle))
	return nil
}

// withoutPrefix removes the name of a file system, which programs give MPICH to choose its driver.
func withoutPrefix(name string) string {
	switch prefix, path, _ := strings.Cut(name, ":"); strings.ToLower(prefix) {
	case "ufs", "nfs", "lustre", "gpfs", "panfs", "xfs":
		return cmp.Or(path, name)
	}
	return name
}

func (f *File) open(path string, info *Info) (err error) {
	if err := cmp.Or(f.same("access mode", f.amode), checkAmode(f.amode)); err != nil {
		return err
	}
	flags := map[int]int{modeWronly: os.O_WRONLY, modeRdwr: os.O_RDWR}[f.amode&(modeWronly|modeRdwr)]
	// Rank 0 makes the file before the others look for it. They make it only if they have another file system.
	if f.amode&modeCreate != 0 {
		flags |= os.O_CREATE
	}
	if f.group.rank == 0 && f.amode&modeExcl != 0 && f.amode&modeCreate != 0 {
		flags |= os.O_EXCL
	}
	for _, first := range []bool{true, false} {
		if first == (f.group.rank == 0) {
			err = f.openOwn(path, flags, info)
		}
		if err := f.agree(err); err != nil {
			return err
		}
	}
	// Nobody can write before all have passed this collective, so all have seen the same size.
	tokens, err := f.gather(rand.Int())
	f.shared = sharedPointer{path: sharedPointerPath(f.path, tokens[0]), base: f.position}
	pointers.add(f.shared.path)
	return err
}

func checkAmode(amode int) error {
	switch {
	case bits.OnesCount(uint(amode&(modeRdonly|modeWronly|modeRdwr))) != 1:
		return errorf(errAmode, "the access mode must have one of MPI_MODE_RDONLY, MPI_MODE_WRONLY and MPI_MODE_RDWR")
	case amode&modeRdonly != 0 && amode&(modeCreate|modeExcl) != 0:
		return errorf(errAmode, "MPI_MODE_RDONLY cannot go with MPI_MODE_CREATE or MPI_MODE_EXCL")
	case amode&modeRdwr != 0 && amode&modeSequential != 0:
		return errorf(errAmode, "MPI_MODE_RDWR cannot go with MPI_MODE_SEQUENTIAL")
	}
	return nil
}

func (f *File) openOwn(path string, flags int, info *Info) (err error) {
	hint, _ := info.get("file_perm")
	permissions, err := strconv.ParseUint(hint, 8, 9)
	if err != nil { // A hint may be ignored.
		permissions = 0o666
	}
	if f.file, err = os.OpenFile(path, flags, fs.FileMode(permissions)); err != nil {
		return fileError(err)
	}
	status, err := f.file.Stat()
	switch {
	case err != nil:
		return fileError(err)
	case status.IsDir():
		return errorf(errBadFile, "%s is a directory", path)
	case f.amode&modeAppend != 0:
		f.position = int(status.Size())
	}
	if dir, err := os.Getwd(); err == nil && !strings.HasPrefix(path, "/") {
		path = dir + "/" + path // Cleaning it would mistake a ".." that follows a link.
	}
	f.path = path
	return nil
}

// fileError gives an error of the system's, which may be nil, its class.
func fileError(err error) error {
	if err == nil {
		return nil
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	classes := map[syscall.Errno]class{
		syscall.ENOENT: errNoSuchFile, syscall.EEXIST: errFileExists, syscall.EACCES: errAccess, syscall.EPERM: errAccess,
		syscall.EROFS: errReadOnly, syscall.ENOSPC: errNoSpace, syscall.EDQUOT: errQuota, syscall.ETXTBSY: errFileInUse,
		syscall.ENAMETOOLONG: errBadFile, syscall.EISDIR: errBadFile, syscall.ELOOP: errBadFile,
	}
	return &classError{cmp.Or(classes[errno], errIO), err}
}

// gather returns each rank's value. No rank returns before all have called it.
func (f *File) gather(value int) ([]int, error) {
	all := make([]int, f.core.Size())
	return all, share(f.core, coll.Allgather, 0, []int{value}, all)
}

// agree makes a collective call fail on all ranks if it has failed on one.
func (f *File) agree(own error) error {
	mine := success
	if own != nil {
		mine = classOf(own)
	}
	all, err := f.gather(int(mine))
	for rank, n := range all {
		if c := class(n); c != success && err == nil {
			err = errorf(c, "it failed on rank %d of the file's group: %s", rank, classes[c].text)
		}
	}
	return cmp.Or(own, err)
}

// same returns an error unless all ranks pass the same value.
func (f *File) same(name string, value int) error {
	all, err := f.gather(value)
	for rank, other := range all {
		if other != value && err == nil {
			err = errorf(errNotSame, "the %s is %d here, and %d on rank %d of the file's group", name, value, other, rank)
		}
	}
	return err
}

// once is a collective in which rank 0 acts for all, after they have all come and before any goes on.
func (f *File) once(invalid error, do func() error) (err error) {
	if err := f.agree(invalid); err != nil {
		return err
	}
	if f.group.rank == 0 {
		err = fileError(do())
	}
	return f.agree(err)
}

// FileClose is MPI_File_close.
func FileClose(file Out) error {
	f, err := files.lookup(Handle(file.get()))
	if err != nil {
		return err
	}
	// Closing hands the data to the file system, where any later open finds it.
	err = f.agree(fileError(f.file.Close()))
	removeErr := f.once(nil, func() error {
		f.shared.remove()
		if f.amode&modeDeleteOnClose != 0 {
			return os.Remove(f.path)
		}
		return nil
	})
	err = cmp.Or(err, removeErr, f.core.Close())
	pointers.forget(f.shared.path)
	f.dropErrhandler()
	files.remove(f.handle)
	file.Set(int(FileNull))
	return errorOn(&f.object, err)
}

// FileDelete is MPI_File_delete.
func FileDelete(name string, _ *Info) error {
	path := withoutPrefix(name)
	if err := syscall.Unlink(path); err != nil {
		return fileError(&fs.PathError{Op: "remove", Path: path, Err: err})
	}
	return nil
}

// FileGetSize is MPI_File_get_size.
func FileGetSize(f *File) (size int, err error) {
	status, err := f.file.Stat()
	if err != nil {
		return 0, fileError(err)
	}
	return int(status.Size()), nil
}

// FileSetSize is MPI_File_set_size.
func FileSetSize(f *File, size int) error {
	return f.once(f.checkNewSize(size), func() error { return f.file.Truncate(int64(size)) })
}

// FilePreallocate is MPI_File_preallocate.
func FilePreallocate(f *File, size int) error {
	return f.once(f.checkNewSize(size), func() error {
		end, err := FileGetSize(f)
		for zeros := make([]byte, pieceSize); end < size && err == nil; end += len(zeros) {
			_, err = f.file.WriteAt(zeros[:min(len(zeros), size-end)], int64(end))
		}
		return err
	})
}

func (f *File) checkNewSize(size int) (err error) {
	if size < 0 {
		err = errorf(errArg, "the size is %d, which is negative", size)
	}
	return cmp.Or(err, f.same("size", size), f.allows(writing), f.checkSeekable())
}

// FileSync is MPI_File_sync.
func FileSync(f *File) error {
	if err := f.file.Sync(); !errors.Is(err, syscall.EINVAL) { // A device has nothing to write out.
		return fileError(err)
	}
	return nil
}

// FileSetAtomicity is MPI_File_set_atomicity.
func FileSetAtomicity(f *File, flag int) error {
	f.atomic = flag != 0
	return f.same("flag", min(1, max(flag, -flag)))
}

// FileGetAtomicity is MPI_File_get_atomicity.
func FileGetAtomicity(f *File) (flag bool) { return f.atomic }

// FileGetAmode is MPI_File_get_amode.
func FileGetAmode(f *File) (amode int) { return f.amode }

// FileGetGroup is MPI_File_get_group.
func FileGetGroup(f *File) (group Handle) { return f.group.publish() }

// FileSetInfo is MPI_File_set_info. No hint has any effect on an open file.
func FileSetInfo(*File, *Info) {}

// FileGetInfo is MPI_File_get_info.
func FileGetInfo(f *File) (info Handle) {
	return infos.add(&Info{hints: []hint{{"filename", truncate(f.file.Name(), maxInfoValue)}}})
}
