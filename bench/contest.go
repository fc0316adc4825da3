package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"
)

// A peer leaves a row once its best round is this many times the leading
// peer's median. Operations get more room than launches, since their times
// change threefold when a virtual machine's cores move.
const (
	farBehind       = 4
	farBehindLaunch = 1.5
)

// An entry is one contender in one row.
type entry struct{ row, contender string }

// A contest runs rows in rounds and keeps the figures.
type contest struct {
	contenders []contender
	rounds     int
	budget     time.Duration // for one row in one launch
	limit      time.Duration // for one launch; 0 to derive it from the rows
	progress   io.Writer

	figures map[entry][]figure
	out     map[entry]bool // takes no part in later rounds
	notes   []string
	failed  bool // a launch of ours did not finish
}

// run measures rows. All rounds of a launch come together, so that the
// contenders' figures are taken as close in time as they can be.
func (c *contest) run(ctx context.Context, rows []row) {
	c.figures, c.out = map[entry][]figure{}, map[entry]bool{}
	for _, together := range launches(rows) {
		first := together[0]
		fmt.Fprintf(c.progress, "%s, %d ranks\n", first.group, first.ranks)
		rounds := c.rounds
		if first.ceiling > 0 || first.long() { // the former are compared with no peer
			rounds = 1
		}
		for round := range rounds {
			for i := range c.contenders {
				c.turn(ctx, c.contenders[(i+round)%len(c.contenders)], together)
				if ctx.Err() != nil {
					return
				}
			}
			c.dropStragglers(together)
		}
	}
}

// turn launches those of rows that who is still in.
func (c *contest) turn(ctx context.Context, who contender, rows []row) {
	rows = slices.DeleteFunc(slices.Clone(rows), func(r row) bool {
		return !who.enters(r) || c.out[entry{r.name(), who.name}]
	})
	if len(rows) == 0 {
		return
	}
	figures, err := who.launch(ctx, rows, c.budget, c.limitFor(who, rows))
	for i, f := range figures {
		e := entry{rows[i].name(), who.name}
		c.figures[e] = append(c.figures[e], f)
	}
	if err == nil || ctx.Err() != nil {
		return
	}
	missed := rows[len(figures):]
	if !errors.Is(err, errTimeLimit) && len(missed) > 1 { // the rest get another chance
		missed = missed[:1]
	}
	for _, r := range missed {
		c.out[entry{r.name(), who.name}] = true
	}
	where := names(missed)
	if len(missed) == 0 {
		where = "the exit after " + rows[len(rows)-1].name()
	}
	c.notes = append(c.notes, fmt.Sprintf("%s did not finish %s: %v", who.name, where, err))
	c.failed = c.failed || who.ours()
}

// limitFor allows a launch several times what it needs unless its ranks spin on
// each other's cores. A timed launch of a peer ends once it is far behind.
func (c *contest) limitFor(who contender, rows []row) time.Duration {
	if c.limit > 0 {
		return c.limit
	}
	limit := 3*time.Second + time.Duration(rows[0].ranks)*100*time.Millisecond
	for _, r := range rows {
		limit += 4*c.budget + time.Duration(r.footprint())*5*time.Nanosecond + time.Duration(20*r.wireTime())*time.Microsecond
	}
	if who.ours() {
		return 2 * limit
	}
	if _, best := c.bestPeer(rows[0]); rows[0].wall && !math.IsNaN(best) {
		return min(limit, time.Second+time.Duration(farBehindLaunch*best)*time.Microsecond)
	}
	return limit
}

func (c *contest) dropStragglers(rows []row) {
	for _, r := range rows {
		_, bar := c.bestPeer(r)
		if r.wall {
			bar *= farBehindLaunch
		} else {
			bar *= farBehind
		}
		for _, who := range c.contenders {
			e := entry{r.name(), who.name}
			if !who.ours() && !slices.ContainsFunc(c.figures[e], func(f figure) bool { return f.value <= bar }) && len(c.figures[e]) > 0 {
				c.out[e] = true
			}
		}
	}
}

// median returns a contender's figure for a row, or NaN if it has none.
func (c *contest) median(r row, contender string) float64 {
	return medianOf(c.figures[entry{r.name(), contender}], func(f figure) float64 { return f.value })
}

func medianOf(figures []figure, field func(figure) float64) float64 {
	if len(figures) == 0 {
		return math.NaN()
	}
	values := make([]float64, len(figures))
	for i, f := range figures {
		values[i] = field(f)
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// bestPeer returns the peer with the lowest median, or NaN if none has a figure.
func (c *contest) bestPeer(r row) (name string, value float64) {
	value = math.NaN()
	for _, who := range c.contenders {
		if m := c.median(r, who.name); !who.ours() && !math.IsNaN(m) && (name == "" || m < value) {
			name, value = who.name, m
		}
	}
	return name, value
}
