package network_test

import (
	"context"
	"flag"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tutti-mpi/tutti/test/cluster"
	"github.com/tutti-mpi/tutti/test/peer"
)

var patience = flag.Duration("patience", time.Minute, "how long a benchmark waits for one job")

// timeStarts times jobs that start, make one allreduce and exit.
func timeStarts(b *testing.B, ranks int, env []string, command func(context.Context) *exec.Cmd) {
	for b.Loop() {
		ctx, cancel := context.WithTimeout(b.Context(), *patience)
		cmd := command(ctx)
		cmd.Env = append(cmd.Environ(), env...)
		out, err := cmd.CombinedOutput()
		late := ctx.Err() != nil
		if cancel(); late {
			b.Skipf("did not finish in %v", *patience)
		}
		if err != nil || !strings.Contains(string(out), fmt.Sprint(ranks)) {
			b.Fatalf("%v\n%.2000s", err, out)
		}
	}
	b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N*ranks), "ms/rank")
}

// crowdedPeer returns a peer, its program, and its settings for the cluster's network.
func crowdedPeer(b *testing.B, name peer.Name) (p *peer.Peer, program string, env []string) {
	p = peer.Need(b, name)
	env = append(slices.DeleteFunc(p.Env(peer.Job{Ranks: 1 << 10}), func(s string) bool { return strings.HasSuffix(s, "=lo") }),
		"UCX_NET_DEVICES=eth0", "FI_TCP_IFACE=eth0",
		"OMPI_MCA_btl=self,sm,tcp", "OMPI_MCA_btl_tcp_if_include=eth0")
	return p, p.Program(b, "../peer/testdata/sum.c"), env
}

func BenchmarkStartOnOneHost(b *testing.B) {
	for _, ranks := range []int{256, 1024, 2048} {
		b.Run(fmt.Sprint(ranks), func(b *testing.B) {
			args := []string{tutti(b), "run", "-n", fmt.Sprint(ranks), program(b), "sum"}
			timeStarts(b, ranks, nil, func(ctx context.Context) *exec.Cmd { return peer.Launcher(ctx, args[0], args[1:]...) })
		})
	}
}

func BenchmarkStartOnHosts(b *testing.B) {
	for _, hosts := range []int{64, 128} {
		on := func(name string, launch func(b *testing.B, c *cluster.Cluster) (argv, env []string)) {
			b.Run(fmt.Sprint(hosts, "/", name), func(b *testing.B) {
				c := cluster.New(b, hosts)
				argv, env := launch(b, c)
				timeStarts(b, hosts, env, func(ctx context.Context) *exec.Cmd { return c.Command(ctx, cluster.Head, argv[0], argv[1:]...) })
			})
		}
		flags := func(c *cluster.Cluster) []string {
			return []string{"-launcher", "rsh", "-launcher-exec", c.Shell, "-localhost", cluster.Address(0), "-hosts", strings.Join(c.Hosts, ",")}
		}
		on("tutti", func(b *testing.B, c *cluster.Cluster) (argv, env []string) {
			return append(append([]string{tutti(b), "run"}, flags(c)...), program(b), "sum"), nil
		})
		on("mpich", func(b *testing.B, c *cluster.Cluster) (argv, env []string) {
			p, sum, env := crowdedPeer(b, peer.MPICH)
			return append(append([]string{p.Mpiexec}, flags(c)...), sum), env
		})
		on("openmpi", func(b *testing.B, c *cluster.Cluster) (argv, env []string) {
			p, sum, env := crowdedPeer(b, peer.OpenMPI)
			return []string{p.Mpiexec, "--prefix", p.Prefix, "--prtemca", "plm_ssh_agent", c.Shell, "--bind-to", "none", "-H", strings.Join(c.Hosts, ","), "-n", fmt.Sprint(hosts), sum}, env
		})
	}
}

func BenchmarkStartUnderSrun(b *testing.B) {
	const tasks = 192
	under := func(name, plugin string, launch func(b *testing.B) (argv, env []string)) {
		b.Run(name, func(b *testing.B) {
			c := cluster.New(b, 3)
			c.StartSlurm(tasks / 3)
			argv, env := launch(b)
			args := append([]string{"--mpi=" + plugin, "-N3", fmt.Sprint("-n", tasks)}, argv...)
			timeStarts(b, tasks, env, func(ctx context.Context) *exec.Cmd { return c.Command(ctx, cluster.Head, "srun", args...) })
		})
	}
	under("tutti", "pmi2", func(b *testing.B) (argv, env []string) { return []string{program(b), "sum"}, nil })
	for name, plugin := range map[peer.Name]string{peer.MPICH: "pmi2", peer.OpenMPI: "pmix"} {
		under(string(name), plugin, func(b *testing.B) (argv, env []string) {
			_, sum, env := crowdedPeer(b, name)
			return []string{sum}, env
		})
	}
}
