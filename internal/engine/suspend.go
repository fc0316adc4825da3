package engine

import "github.com/tutti-mpi/tutti/internal/fault"

// A death ends a blocking wildcard receive, but only suspends one that has a request: it
// stays in the matcher, and waits for it fail without ending it, until a message comes or
// the death is acknowledged.

// tolerate makes a new wildcard receive one of those.
func (e *Engine) tolerate(r *request) {
	r.tolerant = true
	if r.peer == nil && fault.ClassOf(r.err) == fault.ProcFailed {
		e.post(r, e.aim(r))
		e.suspend(r, r.err)
	}
}

func (e *Engine) suspend(r *request, why error) {
	lost, _ := why.(*fault.Error) //nolint:errorlint // the engine's own, never wrapped
	err := fault.New(fault.ProcFailedPending, "%w: %w", fault.ProcFailed, lost.Err)
	err.Peer = lost.Peer
	e.fail(r, err)
	r.stage = suspended
}

// resume makes a suspended receive an ordinary posted one.
func (r *request) resume() {
	if r.stage == suspended {
		r.stage, r.err = posted, nil
	}
}

// resumeAll follows an acknowledgement.
func (e *Engine) resumeAll(whole *Channel) {
	for _, r := range e.requests {
		if r.stage == suspended && r.channel.whole() == whole {
			r.resume()
			if err := e.hopeless(r); err != nil && e.closed == nil {
				e.suspend(r, err)
			}
		}
	}
}
