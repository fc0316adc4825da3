package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"
)

// complete fills in the defaults.
func (r *Remote) complete() error {
	switch {
	case r.Fanout < 0 || r.StartTimeout < 0 || r.HostTimeout < 0:
		return errors.New("the fan-out and the time-outs cannot be negative")
	case r.Ports[0] < 0 || r.Ports[0] > r.Ports[1] || r.Ports[1] > 65535:
		return fmt.Errorf("%d:%d is not a range of ports", r.Ports[0], r.Ports[1])
	case r.Method == Manual && r.Announce == nil:
		return errors.New("agents that are started by hand need Remote.Announce")
	case r.Method == Manual:
		r.Fanout = MaxRanks // only the launcher can announce
	case r.Method == Srun && len(r.Command) == 0:
		r.Command = []string{"srun"}
	case len(r.Command) == 0:
		r.Command = []string{"ssh", "-x"}
	}
	if r.Method != Manual {
		r.StartTimeout = cmp.Or(r.StartTimeout, DefaultStartTimeout)
	}
	r.Fanout, r.HostTimeout = cmp.Or(r.Fanout, DefaultFanout), cmp.Or(r.HostTimeout, DefaultHostTimeout)
	return nil
}

// startRemote starts the given children's agents in the background.
func (n *node) startRemote(children []*child) {
	if len(children) == 0 {
		return
	}
	n.processes.Go(func() { n.noneCame(children, n.awaitRemote(children)) })
}

func (n *node) noneCame(children []*child, why error) {
	for _, c := range children {
		n.neverCame(c, why)
	}
}

// awaitRemote returns when all children have called back, or with the reason why some never will.
func (n *node) awaitRemote(children []*child) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	g, err := n.openGate(len(children))
	if err != nil {
		return err
	}
	defer g.close(nil)
	if timeout := n.plan.Remote.StartTimeout; timeout > 0 {
		defer time.AfterFunc(timeout, func() { g.close(fmt.Errorf("no call back within %v", timeout)) }).Stop()
	}
	if n.plan.Remote.Method == Manual {
		return g.announce(self, children)
	}
	info, err := os.Stat(runningProgram)
	if err != nil {
		return err
	}
	scripts := scripts{self, info.Size(), g.ticket}
	if n.plan.Remote.Method == Srun {
		n.processes.Go(func() { g.srun(children, scripts) })
	} else {
		for _, c := range children {
			n.processes.Go(func() { g.shell(c, scripts) })
		}
	}
	<-g.ctx.Done()
	return context.Cause(g.ctx)
}

// announce has somebody else start the agents, and waits for them.
func (g *gate) announce(self string, children []*child) error {
	remote, path := g.node.plan.Remote, secretInEnvironment
	if len(remote.Secret) == 0 {
		home, err := os.UserHomeDir()
		if err != nil {
			return err
		}
		remote.Secret, path = []byte(randomName()), filepath.Join(home, ".tutti-"+randomName())
		if err := os.WriteFile(path, remote.Secret, 0o600); err != nil {
			return err
		}
		defer os.Remove(path)
	}
	for _, c := range children {
		id, err := derivedIdentity(remote.Secret, g.identity.public, g.node.hostName(c))
		if err != nil {
			return err
		}
		g.expect(id.public, c)
		remote.Announce(g.node.hostName(c), []string{self, agentFlag, strconv.Itoa(protocolVersion), g.ticket, g.node.hostName(c), path})
	}
	remote.Announce("", nil)
	<-g.ctx.Done()
	return context.Cause(g.ctx)
}
