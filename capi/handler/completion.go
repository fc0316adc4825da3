package handler

import (
	"cmp"
	"slices"
	"sync"

	"github.com/tutti-mpi/tutti/internal/engine"
	"github.com/tutti-mpi/tutti/internal/fault"
)

// report tells the program how a request ended. If the core is finished with it, report
// also releases the request, and stores the null handle at the given address, if any.
func (r *Request) report(o *engine.Outcome, s status, finished bool, handle address) error {
	err, general := o.Err, r.general
	s.set(o.Status)
	if general != nil {
		err = general.query(s)
	}
	if err != nil {
		err = blame(r.comm, err)
	}
	if finished {
		requests.release(r)
		if handle != 0 {
			requests.write(handle, requests.null)
		}
		if general != nil {
			err = cmp.Or(general.free(), err)
		}
	}
	return err
}

func mpiWait(handle array, s status) error {
	r, err := requests.getOrNull(handle.get(0), handle.name)
	if r == nil {
		s.setEmpty()
		return err
	}
	return r.wait(s, handle.start)
}

func (r *Request) wait(s status, handle address) error {
	var o engine.Outcome
	core := r.core
	o.Status, o.Err = core.Wait(forever)
	return r.report(&o, s, core.Null(), handle)
}

func mpiTest(handle array, s status) (bool, error) {
	r, err := requests.getOrNull(handle.get(0), handle.name)
	if err != nil {
		return false, err
	}
	return r.test(s, true, handle.start)
}

func mpiRequestGetStatus(r *Request, s status) (bool, error) { return r.test(s, false, 0) }

// test accepts the nil that stands for the null request.
func (r *Request) test(s status, collect bool, handle address) (bool, error) {
	if r == nil {
		s.setEmpty()
		return true, nil
	}
	core := r.core
	o, done := core.Test(collect)
	if !done {
		return false, nil
	}
	return true, r.report(&o, s, core.Null(), handle)
}

// A batch holds an array of requests for the length of one call.
type batch struct {
	handles  array
	requests []*Request // nil for a null handle
	cores    []engine.Handle
	outcomes []engine.Outcome
	found    []int                     // the index of each outcome, when only some are wanted
	note     func(int, engine.Outcome) // appends to those two
}

var batches = sync.Pool{New: func() any {
	b := new(batch)
	b.note = func(index int, o engine.Outcome) {
		b.found, b.outcomes = append(b.found, index), append(b.outcomes, o)
	}
	return b
}}

// loadBatch returns a batch that the caller puts back in batches.
func loadBatch(handles array, count int) (*batch, error) {
	if err := handles.check(count); err != nil {
		return nil, err
	}
	b := batches.Get().(*batch)
	b.handles, b.outcomes, b.found = handles, b.outcomes[:0], b.found[:0]
	b.requests, b.cores = resize(b.requests, count), resize(b.cores, count)
	for i := range count {
		word := handles.get(i)
		r := requests.find(word)
		switch b.requests[i] = r; {
		case r != nil:
			b.cores[i] = r.core
		case uint32(word) == requests.null:
			b.cores[i] = engine.Handle{}
		default:
			return nil, requests.invalid(word, handles.element(i))
		}
	}
	return b, nil
}

// resize returns a slice of n elements, whose values are left over from any earlier use.
func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// report is Request.report for the nth outcome.
func (b *batch) report(n int, s status) error {
	i := n
	if len(b.found) > 0 {
		i = b.found[n]
	}
	o, r := &b.outcomes[n], b.requests[i]
	switch {
	case r == nil:
		s.setEmpty()
		return nil
	case o.Err != nil && o.Err == error(fault.Pending): //nolint:errorlint // the engine gives the bare class
		return o.Err
	}
	return r.report(o, s, b.cores[i].Null(), b.handles.at(i))
}

