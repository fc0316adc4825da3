package launch

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// resolveWait is how long a remote shell is tried again while it cannot resolve the host's name.
const resolveWait = 10 * time.Second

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
	n.processes.Go(func() {
		err := n.awaitRemote(children)
		for _, c := range children {
			n.neverCame(c, err)
		}
	})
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
	size := int64(0)
	if info, err := os.Stat(runningProgram); err == nil {
		size = info.Size()
	}
	if n.plan.Remote.Method == Srun {
		n.processes.Go(func() { g.srun(children, agentScript(self, size, g.ticket, `"$SLURMD_NODENAME"`)) })
	} else {
		for _, c := range children {
			n.processes.Go(func() { g.shell(c, agentScript(self, size, g.ticket, Quote(n.hostName(c)))) })
		}
	}
	<-g.ctx.Done()
	return context.Cause(g.ctx)
}

// runningProgram can be read even if the program has no name, as a copied agent has not.
const runningProgram = "/proc/self/exe"

// Quote returns a word as a POSIX shell must be given it.
func Quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// agentScript returns one line of POSIX shell that starts an agent: the program
// at the same path as here if it will do, or else a copy of the given size from
// standard input, in a file that loses its name before it is filled. host is quoted already.
func agentScript(self string, size int64, ticket, host string) string {
	args := fmt.Sprintf("%s %d %s %s", agentFlag, protocolVersion, Quote(ticket), host)
	usable := `[ -x "$p" ]`
	if hasAnyPrefix(self, os.TempDir()+"/", "/tmp/", "/var/tmp/", "/dev/shm/") {
		usable += ` && [ -O "$p" ]` // where anybody could have put one
	}
	return fmt.Sprintf(`p=%s; if %s; then "$p" %s; s=$?; [ $s = 126 ] || [ $s = 127 ] || exit $s; fi; `, Quote(self), usable, args) +
		`f=$(mktemp) && chmod 700 "$f" && exec 3>"$f" 4<"$f" && rm "$f" && ` +
		fmt.Sprintf(`echo && echo %s && head -c %d >&3 && exec /proc/self/fd/4 %s 3>&-; exit 1`, sayAbsent, size, args)
}

// shell starts one agent through the remote shell. Its command is the one word
// "sh", which means the same in every login shell; the script follows on standard input.
func (g *gate) shell(c *child, script string) {
	host := g.node.plan.Hosts[c.subtree[0]]
	args := slices.Clone(g.node.plan.Remote.Command)
	if host.User != "" {
		args = append(args, "-l", host.User)
	}
	args = append(args, host.Name, "sh")
	for deadline := time.Now().Add(resolveWait); ; {
		// It stays in the launcher's process group, where it can ask for a password.
		err := g.runStarter(args, nil, script+"\n", []*child{c})
		unresolved := strings.Contains(c.lastWords.Load().String(), "Could not resolve hostname")
		if !unresolved || c.claimed.Load() || time.Now().After(deadline) || !pause(g.ctx, 5*stagger) {
			g.node.neverCame(c, err)
			return
		}
	}
}

// srun starts all the agents as one job step, which shares the allocation with other steps.
func (g *gate) srun(children []*child, script string) {
	var names []string
	for _, c := range children {
		names = append(names, g.node.hostName(c))
	}
	count := strconv.Itoa(len(names))
	err := g.runStarter(append(slices.Clone(g.node.plan.Remote.Command),
		"--nodes="+count, "--ntasks="+count, "--ntasks-per-node=1", "--nodelist="+strings.Join(names, ","),
		"--overlap", "--whole", "--mpi=none", "--cpu-bind=none", "--export=ALL", "--input=all", "--kill-on-bad-exit=1",
		"--job-name=tutti", "/bin/sh", "-c", script,
	), &syscall.SysProcAttr{Setpgid: true}, "", children) // srun would act on Ctrl-C itself
	for _, c := range children {
		g.node.neverCame(c, err)
	}
}

// runStarter runs a remote shell or srun to its end, and says how that came.
// An agent that has called back no longer depends on it.
func (g *gate) runStarter(args []string, attr *syscall.SysProcAttr, script string, children []*child) error {
	words := &lastWords{}
	for _, c := range children {
		c.lastWords.Store(words)
	}
	cmd := exec.CommandContext(g.node.reaping, args[0], args[1:]...)
	cmd.SysProcAttr, cmd.Stderr, cmd.WaitDelay = attr, words, stagger
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	defer context.AfterFunc(g.node.reaping, func() { stdout.Close() })()
	defer context.AfterFunc(g.node.ctx, func() {
		if !slices.ContainsFunc(children, func(c *child) bool { return c.link.attached() }) {
			_ = cmd.Process.Signal(syscall.SIGTERM) // it may have ended
			stdout.Close()
		}
	})()
	_, _ = io.WriteString(stdin, script) // if it has ended, its standard error says why
	g.readStarter(stdout, stdin, children)
	// In an agent the reaper may take the status first.
	if exit, ok := errors.AsType[*exec.ExitError](cmd.Wait()); ok {
		return fmt.Errorf("%s ended with %v", filepath.Base(args[0]), exit.ProcessState)
	}
	return fmt.Errorf("%s ended", filepath.Base(args[0]))
}

// readStarter acts on what agents and their scripts say, among whatever a login prints.
func (g *gate) readStarter(stdout io.Reader, stdin io.WriteCloser, children []*child) {
	sendCopy := sync.OnceFunc(func() {
		defer stdin.Close()
		if program, err := os.Open(runningProgram); err == nil {
			defer program.Close()
			_, _ = io.Copy(stdin, program) // a short copy fails to start, and is reported then
		}
	})
	for reader := bufio.NewReader(stdout); ; {
		line, _, err := reader.ReadLine()
		if err != nil {
			return
		}
		switch words := strings.Fields(string(line)); {
		case len(words) == 1 && words[0] == sayAbsent:
			go sendCopy()
		case len(words) == 3 && words[0] == sayKey:
			if i := slices.IndexFunc(children, func(c *child) bool { return g.node.hostName(c) == words[1] }); i >= 0 {
				g.expect(publicKey(words[2]), children[i])
			}
		}
	}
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

// lastWords keeps the end of what a process writes.
type lastWords struct {
	mu   sync.Mutex
	text []byte
}

func (w *lastWords) Write(data []byte) (int, error) {
	const most = 2 << 10
	w.mu.Lock()
	defer w.mu.Unlock()
	w.text = append(w.text, data...)
	w.text = w.text[max(0, len(w.text)-most):]
	return len(data), nil
}

// String returns the text as one line.
func (w *lastWords) String() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Join(strings.Fields(string(w.text)), " ")
}
