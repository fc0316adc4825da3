// Package cluster gives a test several hosts, made of Linux namespaces on this machine.
//
// The hosts n1, n2, ... and the host "head" share a bridge, the file system and a process
// table. Nothing leads from that network to any other, and every process in it ends with
// the test.
package cluster

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tutti-mpi/tutti/test/peer"
)

// Head is the host that has the bridge, br0. Each of the others has an eth0, whose far end
// on Head is named after the host.
const Head = "head"

// A Cluster is a set of running hosts.
type Cluster struct {
	Hosts []string // without Head
	Dir   string   // for scratch files
	// Shell is a program that works like rsh from any host: it skips options, and takes a
	// host and then a command for that host's shell.
	Shell string

	t      testing.TB
	holder int // the process whose namespaces are those of Head
	env    []string
	stop   func()
}

// Address returns the IPv4 address of host number n, counted from 1. Head is number 0.
func Address(n int) string { return fmt.Sprintf("10.77.%d.%d", n/250, n%250+1) }

func hardwareAddress(n int) string { return fmt.Sprintf("02:77:00:00:%02x:%02x", n>>8, n&255) }

// Check returns an error if hosts cannot be made here, for want of root or the tools.
func Check() error {
	for _, program := range []string{"unshare", "nsenter", "ip"} {
		if _, err := exec.LookPath(program); err != nil {
			return err
		}
	}
	if out, err := exec.Command("unshare", "-n", "-m", "true").CombinedOutput(); err != nil {
		return fmt.Errorf("cannot make namespaces: %w: %s", err, out)
	}
	return nil
}

// New starts count hosts and Head, until the end of a test. If [Check] fails, it ends the
// test as [peer.Absent] does.
func New(t testing.TB, count int) *Cluster {
	t.Helper()
	if err := Check(); err != nil {
		peer.Absent(t, err)
	}
	c, err := Start(count, t.TempDir(), t.Output())
	if err != nil {
		t.Fatal(err)
	}
	c.t = t
	t.Cleanup(c.Close)
	return c
}

// Start is New outside a test, where only Command, Try and Close may be used.
func Start(count int, dir string, log io.Writer) (*Cluster, error) {
	c := &Cluster{Dir: dir, Shell: filepath.Join(dir, "rsh")}
	for n := 1; n <= count; n++ {
		c.Hosts = append(c.Hosts, fmt.Sprint("n", n))
	}
	files := map[string]string{"rsh": `#!/bin/sh
while [ "${1#-}" != "$1" ]; do shift; done
host=$1; shift
exec nsenter --net="/run/netns/$host" --uts="/run/hosts/$host/uts" --ipc="/run/hosts/$host/ipc" \
	unshare -m sh -c 'mount --bind "/run/hosts/$0/shm" /dev/shm && eval "$*"' "$host" "$@"
`}
	script := c.setUp(files)
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o700); err != nil {
			return nil, err
		}
	}
	// The shell is the first process of the table, and lives until its input closes.
	holder := exec.Command("unshare", "-n", "-p", "-f", "-u", "-i", "-m", "--kill-child", "--mount-proc",
		"sh", "-ec", script+"echo ready\nexec 3<&0\ncat <&3 &\nwait\n")
	holder.Dir, holder.Stderr = dir, log
	input, errIn := holder.StdinPipe()
	output, errOut := holder.StdoutPipe()
	if err := errors.Join(errIn, errOut, holder.Start()); err != nil {
		return nil, err
	}
	c.holder = holder.Process.Pid
	c.stop = func() {
		input.Close()
		_ = holder.Wait() // a failure of the set-up is reported below
	}
	if line, _ := bufio.NewReader(output).ReadString('\n'); line != "ready\n" {
		c.Close()
		return nil, errors.New("the hosts did not come up")
	}
	return c, nil
}

// Close ends the hosts and every process on them.
func (c *Cluster) Close() { c.stop() }

// setUp returns the script that builds the hosts, and adds the files that it reads. Neighbours
// are entered for good, since all namespaces share one small table for those that are learnt.
func (c *Cluster) setUp(files map[string]string) string {
	var names, links, neighbours strings.Builder
	names.WriteString("127.0.0.1 localhost\n")
	for n, host := range append([]string{Head}, c.Hosts...) {
		fmt.Fprintln(&names, Address(n), host)
		fmt.Fprintf(&neighbours, "neighbour add %s lladdr %s dev eth0 nud permanent\n", Address(n), hardwareAddress(n))
		if n > 0 {
			fmt.Fprintf(&links, "netns add %[1]s\nlink add %[1]s up master br0 type veth peer name eth0 address %[2]s netns %[1]s\n", host, hardwareAddress(n))
		}
	}
	files["hosts"], files["links"], files["neighbours"] = names.String(), links.String(), neighbours.String()
	script := fmt.Sprintf(`hostname head
mount --bind hosts /etc/hosts
[ ! -e /etc/resolv.conf ] || mount --bind /dev/null /etc/resolv.conf
mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs /dev/shm
mkdir /run/netns
: >/run/netns/head
mount --bind /proc/self/ns/net /run/netns/head
ip link set lo up
ip link add br0 address %s up type bridge
ip address add %s/16 dev br0
sed s/eth0/br0/ neighbours | ip -batch -
ip -batch links
make_host() {
	mkdir -p /run/hosts/$1/shm
	: >/run/hosts/$1/uts
	: >/run/hosts/$1/ipc
	unshare --uts=/run/hosts/$1/uts --ipc=/run/hosts/$1/ipc hostname $1
}
make_host head
`, hardwareAddress(0), Address(0))
	for i, host := range c.Hosts {
		script += fmt.Sprintf("make_host %[1]s\nprintf 'link set lo up\\nlink set eth0 up\\naddress add %[2]s/16 dev eth0\\n' | cat - neighbours | ip -n %[1]s -batch -\n", host, Address(i+1))
	}
	return script
}

// Write puts an executable file in Dir and returns its path.
func (c *Cluster) Write(name, text string) string {
	c.t.Helper()
	path := filepath.Join(c.Dir, name)
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		c.t.Fatal(err)
	}
	return path
}

// Command returns a command that runs on a host, in Dir. When ctx ends, its caller stops
// waiting for it; the program itself ends with the cluster at the latest.
func (c *Cluster) Command(ctx context.Context, host, program string, args ...string) *exec.Cmd {
	pid := strconv.Itoa(c.holder)
	argv := []string{"-t", pid, "-n", "-m", "-u", "-i", "-w", "--pid=/proc/" + pid + "/ns/pid_for_children"}
	if host != Head {
		argv = append(argv, c.Shell, host, quote(append([]string{"exec", program}, args...)))
	} else {
		argv = append(append(argv, program), args...)
	}
	cmd := exec.CommandContext(ctx, "nsenter", argv...)
	cmd.Env, cmd.WaitDelay = append(os.Environ(), c.env...), time.Second
	return cmd
}

func quote(words []string) string {
	for i, word := range words {
		words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(words, " ")
}

// Run runs a shell script on a host and returns its output. A failure ends the test.
func (c *Cluster) Run(host, script string) string {
	c.t.Helper()
	out, err := c.Try(c.t.Context(), host, script)
	if err != nil {
		c.t.Fatal(err)
	}
	return out
}

// Try is Run for a caller that handles the failure.
func (c *Cluster) Try(ctx context.Context, host, script string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	out, err := c.Command(ctx, host, "sh", "-ec", script).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("on %s: %s: %w\n%s", host, script, err, out)
	}
	return string(out), err
}
