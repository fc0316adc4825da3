package network_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/tutti-mpi/tutti/test/cluster"
	"github.com/tutti-mpi/tutti/test/peer"
)

var caster = built("./test/network/caster")

const (
	byMulticast = "by multicast, which reaches every host"
	// patient keeps a busy machine from looking like a network that drops multicast.
	patient = "TUTTI_MULTICAST_TIMEOUT=30"
)

func shapedCluster(t *testing.T, hosts, megabits int) *cluster.Cluster {
	peer.NeedProgram(t, "tc")
	c := cluster.New(t, hosts)
	c.Run(cluster.Head, cluster.Shape(megabits, c.Hosts...))
	return c
}

// A broadcast is a job of the caster program that has been started.
type broadcast struct {
	*testing.T
	cmd         *exec.Cmd
	output, log strings.Builder
}

func startCaster(t *testing.T, cmd *exec.Cmd, env string) *broadcast {
	t.Helper()
	b := &broadcast{T: t, cmd: cmd}
	cmd.Env, cmd.Stdout, cmd.Stderr = append(cmd.Env, strings.Fields("TUTTI_LOG=1 "+env)...), &b.output, &b.log
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	return b
}

// cast starts a job with some ranks on each host.
func cast(t *testing.T, c *cluster.Cluster, perHost int, env, mode string, bytes int) *broadcast {
	t.Helper()
	return startCaster(t, runOn(t, c, "-timing", "-disable-auto-cleanup", "-hosts", strings.Join(c.Hosts, ","), "-ppn", fmt.Sprint(perHost),
		caster(t), mode, fmt.Sprint(bytes)), env)
}

// succeeds waits for the job, and wants each text in the log or the launcher's timing.
func (b *broadcast) succeeds(texts ...string) {
	b.Helper()
	if err := b.cmd.Wait(); err != nil || b.output.String() != "done\n" {
		b.Errorf("%v: %s", err, &b.output)
	}
	for _, text := range texts {
		if !strings.Contains(b.log.String(), text) {
			b.Errorf("the job did not say %q", text)
		}
	}
	for line := range strings.Lines(b.log.String()) {
		if b.Failed() || strings.HasPrefix(line, "tutti:") {
			b.Log(strings.TrimSpace(line))
		}
	}
}

func TestMulticast(t *testing.T) {
	t.Parallel()
	c := shapedCluster(t, 5, 400)
	t.Run("each byte is sent once, in bounded memory", func(t *testing.T) {
		const size = 40<<20 + 1
		before := c.Sent(c.Hosts...)
		cast(t, c, 2, patient, "once", size).succeeds("to 4 hosts in", "  broadcast "+byMulticast)
		if sent := c.Sent(c.Hosts...) - before; sent < size || sent > size*12/10 {
			t.Errorf("the hosts sent %d bytes for %d", sent, size)
		}
	})
	t.Run("forms", func(t *testing.T) {
		cast(t, c, 2, patient, "forms", 600_001).succeeds(byMulticast, "another broadcast is using the group")
	})
	t.Run("all-gather", func(t *testing.T) { cast(t, c, 2, patient, "lopsided", 2<<20).succeeds(byMulticast) })
	t.Run("two worlds", func(t *testing.T) {
		first, second := cast(t, c, 1, patient, "thrice", 3<<20), cast(t, c, 1, patient, "thrice", 3<<20)
		first.succeeds(byMulticast)
		second.succeeds(byMulticast)
	})
	t.Run("forbidden", func(t *testing.T) {
		cast(t, c, 1, "TUTTI_TRANSPORT=shm,tcp", "once", 1<<20).succeeds("  broadcast by unicast: TUTTI_TRANSPORT does not allow multicast")
	})
	t.Run("one narrow link", func(t *testing.T) {
		c.Run(cluster.Head, "ip link set n3 mtu 900; ip -n n3 link set eth0 mtu 900")
		cast(t, c, 1, patient, "thrice", 1<<20).succeeds(byMulticast)
	})
}

