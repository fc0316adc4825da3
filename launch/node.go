package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Output in flight to one node is bounded by windowBudget, as long as each child gets minWindow.
const (
	windowBudget = 24 << 20
	minWindow    = 2 * chunkSize
	maxWindow    = 4 << 20
)

// heartbeats is the number of heartbeats in one host time-out.
const heartbeats = 5

// exitGrace is how long an agent or its remote shell gets to exit once its link is closed.
const exitGrace = 2 * time.Second

// A node is the launcher or an agent, as the parent of other agents.
type node struct {
	plan     *plan
	children []*child
	window   int
	emit     func(*output) // passes output on, and may block

	ctx          context.Context // ends when agents that have not called back are given up
	giveUp       context.CancelFunc
	processes    sync.WaitGroup // starters, agents and remote shells
	closing      chan struct{}  // closed when the job is over
	beginClosing func()
	reaping      context.Context
	kill         context.CancelFunc // ends reaping, which kills those processes

	mu    sync.Mutex // guards relay, and the agent's own state
	relay *relay     // whose part i is child i; an agent's own ranks come last
}

// A child is the agent of Subtree[0].
type child struct {
	part    int
	subtree []int
	link    *link
	claimed atomic.Bool  // it has called back, or never will
	silence atomic.Int32 // heartbeats missed
	// lastWords, if set, returns what its remote shell last wrote to standard error.
	lastWords atomic.Pointer[lastWords]
}

// newNode prepares a node with a child for each subtree. up is called with n.mu held.
func newNode(p *plan, subtrees [][]int, ownRanks bool, up func(message), emit func(*output)) *node {
	n := &node{plan: p, emit: emit, closing: make(chan struct{}), window: min(max(windowBudget/max(len(subtrees), 1), minWindow), maxWindow)}
	n.beginClosing = sync.OnceFunc(func() { close(n.closing) })
	n.ctx, n.giveUp = context.WithCancel(context.Background())
	n.reaping, n.kill = context.WithCancel(context.Background())
	for i, subtree := range subtrees {
		c := &child{part: i, subtree: subtree, link: newLink()}
		share := *p
		share.Subtree, share.Window = subtree, n.window
		share.StdinInherited = p.StdinInherited && !ownRanks
		c.link.send(&share)
		n.children = append(n.children, c)
	}
	parts := len(subtrees)
	if ownRanks {
		parts++
	}
	n.relay = newRelay(parts, up)
	return n
}

func (n *node) hostName(c *child) string { return n.plan.Hosts[c.subtree[0]].Name }

func (n *node) take(part int, m message) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.relay.take(part, m)
}

// down passes a message from the parent to the children that it concerns. It
// returns what the node's own ranks should get in its place. n.mu is held.
func (n *node) down(m message) message {
	host := -1
	switch m := m.(type) {
	case *place:
		places := n.relay.split(m)
		for i, c := range n.children {
			c.link.send((*place)(&places[i]))
		}
		return (*place)(&places[len(places)-1])
	case *input:
		host = m.Host
	case *nameReply:
		host = m.Host
	case *stop:
		n.giveUp()
	case *look:
		n.lookBelow(m)
	}
	for _, c := range n.children {
		if host < 0 || slices.Contains(c.subtree, host) {
			c.link.send(m)
		}
	}
	return m
}

// connected serves a child over conn, unless it has called back before or was given up.
func (n *node) connected(c *child, conn io.ReadWriteCloser, remote bool) bool {
	if c.claimed.Swap(true) || !c.link.attach(conn) {
		conn.Close()
		return false
	}
	go n.serve(c, remote)
	return true
}

// neverCame gives up on a child, unless it has called back. Unless the job is
// ending anyway, that is a failure.
func (n *node) neverCame(c *child, why error) {
	if c.claimed.Swap(true) {
		return
	}
	c.link.close()
	if n.ctx.Err() == nil {
		n.fail(c, "its agent did not start: "+why.Error())
	}
	n.take(c.part, &done{})
}

func (n *node) fail(c *child, reason string) {
	if words := c.lastWords.Load(); words != nil && words.String() != "" {
		reason += ": " + words.String()
	}
	n.take(c.part, &failure{Rank: -1, Host: c.subtree[0], Code: CodeFailure, Lost: -1, Fatal: true, Survivable: true, Reason: reason})
}

// serve reads from a child until it is done or lost. It never waits for output
// to be passed on: credit bounds what can be queued.
func (n *node) serve(c *child, remote bool) {
	outputs, summary := make(chan *output, maxQueued+2), &done{}
	go func() {
		n.passOutput(c, outputs)
		n.take(c.part, summary)
	}()
	defer close(outputs)
	defer c.link.close()
	if remote {
		defer every(n.plan.Remote.HostTimeout/heartbeats, func() {
			// Ticks, not time: this process may itself have been stopped.
			if c.silence.Add(1) > heartbeats {
				c.link.close()
			}
		})()
	}
	for {
		m, err := c.link.receive()
		if err != nil {
			n.fail(c, n.whyLost(c, err))
			return
		}
		c.silence.Store(0)
		switch m := m.(type) {
		case *heartbeat:
		case *output:
			outputs <- m
		case *done:
			summary = m
			return
		default:
			n.take(c.part, m)
		}
	}
}

func (n *node) whyLost(c *child, err error) string {
	switch {
	case c.silence.Load() > heartbeats:
		return fmt.Sprintf("its agent has been silent for %v", n.plan.Remote.HostTimeout)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return "its agent died"
	}
	return "lost its agent: " + err.Error()
}

func (n *node) passOutput(c *child, outputs <-chan *output) {
	owed := 0
	for m := range outputs {
		n.emit(m)
		if owed += m.cost(n.window); owed >= n.window/4 {
			c.link.send(&credit{owed})
			owed = 0
		}
		c.link.recycle(m)
	}
}

// close drops every child, which makes it kill its ranks, and waits for the
// processes that the node started, killing those that outlast patience.
func (n *node) close(patience time.Duration) {
	n.giveUp()
	n.beginClosing()
	for _, c := range n.children {
		c.link.close()
	}
	defer n.kill()
	defer time.AfterFunc(patience, n.kill).Stop()
	n.processes.Wait()
}

// every calls f at intervals until the returned function is called.
func every(interval time.Duration, f func()) (stop func()) {
	ticker, stopped := time.NewTicker(max(interval, time.Millisecond)), make(chan struct{})
	go func() {
		for {
			select {
			case <-ticker.C:
				f()
			case <-stopped:
				return
			}
		}
	}()
	return func() { close(stopped) }
}
