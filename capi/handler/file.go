package handler

import (
	"cmp"
	"io"
	"strings"
	"sync/atomic"

	"github.com/tutti-mpi/tutti/internal/core/file"
	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/fault"
)

// A File is an open file.
type File struct {
	object
	errorPolicy
	*file.File
	session *Session
	view    atomic.Pointer[fileView]
	split   *split // or nil
}

// A fileView is the program's own terms for a view.
type fileView struct {
	etype, filetype *Type
	datarep         *datarep
}

var (
	files table[File, *File]

	noFile         *File       // MPI_FILE_NULL
	nullFilePolicy errorPolicy // its error handler, with which each file starts
)

func (f *File) policy() *errorPolicy {
	if f == nil {
		return &nullFilePolicy
	}
	return &f.errorPolicy
}

func (f *File) errhandler() *Errhandler { return cmp.Or(f.policy().chosen.Load(), &errorsReturn) }

func (f *File) verdict() verdict {
	if f == nil {
		return verdict{handler: f.errhandler(), handle: int(files.null)}
	}
	return verdict{f.errhandler(), f.word(), f.Name}
}

func mpiFileSetErrhandler(f *File, h *Errhandler) error { return f.policy().choose(h, fault.File) }
func mpiFileGetErrhandler(f *File) (*Errhandler, error) { return f.errhandler(), nil }
func mpiFileCallErrhandler(_ *File, code int) error     { return raisedCode{programCode(code)} }

// pathOf drops a prefix with which programs written for MPICH name the kind of file system.
func pathOf(name string) string {
	switch kind, path, found := strings.Cut(name, ":"); kind {
	case "ufs", "nfs", "lustre", "gpfs":
		if found {
			return path
		}
	}
	return name
}

func mpiFileOpen(c *Comm, name string, amode int, in *Info) (*File, error) {
	var mode file.Mode
	rest := amode
	for _, bit := range amodeConstants {
		if amode&bit.value() != 0 {
			mode, rest = mode|file.Mode(bit.std), rest&^bit.value()
		}
	}
	if rest != 0 {
		return nil, fault.New(fault.Amode, "amode is %#x", amode)
	}
	core, err := file.Open(forever, c.Comm, pathOf(name), mode, in.hints())
	if err != nil {
		return nil, err
	}
	f := &File{File: core, session: c.session}
	f.chosen.Store(nullFilePolicy.chosen.Load())
	f.view.Store(&fileView{namedTypes[datatype.Byte], namedTypes[datatype.Byte], &nativeDatarep})
	return f, nil
}

// mpiFileClose frees the handle even if it fails, since the file is closed all the same.
func mpiFileClose(handle array) error {
	f, err := files.get(handle.get(0), handle.name)
	if err != nil {
		return err
	}
	err = f.Close(forever)
	if f.split != nil {
		err = cmp.Or(err, f.split.err)
	}
	err = blame(f, err)
	files.release(f)
	files.put(handle.start, nil)
	return err
}

func mpiFileDelete(name string, _ *Info) error { return file.Delete(pathOf(name)) }

func mpiFileGetAmode(f *File) (amode int, err error) {
	for _, bit := range amodeConstants {
		if int(f.Mode)&bit.std != 0 {
			amode |= bit.value()
		}
	}
	return amode, nil
}

func mpiFileGetGroup(f *File) (*Group, error) { return newGroup(f.session, f.Comm().Local), nil }
func mpiFileGetInfo(f *File) (*Info, error)   { return newInfo(append(f.Hints(), memoryKinds)...), nil }

func mpiFileSetInfo(f *File, in *Info) error {
	f.SetHints(in.hints())
	return nil
}

func mpiFileGetSize(f *File) (int, error)          { return f.Size() }
func mpiFileSetSize(f *File, size int) error       { return f.SetSize(forever, size) }
func mpiFilePreallocate(f *File, size int) error   { return f.Preallocate(forever, size) }
func mpiFileSync(f *File) error                    { return f.Sync(forever) }
func mpiFileGetAtomicity(f *File) (bool, error)    { return f.Atomic(), nil }
func mpiFileSetAtomicity(f *File, flag bool) error { return f.SetAtomic(forever, flag) }

func mpiFileSetView(f *File, disp int, etype, filetype *Type, name string, in *Info) error {
	rep, refusal := findDatarep(name)
	view := file.View{Disp: disp, Etype: etype.Type, Filetype: filetype.Type, Representation: rep.inFile}
	view.AtShared = disp == displacementConstants.out(stdDisplacementCurrent)
	if err := f.SetView(forever, view, cmp.Or(refusal, etype.checkUse(0), filetype.checkUse(0))); err != nil {
		return err
	}
	f.view.Store(&fileView{etype, filetype, rep})
	return mpiFileSetInfo(f, in)
}

func mpiFileGetView(f *File, name address) (disp int, etype, filetype *Type, err error) {
	v := f.view.Load()
	_, err = name.setText(v.datarep.name, stdMaxDatarepString, "datarep")
	return f.View().Disp, v.etype.twin(), v.filetype.twin(), err
}

func mpiFileGetTypeExtent(f *File, t *Type) (int, error)    { return f.Extent(t.Type) }
func mpiFileGetByteOffset(f *File, offset int) (int, error) { return f.Place(offset) }
func mpiFileGetPosition(f *File) (int, error)               { return f.Position() }
func mpiFileGetPositionShared(f *File) (int, error)         { return f.SharedPosition(forever) }
func mpiFileSeek(f *File, offset, whence int) error         { return f.SeekOwn(offset, whenceOf(whence)) }

func mpiFileSeekShared(f *File, offset, whence int) error {
	return f.SeekShared(forever, offset, whenceOf(whence))
}

func whenceOf(std int) int {
	switch std {
	case stdSeekCur:
		return io.SeekCurrent
	case stdSeekEnd:
		return io.SeekEnd
	}
	return io.SeekStart
}
