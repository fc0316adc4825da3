package handler

import (
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/core/file"
	"github.com/tutti-mpi/tutti/internal/engine"
	"github.com/tutti-mpi/tutti/internal/fault"
)

// A way is one of the kinds of access: its direction, its pointer, and whether it is collective.
type way uint8

const (
	reading way = 0
	writing way = 1 << iota
	collectively
	atIndividual
	atShared
)

func (f *File) access(w way, offset int, buf unsafe.Pointer, count int, t *Type) file.Access {
	a := file.Access{Write: w&writing != 0, Collective: w&collectively != 0, Offset: offset}
	switch {
	case w&atIndividual != 0:
		a.At = file.Individual
	case w&atShared != 0:
		a.At = file.Shared
	}
	a.Buffer, a.Refusal = t.buffer(buf, count)
	a.Convert = f.view.Load().datarep.converter(a.Write, a.Buffer, t)
	return a
}

func (f *File) do(w way, offset int, buf unsafe.Pointer, count int, t *Type, s status) error {
	n, err := f.Do(forever, f.access(w, offset, buf, count, t))
	s.setMoved(n)
	return err
}

func (s status) setMoved(bytes int) {
	moved := engine.Empty()
	moved.Bytes = bytes
	s.set(moved)
}

func (f *File) start(w way, offset int, buf unsafe.Pointer, count int, t *Type) (*Request, error) {
	a := f.access(w, offset, buf, count, t)
	if a.Refusal != nil && !a.Collective {
		return nil, a.Refusal
	}
	v := f.verdict()
	return newRequest(nil, f.Start(a, func(err error) error { return blamed{err, v} })), nil
}

// A split is a split collective that has begun. The standard lets the first call do all the work.
type split struct {
	way   way
	bytes int
	err   error
}

func (f *File) begin(w way, offset int, buf unsafe.Pointer, count int, t *Type) error {
	if f.split != nil {
		return fault.New(fault.IO, "another split collective has begun and not ended")
	}
	n, err := f.Do(forever, f.access(w, offset, buf, count, t))
	f.split = &split{w, n, err}
	return nil
}

func (f *File) end(w way, s status) error {
	begun := f.split
	if begun == nil || begun.way != w {
		return fault.New(fault.IO, "no split collective of this kind has begun")
	}
	f.split = nil
	s.setMoved(begun.bytes)
	return begun.err
}

func mpiFileRead(f *File, buf unsafe.Pointer, count int, t *Type, s status) error {
	return f.do(reading|atIndividual, 0, buf, count, t, s)
}

func mpiFileIread(f *File, buf unsafe.Pointer, count int, t *Type) (*Request, error) {
	return f.start(reading|atIndividual, 0, buf, count, t)
}

func mpiFileReadAt(f *File, offset int, buf unsafe.Pointer, count int, t *Type, s status) error {
	return f.do(reading, offset, buf, count, t, s)
}

func mpiFileIreadAt(f *File, offset int, buf unsafe.Pointer, count int, t *Type) (*Request, error) {
	return f.start(reading, offset, buf, count, t)
}

func mpiFileReadShared(f *File, buf unsafe.Pointer, count int, t *Type, s status) error {
	return f.do(reading|atShared, 0, buf, count, t, s)
}

func mpiFileIreadShared(f *File, buf unsafe.Pointer, count int, t *Type) (*Request, error) {
	return f.start(reading|atShared, 0, buf, count, t)
}

func mpiFileReadAll(f *File, buf unsafe.Pointer, count int, t *Type, s status) error {
	return f.do(reading|atIndividual|collectively, 0, buf, count, t, s)
}

func mpiFileIreadAll(f *File, buf unsafe.Pointer, count int, t *Type) (*Request, error) {
	return f.start(reading|atIndividual|collectively, 0, buf, count, t)
}

func mpiFileReadAllBegin(f *File, buf unsafe.Pointer, count int, t *Type) error {
	return f.begin(reading|atIndividual|collectively, 0, buf, count, t)
}

func mpiFileReadAllEnd(f *File, _ unsafe.Pointer, s status) error {
	return f.end(reading|atIndividual|collectively, s)
}

