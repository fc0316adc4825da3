// Package virtual keeps the time of the discrete-event simulations in tests.
package virtual

import (
	"cmp"
	"container/heap"
	"time"
)

// A Clock runs functions in order of virtual time, and those of one instant in the order given.
type Clock struct {
	Now    time.Duration
	agenda agenda
	made   int
}

// At has [Clock.Run] call do at the given time.
func (c *Clock) At(when time.Duration, do func()) {
	c.made++
	heap.Push(&c.agenda, appointment{when, c.made, do})
}

// Run returns when nothing is left to call.
func (c *Clock) Run() {
	for len(c.agenda) > 0 {
		next := heap.Pop(&c.agenda).(appointment)
		c.Now = next.at
		next.do()
	}
}

// Times returns the duration of count things that take so many nanoseconds each.
func Times(count int, nanoseconds float64) time.Duration {
	return time.Duration(float64(count) * nanoseconds)
}

type appointment struct {
	at     time.Duration
	number int
	do     func()
}

type agenda []appointment

func (a agenda) Len() int { return len(a) }
func (a agenda) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(a[i].at, a[j].at), a[i].number-a[j].number) < 0
}
func (a agenda) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a *agenda) Push(x any)   { *a = append(*a, x.(appointment)) }
func (a *agenda) Pop() any {
	last := (*a)[len(*a)-1]
	(*a)[len(*a)-1], *a = appointment{}, (*a)[:len(*a)-1]
	return last
}

// A Pool is a number of like resources, such as cores, which serve in order of arrival.
type Pool struct {
	Clock   *Clock
	Idle    int
	Within  *Pool         // if set, work takes one of these as well, as a thread takes a core
	Busy    time.Duration // the work asked for so far
	waiting []func()
}

// Use calls then once one of the resources has done the work.
func (p *Pool) Use(work time.Duration, then func()) {
	p.Busy += work
	finish := func() {
		if len(p.waiting) == 0 {
			p.Idle++
		} else {
			next := p.waiting[0]
			p.waiting[0], p.waiting = nil, p.waiting[1:]
			next()
		}
		then()
	}
	begin := func() {
		if p.Within != nil {
			p.Within.Use(work, finish)
		} else {
			p.Clock.At(p.Clock.Now+work, finish)
		}
	}
	if p.Idle == 0 {
		p.waiting = append(p.waiting, begin)
		return
	}
	p.Idle--
	begin()
}
