package launch

import (
	"cmp"
	"slices"
)

// tolerate reports whether the job goes on after a failure, under [Job.Survive].
func (l *launcher) tolerate(f *failure) bool {
	if !l.job.Survive || !f.Survivable || l.stopping || f.Rank < 0 && !l.started {
		return false
	}
	cause := l.newError(f)
	l.casualty, l.fallen = cmp.Or(l.casualty, cause), append(l.fallen, f.Rank)
	if cause.tolerable = true; l.job.Casualty != nil {
		l.job.Casualty(cause)
	}
	if f.Rank >= 0 {
		l.down(&dead{f.Rank})
	}
	return true
}

// countSurvivors follows the end of the job's last rank.
func (l *launcher) countSurvivors(summary *done) {
	if l.job.Survive && slices.ContainsFunc(summary.Results, func(r result) bool { return r.Code == 0 && !slices.Contains(l.fallen, r.Rank) }) {
		l.family.survived.Store(true)
	}
}

// outcome returns the job's error, once its broods have ended too.
func (l *launcher) outcome() error {
	switch {
	case l.cause != nil:
		return l.cause
	case l.casualty != nil && !l.family.survived.Load():
		return l.casualty
	}
	return nil
}