// reportAll reports every outcome. If any is a failure, each status gets an error code.
func (b *batch) reportAll(statuses status) (first error) {
	marked := 0 // the statuses below this one have their code
	for n := range b.outcomes {
		err := b.report(n, statuses.at(n))
		if err == nil {
			continue
		}
		for ; marked < n; marked++ {
			statuses.at(marked).setCode(stdSuccess)
		}
		marked++
		if err == error(fault.Pending) { //nolint:errorlint // as above
			statuses.at(n).setCode(classConstants.out(stdErrPending))
			continue
		}
		statuses.at(n).setCode(codeFor(err, describe(err)))
		if first == nil {
			first = blamed{fault.New(fault.InStatus, "%s", describe(err)), verdictOn(err)}
		}
	}
	for ; first != nil && marked < len(b.outcomes); marked++ {
		statuses.at(marked).setCode(stdSuccess)
	}
	return first
}

func mpiWaitall(count int, handles array, statuses status) error {
	b, err := loadBatch(handles, count)
	if err != nil {
		return err
	}
	defer batches.Put(b)
	b.outcomes = resize(b.outcomes, count)
	err = engine.WaitAll(forever, b.cores, b.outcomes)
	return cmp.Or(b.reportAll(statuses), err)
}

func testAll(count int, handles array, statuses status, collect bool) (bool, error) {
	b, err := loadBatch(handles, count)
	if err != nil {
		return false, err
	}
	defer batches.Put(b)
	b.outcomes = resize(b.outcomes, count)
	if done, _ := engine.TestAll(b.cores, b.outcomes, collect); !done { // the outcomes hold any error
		return false, nil
	}
	return true, b.reportAll(statuses)
}

func mpiTestall(count int, handles array, statuses status) (bool, error) {
	return testAll(count, handles, statuses, true)
}

func mpiRequestGetStatusAll(count int, handles array, statuses status) (bool, error) {
	return testAll(count, handles, statuses, false)
}

// findAny looks for one complete request. With none active, it is done and has no index.
func findAny(count int, handles array, s status, search engine.Search) (index int, done bool, err error) {
	b, err := loadBatch(handles, count)
	if err != nil {
		return stdUndefined, false, err
	}
	defer batches.Put(b)
	search.Most, search.Found = 1, b.note
	found, active, err := engine.Some(forever, b.cores, search)
	if found > 0 {
		return b.found[0], true, b.report(0, s)
	}
	if !active {
		s.setEmpty()
	}
	return stdUndefined, !active, err
}

func mpiWaitany(count int, handles array, s status) (int, error) {
	index, _, err := findAny(count, handles, s, engine.Search{Wait: true, Collect: true})
	return index, err
}

func mpiTestany(count int, handles array, s status) (int, bool, error) {
	return findAny(count, handles, s, engine.Search{Collect: true})
}

func mpiRequestGetStatusAny(count int, handles array, s status) (int, bool, error) {
	return findAny(count, handles, s, engine.Search{})
}

// findSome looks for all complete requests, and returns how many there are.
func findSome(count int, handles, indices array, statuses status, search engine.Search) (int, error) {
	if err := indices.check(count); err != nil {
		return stdUndefined, err
	}
	b, err := loadBatch(handles, count)
	if err != nil {
		return stdUndefined, err
	}
	defer batches.Put(b)
	search.Most, search.Found = count, b.note
	found, active, err := engine.Some(forever, b.cores, search)
	if !active || err != nil {
		return stdUndefined, err
	}
	return found, cmp.Or(indices.store(b.found), b.reportAll(statuses))
}

func mpiWaitsome(count int, handles, indices array, statuses status) (int, error) {
	return findSome(count, handles, indices, statuses, engine.Search{Wait: true, Collect: true})
}

func mpiTestsome(count int, handles, indices array, statuses status) (int, error) {
	return findSome(count, handles, indices, statuses, engine.Search{Collect: true})
}

func mpiRequestGetStatusSome(count int, handles, indices array, statuses status) (int, error) {
	return findSome(count, handles, indices, statuses, engine.Search{})
}
