package mpi

import (
	"context"
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/engine"
	"github.com/tutti-mpi/tutti/internal/fault"
)

// Status describes a message that was received or probed, or a request that was canceled.
type Status struct {
	Source, Tag int
	Bytes       int  // the size of the message; [Count] gives it in elements
	Canceled    bool // by [Request.Cancel], so that nothing was transferred
}

// Count returns the number of whole elements of type T in a message.
func Count[T any](s Status) int {
	var element T
	return s.Bytes / max(int(unsafe.Sizeof(element)), 1)
}

// A Request is an operation in progress. Its buffers must be left alone until a wait or
// test has reported it complete. That ends the request, and any further use of it or of a
// copy is an error; only a persistent request lives on, to be started again.
//
// The zero Request is always complete. The functions that take several requests set those
// that they end to zero.
type Request struct{ h engine.Handle }

func handles(reqs []Request) []engine.Handle {
	return unsafe.Slice((*engine.Handle)(unsafe.Pointer(unsafe.SliceData(reqs))), len(reqs))
}

// named gives an error the name of a call, unless it has that of the one that started it.
func named(op string, err error) error {
	if e, ok := err.(*Error); err == nil || ok && e.Op != "" { //nolint:errorlint // the engine wraps none
		return err
	}
	return fault.In(op, "", err)
}

// Wait waits for the request to complete. If ctx ends first, the request stays pending.
func (r Request) Wait(ctx context.Context) (Status, error) {
	if tools := toolsOf(r); tools != nil {
		var status engine.Status
		h := r.h
		err := observeWait(tools, "Wait", func() (err error) { status, err = h.Wait(ctx); return err })
		return Status(status), err
	}
	status, err := r.h.Wait(ctx)
	return Status(status), named("Wait", err)
}

// Test reports whether the request is complete, without waiting.
func (r Request) Test() (status Status, done bool, err error) {
	o, done := r.h.Test(true)
	return Status(o.Status), done, named("Test", o.Err)
}

// Cancel withdraws a send or receive, unless it has been matched already. The request must
// still be waited for, and its status says whether it was canceled.
func (r Request) Cancel() error { return named("Cancel", r.h.Cancel()) }

// Start starts a persistent request.
func (r Request) Start() error { return named("Start", r.h.Start()) }

// Close frees a request. One that is pending goes on to complete unobserved.
func (r Request) Close() error { return named("Close", r.h.Free()) }

// StartAll starts persistent requests, in order, and stops at the first error.
func StartAll(reqs ...Request) error {
	for _, r := range reqs {
		if err := r.h.Start(); err != nil {
			return named("StartAll", err)
		}
	}
	return nil
}

// WaitAll waits for all the requests, and returns the first error. If ctx ends, or one
// fails for any reason but truncation, it returns early and the others may be pending.
func WaitAll(ctx context.Context, reqs ...Request) error {
	if tools := toolsOf(reqs...); tools != nil {
		return observeWait(tools, "WaitAll", func() error { return engine.WaitAll(ctx, handles(reqs), nil) })
	}
	return named("WaitAll", engine.WaitAll(ctx, handles(reqs), nil))
}

// TestAll reports whether all the requests are complete, and only then ends them.
func TestAll(reqs ...Request) (done bool, err error) {
	done, err = engine.TestAll(handles(reqs), nil, true)
	return done, named("TestAll", err)
}

// WaitAny waits for one of the requests, and returns its index, status and error. The
// index is -1 if ctx ends, or if none is active: all are zero or not started.
func WaitAny(ctx context.Context, reqs ...Request) (index int, status Status, err error) {
	return findAny(ctx, "WaitAny", reqs, true)
}

// TestAny is [WaitAny] without the wait: the index is -1 if no request is complete.
func TestAny(reqs ...Request) (index int, status Status, err error) {
	return findAny(context.Background(), "TestAny", reqs, false)
}

func findAny(ctx context.Context, op string, reqs []Request, wait bool) (int, Status, error) {
	index, found := -1, engine.Outcome{Status: engine.Empty()}
	_, _, err := engine.Some(ctx, handles(reqs), engine.Search{
		Wait: wait, Collect: true, Most: 1,
		Found: func(i int, o engine.Outcome) { index, found = i, o },
	})
	if err == nil {
		err = found.Err
	}
	return index, Status(found.Status), named(op, err)
}

// A Completion is how one of several requests ended.
type Completion struct {
	Index int
	Status
	Err error
}

// WaitSome waits until at least one of the requests is complete, and appends all that are
// to dst. It appends nothing if none is active. The error is the first among them, or the
// context's.
func WaitSome(ctx context.Context, dst []Completion, reqs ...Request) ([]Completion, error) {
	return findSome(ctx, "WaitSome", dst, reqs, true)
}

// TestSome is [WaitSome] without the wait.
func TestSome(dst []Completion, reqs ...Request) ([]Completion, error) {
	return findSome(context.Background(), "TestSome", dst, reqs, false)
}

func findSome(ctx context.Context, op string, dst []Completion, reqs []Request, wait bool) ([]Completion, error) {
	var first error
	_, _, err := engine.Some(ctx, handles(reqs), engine.Search{
		Wait: wait, Collect: true, Most: len(reqs),
		Found: func(i int, o engine.Outcome) {
			dst = append(dst, Completion{i, Status(o.Status), named(op, o.Err)})
			if first == nil {
				first = o.Err
			}
		},
	})
	if err == nil {
		err = first
	}
	return dst, named(op, err)
}