func TestMulticastOverBadLinks(t *testing.T) {
	t.Parallel()
	c := shapedCluster(t, 4, 400)
	for _, faults := range []cluster.Faults{{Loss: 0.01}, {Loss: 0.2}, {Delay: 0.05, Duplication: 0.05}, {Loss: 0.1, Delay: 0.1, Duplication: 0.1}} {
		t.Run(fmt.Sprintf("%+v", faults), func(t *testing.T) {
			c.Run(cluster.Head, cluster.Impair(faults, c.Hosts...))
			b := cast(t, c, 1, patient, "once", 2<<20)
			b.succeeds(byMulticast)
			var datagrams, chunks int
			_, counts, _ := strings.Cut(b.log.String(), " went to ")
			if _, err := fmt.Sscanf(counts, "%s in %d datagrams, for %d chunks", new(string), &datagrams, &chunks); err != nil || float64(datagrams) < float64(chunks)*(1+faults.Loss) {
				t.Errorf("%d datagrams for %d chunks show no loss: %v", datagrams, chunks, err)
			}
		})
	}
	t.Run("unicast gets a trial", func(t *testing.T) {
		c.Run(cluster.Head, cluster.Impair(cluster.Faults{Loss: 0.15}, c.Hosts...))
		cast(t, c, 1, patient, "again", 4<<20).succeeds(byMulticast, "unicast is being timed")
	})
	t.Run("one slow host", func(t *testing.T) {
		c.Run(cluster.Head, cluster.Impair(cluster.Faults{}, c.Hosts...)+"\n"+cluster.Shape(40, "n3"))
		cast(t, c, 1, patient, "once", 3<<20).succeeds(byMulticast)
	})
	t.Run("blocked for one host", func(t *testing.T) {
		c.Run(cluster.Head, cluster.Shape(400, "n3")+"\n"+cluster.Impair(cluster.Faults{Loss: 1}, "n4"))
		b := cast(t, c, 2, "", "thrice", 2<<20)
		b.succeeds("  broadcast by unicast: multicast does not reach every host")
		if probes := strings.Count(b.log.String(), "0 bytes went to"); probes != 1 {
			t.Errorf("it probed %d times", probes)
		}
	})
}

func TestMulticastInterrupted(t *testing.T) {
	t.Parallel()
	const size, slow = 16 << 20, 8 // so that a transfer takes 17 s unless the test speeds it up
	c := shapedCluster(t, 4, slow)
	t.Run("a receiver dies", func(t *testing.T) {
		b := cast(t, c, 1, "TUTTI_MULTICAST_TIMEOUT=1", "die", 2<<20)
		_ = b.cmd.Wait() // the job fails
		for _, rank := range []int{0, 1, 3} {
			if want := fmt.Sprintf("rank %d lost rank 2\n", rank); !strings.Contains(b.output.String(), want) {
				t.Errorf("want %q in %q\n%s", want, &b.output, &b.log)
			}
		}
	})
	t.Run("canceled", func(t *testing.T) { cast(t, c, 1, patient, "cancel", size).succeeds() })
	t.Run("blocked half-way", func(t *testing.T) {
		before := c.Sent("n1")
		b := cast(t, c, 1, "TUTTI_MULTICAST_TIMEOUT=1", "once", size)
		for range 400 {
			if c.Sent("n1") > before+1<<20 {
				break
			}
			time.Sleep(50 * time.Millisecond)
		}
		c.Run(cluster.Head, cluster.Impair(cluster.Faults{Loss: 1}, "n3")+"\n"+cluster.Shape(400, c.Hosts...))
		b.succeeds("  broadcast finished by unicast: multicast stopped reaching a host", "the host 2 after")
		if strings.Contains(b.log.String(), "; 0 bytes went") {
			t.Error("unicast started from the beginning")
		}
	})
}

func TestOneMachineSendsNoDatagram(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, 1)
	run := func(args ...string) *broadcast {
		args = append(append([]string{"run"}, args...), caster(t), "thrice", "1000000")
		return startCaster(t, c.Command(bounded(t), "n1", tutti(t), args...), "TUTTI_ALGORITHM=multicast")
	}
	run("-n", "4").succeeds()
	run("-launcher", "fork", "-hosts", "a:2,b,c").succeeds("by unicast: two of the hosts are one machine")
	const counters = `awk '/^Udp: [0-9]/ { print $5 }' /proc/net/snmp; awk '/^IpExt: [0-9]/ { print $5 }' /proc/net/netstat`
	if got := c.Run("n1", counters); got != "0\n0\n" {
		t.Errorf("the counts of UDP datagrams and multicast packets sent are %q", got)
	}
}