func mpiFileReadAtAll(f *File, offset int, buf unsafe.Pointer, count int, t *Type, s status) error {
	return f.do(reading|collectively, offset, buf, count, t, s)
}

func mpiFileIreadAtAll(f *File, offset int, buf unsafe.Pointer, count int, t *Type) (*Request, error) {
	return f.start(reading|collectively, offset, buf, count, t)
}

func mpiFileReadAtAllBegin(f *File, offset int, buf unsafe.Pointer, count int, t *Type) error {
	return f.begin(reading|collectively, offset, buf, count, t)
}

func mpiFileReadAtAllEnd(f *File, _ unsafe.Pointer, s status) error {
	return f.end(reading|collectively, s)
}

func mpiFileReadOrdered(f *File, buf unsafe.Pointer, count int, t *Type, s status) error {
	return f.do(reading|atShared|collectively, 0, buf, count, t, s)
}

func mpiFileReadOrderedBegin(f *File, buf unsafe.Pointer, count int, t *Type) error {
	return f.begin(reading|atShared|collectively, 0, buf, count, t)
}

func mpiFileReadOrderedEnd(f *File, _ unsafe.Pointer, s status) error {
	return f.end(reading|atShared|collectively, s)
}

func mpiFileWrite(f *File, buf unsafe.Pointer, count int, t *Type, s status) error {
	return f.do(writing|atIndividual, 0, buf, count, t, s)
}

func mpiFileIwrite(f *File, buf unsafe.Pointer, count int, t *Type) (*Request, error) {
	return f.start(writing|atIndividual, 0, buf, count, t)
}

func mpiFileWriteAt(f *File, offset int, buf unsafe.Pointer, count int, t *Type, s status) error {
	return f.do(writing, offset, buf, count, t, s)
}

func mpiFileIwriteAt(f *File, offset int, buf unsafe.Pointer, count int, t *Type) (*Request, error) {
	return f.start(writing, offset, buf, count, t)
}

func mpiFileWriteShared(f *File, buf unsafe.Pointer, count int, t *Type, s status) error {
	return f.do(writing|atShared, 0, buf, count, t, s)
}

func mpiFileIwriteShared(f *File, buf unsafe.Pointer, count int, t *Type) (*Request, error) {
	return f.start(writing|atShared, 0, buf, count, t)
}

func mpiFileWriteAll(f *File, buf unsafe.Pointer, count int, t *Type, s status) error {
	return f.do(writing|atIndividual|collectively, 0, buf, count, t, s)
}

func mpiFileIwriteAll(f *File, buf unsafe.Pointer, count int, t *Type) (*Request, error) {
	return f.start(writing|atIndividual|collectively, 0, buf, count, t)
}

func mpiFileWriteAllBegin(f *File, buf unsafe.Pointer, count int, t *Type) error {
	return f.begin(writing|atIndividual|collectively, 0, buf, count, t)
}

func mpiFileWriteAllEnd(f *File, _ unsafe.Pointer, s status) error {
	return f.end(writing|atIndividual|collectively, s)
}

func mpiFileWriteAtAll(f *File, offset int, buf unsafe.Pointer, count int, t *Type, s status) error {
	return f.do(writing|collectively, offset, buf, count, t, s)
}

func mpiFileIwriteAtAll(f *File, offset int, buf unsafe.Pointer, count int, t *Type) (*Request, error) {
	return f.start(writing|collectively, offset, buf, count, t)
}

func mpiFileWriteAtAllBegin(f *File, offset int, buf unsafe.Pointer, count int, t *Type) error {
	return f.begin(writing|collectively, offset, buf, count, t)
}

func mpiFileWriteAtAllEnd(f *File, _ unsafe.Pointer, s status) error {
	return f.end(writing|collectively, s)
}

func mpiFileWriteOrdered(f *File, buf unsafe.Pointer, count int, t *Type, s status) error {
	return f.do(writing|atShared|collectively, 0, buf, count, t, s)
}

func mpiFileWriteOrderedBegin(f *File, buf unsafe.Pointer, count int, t *Type) error {
	return f.begin(writing|atShared|collectively, 0, buf, count, t)
}

func mpiFileWriteOrderedEnd(f *File, _ unsafe.Pointer, s status) error {
	return f.end(writing|atShared|collectively, s)
}
