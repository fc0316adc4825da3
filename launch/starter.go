package launch

import (
	"bufio"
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

// runningProgram can be read even if the program has no name, as a copied agent has not.
const runningProgram = "/proc/self/exe"

// Quote returns a word as a POSIX shell must be given it.
func Quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// scripts writes the POSIX shell that starts an agent. No text of the job is in it.
type scripts struct {
	path   string // of the running program
	size   int64
	ticket string
}

func (s scripts) arguments(host string) string {
	return fmt.Sprintf("%s %d %s %s", agentFlag, protocolVersion, Quote(s.ticket), host)
}

// installed runs the program at the same path as here, and exits. If there is
// none that will do, it says so and carries on. host is a shell word.
func (s scripts) installed(host string) string {
	usable := `[ -x "$p" ]`
	if hasAnyPrefix(s.path, os.TempDir()+"/", "/tmp/", "/var/tmp/", "/dev/shm/") {
		usable += ` && [ -O "$p" ]` // where anybody could have put one
	}
	return fmt.Sprintf(`p=%s; if %s; then "$p" %s; s=$?; [ $s = 126 ] || [ $s = 127 ] || exit $s; fi; printf '\n%s %%s\n' %s; `,
		Quote(s.path), usable, s.arguments(host), sayAbsent, host)
}

// copied runs a copy that it reads from standard input, in a file that loses its name before it is filled.
func (s scripts) copied(host string) string {
	return `f=$(mktemp) && chmod 700 "$f" && exec 3>"$f" 4<"$f" && rm "$f" && ` +
		fmt.Sprintf(`head -c %d >&3 && exec 3>&- && exec /proc/self/fd/4 %s; exit 1`, s.size, s.arguments(host))
}

// A starter is one run of a remote shell or of srun.
type starter struct {
	args     []string
	attr     *syscall.SysProcAttr
	children []*child
	begin    func(stdin io.WriteCloser)
	// heard, if set, learns of each child that has found its program, or that lacks it.
	heard func(c *child, absent bool, stdin io.WriteCloser)
}

func sendProgram(stdin io.WriteCloser) {
	defer stdin.Close()
	if program, err := os.Open(runningProgram); err == nil {
		defer program.Close()
		_, _ = io.Copy(stdin, program) // a short copy fails to start, and is reported then
	}
}

// shell starts one agent through the remote shell, which stays in the launcher's
// process group so that it can ask for a password. Its command is the one word
// "sh", which means the same in every login shell. The script follows on standard
// input as one line, and anything further only when the script has asked for it.
func (g *gate) shell(c *child, scripts scripts) {
	host := g.node.plan.Hosts[c.subtree[0]]
	s := starter{
		args: slices.Clone(g.node.plan.Remote.Command), children: []*child{c},
		begin: func(stdin io.WriteCloser) {
			fmt.Fprintln(stdin, scripts.installed(Quote(host.Name))+scripts.copied(Quote(host.Name)))
		},
		heard: func(_ *child, absent bool, stdin io.WriteCloser) {
			if absent {
				go sendProgram(stdin)
			}
		},
	}
	if host.User != "" {
		s.args = append(s.args, "-l", host.User)
	}
	s.args = append(s.args, host.Name, "sh")
	for deadline := time.Now().Add(resolveWait); ; {
		err := g.run(s)
		unresolved := strings.Contains(c.lastWords.Load().String(), "Could not resolve hostname")
		if !unresolved || c.claimed.Load() || time.Now().After(deadline) || !pause(g.ctx, 5*stagger) {
			g.node.neverCame(c, err)
			return
		}
	}
}

// srun starts the agents as one job step, and in a second those whose nodes need a copy.
func (g *gate) srun(children []*child, scripts scripts) {
	const host = `"$SLURMD_NODENAME"`
	var lacking []*child
	unheard := len(children)
	s := g.step(children, scripts.installed(host))
	s.begin = func(stdin io.WriteCloser) { stdin.Close() }
	s.heard = func(c *child, absent bool, _ io.WriteCloser) {
		if absent {
			lacking = append(lacking, c)
		}
		if unheard--; unheard == 0 && lacking != nil {
			second := g.step(lacking, scripts.copied(host))
			second.begin = func(stdin io.WriteCloser) { go sendProgram(stdin) }
			g.node.processes.Go(func() { g.node.noneCame(second.children, g.run(second)) })
		}
	}
	err := g.run(s)
	g.node.noneCame(slices.DeleteFunc(slices.Clone(children), func(c *child) bool { return unheard == 0 && slices.Contains(lacking, c) }), err)
}

// step returns a job step with a task on each child's node, which shares the node with other steps.
func (g *gate) step(children []*child, script string) starter {
	var names []string
	for _, c := range children {
		names = append(names, g.node.hostName(c))
	}
	count := strconv.Itoa(len(names))
	return starter{
		args: append(slices.Clone(g.node.plan.Remote.Command),
			"--nodes="+count, "--ntasks="+count, "--ntasks-per-node=1", "--nodelist="+strings.Join(names, ","),
			"--overlap", "--whole", "--mpi=none", "--cpu-bind=none", "--export=ALL", "--input=all", "--kill-on-bad-exit=1",
			"--job-name=tutti", "/bin/sh", "-c", script),
		attr:     &syscall.SysProcAttr{Setpgid: true}, // or srun would act on Ctrl-C itself
		children: children,
	}
}

// run runs a starter to its end, and says how that came. An agent that has
// called back no longer depends on it.
func (g *gate) run(s starter) error {
	words := &lastWords{}
	for _, c := range s.children {
		c.lastWords.Store(words)
	}
	cmd := exec.CommandContext(g.node.reaping, s.args[0], s.args[1:]...)
	cmd.SysProcAttr, cmd.Stderr, cmd.WaitDelay = s.attr, words, stagger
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
		if !slices.ContainsFunc(s.children, func(c *child) bool { return c.link.attached() }) {
			_ = cmd.Process.Signal(syscall.SIGTERM) // it may have ended
			stdout.Close()
		}
	})()
	s.begin(stdin)
	g.listen(s, stdout, stdin)
	// In an agent the reaper may take the status first.
	if exit, ok := errors.AsType[*exec.ExitError](cmd.Wait()); ok {
		return fmt.Errorf("%s ended with %v", filepath.Base(s.args[0]), exit.ProcessState)
	}
	return fmt.Errorf("%s ended", filepath.Base(s.args[0]))
}

// listen acts on what agents and their scripts say, among whatever a login prints.
func (g *gate) listen(s starter, stdout io.Reader, stdin io.WriteCloser) {
	for reader := bufio.NewReader(stdout); ; {
		line, _, err := reader.ReadLine()
		if err != nil {
			return
		}
		words := strings.Fields(string(line))
		key, absent := len(words) == 3 && words[0] == sayKey, len(words) == 2 && words[0] == sayAbsent
		i := slices.IndexFunc(s.children, func(c *child) bool { return (key || absent) && g.node.hostName(c) == words[1] })
		if i >= 0 && key {
			g.expect(publicKey(words[2]), s.children[i])
		}
		if i >= 0 && s.heard != nil {
			s.heard(s.children[i], absent, stdin)
		}
	}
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
