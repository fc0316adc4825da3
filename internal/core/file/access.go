package file

import (
	"cmp"
	"context"
	"sync"

	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/engine"
	"github.com/tutti-mpi/tutti/internal/fault"
)

// A Pointer says where an access starts.
type Pointer uint8

// The pointers. A collective access at the shared one goes in the order of the ranks.
const (
	Explicit Pointer = iota // at the access's Offset
	Individual
	Shared
)

// An Access is one call's read or write.
type Access struct {
	Write, Collective bool
	At                Pointer
	Offset            int
	Buffer            datatype.Buffer
	Convert           Converter // if the view's representation is the program's
	Refusal           error     // the caller's own objection, of which the ranks of a collective must hear
}

// A transfer is an access whose place is known.
type transfer struct {
	Access
	view  *view
	span  span
	data  datatype.Buffer // its stream is the bytes of the span
	scale *datatype.Scale // if that is a converted copy of the Buffer
}

// Do makes an access, and returns how many bytes of its buffer it has moved. That is fewer than
// all only after an error, or for a read that has met the end of the file.
func (f *File) Do(ctx context.Context, a Access) (int, error) {
	err := f.check()
	if err == nil && a.Collective {
		err = f.collectives.wait(ctx)
	}
	if err != nil {
		return 0, err
	}
	t := transfer{Access: a}
	t.Refusal = f.prepare(ctx, &t)
	return f.run(ctx, &t)
}

// promptBytes is the size up to which an access takes less time than handing it to a goroutine.
const promptBytes = 64 << 10

// Start starts an access, which must not be both collective and at the shared pointer. The
// pointers move at once. Any error is the request's, and has gone through explain.
func (f *File) Start(a Access, explain func(error) error) engine.Handle {
	ctx := context.Background()
	t := &transfer{Access: a}
	if t.Refusal = cmp.Or(f.check(), a.Refusal); t.Refusal == nil {
		t.Refusal = f.prepare(ctx, t)
	}
	request := f.comm.Engine.NewEvent()
	finish := func() {
		n, err := f.run(ctx, t)
		if err != nil {
			err = explain(err)
		}
		request.Finish(n, err)
	}
	if a.Convert != nil || f.closed.Load() {
		t.Collective = false // it runs here, and so must not wait for other ranks
	}
	switch {
	case t.Collective:
		f.collectives.add(finish)
	case a.Convert != nil || t.span.len() <= promptBytes && !f.Atomic():
		finish()
	default:
		f.independents.add(finish)
	}
	return request
}

// prepare checks a transfer, finds its span and advances its pointer.
func (f *File) prepare(ctx context.Context, t *transfer) error {
	t.view, t.data = f.currentView(), t.Buffer
	etypes, err := f.measure(t)
	offset := t.Offset
	switch {
	case t.At == Shared && t.Collective:
		var failure error
		offset, failure = f.claimInOrder(ctx, etypes)
		err = cmp.Or(err, failure)
	case err != nil:
	case t.At == Shared:
		offset, err = f.addShared(ctx, etypes)
	case t.At == Individual:
		f.mu.Lock()
		offset = f.pointer
		f.pointer += etypes
		f.mu.Unlock()
	}
	if err == nil {
		t.span, err = t.view.span(offset, t.data.Len())
	}
	return err
}

// measure returns the number of etypes in a transfer.
func (f *File) measure(t *transfer) (int, error) {
	err := cmp.Or(t.Refusal, f.permits(t.Write))
	if err == nil && t.At != Shared {
		err = f.seekable()
	}
	if err == nil && t.view.Representation != nil {
		err = t.encode()
	}
	n, unit := t.data.Len(), t.view.unit
	switch {
	case err != nil || n == 0:
		return 0, err
	case unit == 0 || n%unit != 0:
		return 0, fault.New(fault.Type, "the access has %d bytes, which is no multiple of the etype's %d", n, unit)
	}
	return n / unit, nil
}

func (f *File) run(ctx context.Context, t *transfer) (n int, err error) {
	if t.Collective {
		n, err = f.together(ctx, t)
	} else if err = t.Refusal; err == nil {
		n, err = f.alone(t)
	}
	n, failure := t.decode(n)
	return n, cmp.Or(err, failure)
}

// A queue runs tasks in the background, one after another.
type queue struct {
	mu   sync.Mutex
	last chan struct{} // closed when the last task has ended; nil if there was none
}

func (q *queue) add(task func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	previous, done := q.last, make(chan struct{})
	q.last = done
	go func() {
		defer close(done)
		if previous != nil {
			<-previous
		}
		task()
	}()
}

// wait returns when the tasks added so far have ended.
func (q *queue) wait(ctx context.Context) error {
	q.mu.Lock()
	last := q.last
	q.mu.Unlock()
	if last == nil {
		return nil
	}
	select {
	case <-last:
	case <-ctx.Done():
	}
	select {
	case <-last:
		return nil
	default:
		return fault.New(fault.Canceled, "%w", context.Cause(ctx))
	}
}
