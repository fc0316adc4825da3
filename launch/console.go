package launch

import (
	"bufio"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// A console writes the ranks' output where the job wants it.
type console struct {
	job    *Job
	layout *Layout
	failed func(error)
	closed atomic.Bool

	mu      *sync.Mutex // shared by those that write to the same places
	mergers map[io.Writer]*merger
	sources map[[2]int]*source // by rank and stream
	due     map[*merger]bool   // those that hold something
	timer   *time.Timer        // set while it runs
	began   time.Time
	stalled time.Duration // spent writing
}

func newConsole(job *Job, layout *Layout, mu *sync.Mutex, failed func(error)) *console {
	return &console{
		job: job, layout: layout, mu: mu, failed: failed, began: time.Now(),
		mergers: map[io.Writer]*merger{}, sources: map[[2]int]*source{}, due: map[*merger]bool{},
	}
}

// use runs f on a merger. Its clock stands still meanwhile, so that a slow
// reader does not make unfinished lines look old. c.mu is held.
func (c *console) use(m *merger, f func(now time.Duration)) {
	if c.closed.Load() {
		return
	}
	start := time.Now()
	f(start.Sub(c.began) - c.stalled + 1)
	if err := m.out.Flush(); err != nil {
		m.to = io.Discard
		m.out.Reset(m.to)
		c.failed(err)
	}
	c.stalled += time.Since(start)
	if len(m.waiting) > 0 {
		c.due[m] = true
		if c.timer == nil {
			c.timer = time.AfterFunc(promptDelay, c.tick)
		}
	}
}

func (c *console) write(o *output) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.source(o.Rank, o.Stream)
	if file, ok := s.merger.to.(*os.File); ok && len(o.Data) >= busyRead && !s.merger.grown {
		s.merger.grown = true
		growPipe(descriptor(file))
	}
	c.use(s.merger, func(now time.Duration) { s.merger.write(s, o.Data, now) })
}

// splice moves up to n bytes from a pipe to the stream's file, if it is the
// stream's turn and the kernel can. It is for output without labels.
func (c *console) splice(p *pipe, n int) (moved int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s := c.source(p.rank, p.stream)
	m := s.merger
	file, ok := m.to.(*os.File)
	if !ok || m.owner != nil && m.owner != s {
		return 0
	}
	c.use(m, func(time.Duration) {
		if m.showHeld(s, len(s.held)); m.out.Flush() != nil {
			return
		}
		for fd := descriptor(file); moved < n; {
			step, err := unix.Splice(p.fd, nil, fd, nil, n-moved, 0)
			if err != nil || step == 0 { // an ordinary write follows, and reports what is wrong
				return
			}
			moved, m.owner = moved+int(step), s
		}
	})
	return moved
}

func (c *console) tick() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for m := range c.due {
		if c.use(m, m.tick); !m.pending() || c.closed.Load() {
			delete(c.due, m)
		}
	}
	if len(c.due) > 0 {
		c.timer.Reset(promptDelay)
	} else {
		c.timer = nil
	}
}

func (c *console) flush() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range c.mergers {
		c.use(m, m.flush)
	}
}

// close stops further writes, without waiting for one that is blocked.
func (c *console) close() { c.closed.Store(true) }

func (c *console) source(rank int, stream Stream) *source {
	key := [2]int{rank, int(stream)}
	if s := c.sources[key]; s != nil {
		return s
	}
	who := c.layout.Rank(rank)
	w := c.destination(who, stream)
	if c.mergers[w] == nil {
		size := 32 << 10
		if len(c.mergers) >= 2 { // there may be a file for every rank
			size = 2 << 10
		}
		c.mergers[w] = &merger{to: w, out: bufio.NewWriterSize(w, size), alone: len(c.layout.HostOf) == 1}
	}
	s := &source{merger: c.mergers[w]}
	if c.job.Label != nil {
		s.label = func() string { return c.job.Label(who, stream) }
	}
	c.sources[key] = s
	return s
}

func (c *console) destination(who Rank, stream Stream) io.Writer {
	if c.job.Redirect != nil && !c.closed.Load() {
		w, err := c.job.Redirect(who, stream)
		if err != nil {
			c.failed(err)
			return io.Discard
		}
		if w != nil {
			return w
		}
	}
	w := c.job.Stdout
	if stream == Stderr {
		w = c.job.Stderr
	}
	if w == nil {
		return io.Discard
	}
	return w
}
