package launch

import "math"

// A verdict finds the first cause among a job's failures, which may arrive out
// of order: a rank that has lost a peer can exit before that peer is reaped. It
// does no I/O and keeps no time.
type verdict struct {
	layout *Layout
	first  *failure
	byRank map[int]*failure

	steps    int   // the most that any rank has begun
	earliest ended // the rank that ended well after the fewest
}

func newVerdict(layout *Layout) *verdict {
	return &verdict{layout: layout, byRank: map[int]*failure{}, earliest: ended{Steps: math.MaxInt}}
}

// take records a failure, a step or a rank's good end.
func (v *verdict) take(m message) {
	switch m := m.(type) {
	case *failure:
		v.record(m)
	case *step:
		v.steps = m.N
	case *ended:
		v.earliest = *m
	}
	if v.earliest.Steps < v.steps {
		reason := "exited with code 0 while other ranks wait for it"
		if v.earliest.Steps == 0 {
			reason = "exited with code 0 before initializing, while other ranks wait for it"
		}
		rank := v.earliest.Rank
		v.record(&failure{Rank: rank, Host: v.layout.HostOf[rank], Code: CodeFailure, Lost: -1, Reason: reason})
	}
}

func (v *verdict) record(f *failure) {
	if v.first == nil {
		v.first = f
	}
	if v.byRank[f.Rank] == nil {
		v.byRank[f.Rank] = f
	}
}

// cause returns the best candidate so far, or nil if nothing has failed. It is
// not final while it blames a rank that has not been heard of.
func (v *verdict) cause() (f *failure, final bool) {
	seen := map[int]bool{}
	for f = v.first; f != nil && f.Lost >= 0; f = v.byRank[f.Lost] {
		if seen[f.Rank] {
			return f, true
		}
		seen[f.Rank] = true
		if v.byRank[f.Lost] == nil {
			if host := v.byRank[-1]; host != nil {
				return host, true
			}
			return f, false
		}
	}
	return f, f != nil
}
