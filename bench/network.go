package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/tutti-mpi/tutti/bench/internal/size"
	"github.com/tutti-mpi/tutti/test/cluster"
	"github.com/tutti-mpi/tutti/test/peer"
)

// networkRows run one rank on each of several hosts, which are namespaces with shaped links.
// The rates are ones that two cores can feed. Blocks of 2 MiB make buffers of 16 MiB.
func networkRows() []row {
	const m, bound = size.M, 1 / 1.15
	return slices.Concat(
		linked(400, in("net", 8,
			row{kind: "barrier", target: 1.2},
			row{kind: "allreduce", size: 8, target: 1.2},
			row{kind: "alltoall", size: 8, target: 1.2},
			row{kind: "bcast", size: 16 * m, target: 1.6, share: 0.85},
			row{kind: "allreduce", size: 16 * m, target: 1, share: bound},
			row{kind: "allgather", size: 2 * m, target: 1, share: bound},
			row{kind: "reducescatter", size: 2 * m, target: 1, share: bound},
			row{kind: "alltoall", size: 2 * m, target: 1, share: bound},
			row{kind: "gather", size: 2 * m, target: 1, share: bound},
			row{kind: "scatter", size: 2 * m, target: 1, share: bound},
			row{kind: "bcast", size: 200 * m, target: 1.6, share: 0.85})),
		linked(200, in("net", 32,
			row{kind: "bcast", size: 16 * m, target: 1.6, share: 0.85},
			row{kind: "bcast", size: 200 * m, target: 1.6, share: 0.85})),
		linked(400, in("lossy", 8, row{kind: "bcast", size: 16 * m, target: 1, share: 0.7})),
		linked(100, in("lossy", 32, row{kind: "bcast", size: 16 * m, target: 1, share: 0.7})))
}

func linked(megabits int, rows []row) []row {
	for i := range rows {
		rows[i].megabits = megabits
	}
	return rows
}

func (r row) networked() bool { return r.megabits > 0 }

// long reports whether one operation takes seconds. Such a row has one launch, to itself.
func (r row) long() bool { return r.wireTime() > 2e6 }

// wireTime is the microseconds that the busiest link needs for the payload that must cross it.
func (r row) wireTime() float64 {
	if !r.networked() {
		return 0
	}
	bytes, others := float64(r.size), float64(r.ranks-1)
	switch r.kind {
	case "bcast":
	case "allreduce":
		bytes *= 2 * others / float64(r.ranks)
	default:
		bytes *= others
	}
	return 8 * bytes / float64(r.megabits)
}

// networkAbsent returns why the network rows cannot run here, or nil.
func networkAbsent() error {
	_, err := exec.LookPath("tc")
	return errors.Join(err, cluster.Check())
}

// startHosts returns the hosts of a row. The lossy ones lose 1% of the datagrams that reach them.
func startHosts(ctx context.Context, r row, dir string) (*cluster.Cluster, error) {
	c, err := cluster.Start(r.ranks, dir, os.Stderr)
	if err != nil {
		return nil, err
	}
	script := cluster.Shape(r.megabits, c.Hosts...)
	if r.group == "lossy" {
		script += "\n" + cluster.Impair(cluster.Faults{Loss: 0.01}, c.Hosts...)
	}
	if _, err := c.Try(ctx, cluster.Head, script); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// commandOn returns the launch of argv with one rank a host. All hosts share the processors,
// so peers are told to yield them, and not to bind.
func (c contender) commandOn(ctx context.Context, hosts *cluster.Cluster, argv []string) *exec.Cmd {
	list, ranks := strings.Join(hosts.Hosts, ","), len(hosts.Hosts)
	args := []string{"-launcher", "rsh", "-launcher-exec", hosts.Shell, "-hosts", list, "-ppn", "1", "-n", strconv.Itoa(ranks)}
	if c.ours() {
		if c.algorithm != "" {
			args = append(args, "-genv", "TUTTI_ALGORITHM", c.algorithm)
		}
		return hosts.Command(ctx, cluster.Head, c.path("build", "bin", "tutti"), slices.Concat([]string{"run", "-localhost", cluster.Address(0)}, args, argv)...)
	}
	switch c.peer.Name {
	case peer.Intel:
		args[0], args[2] = "-bootstrap", "-bootstrap-exec"
	case peer.OpenMPI:
		args = []string{"--prtemca", "plm_ssh_agent", hosts.Shell, "--prtemca", "plm_ssh_no_tree_spawn", "1", "--bind-to", "none", "--host", list}
	}
	cmd := hosts.Command(ctx, cluster.Head, c.peer.Mpiexec, append(args, argv...)...)
	cmd.Env = slices.Concat(cmd.Env, c.peer.Env(peer.Job{Ranks: ranks, TCP: true}), []string{
		"HYDRA_IFACE=br0", "I_MPI_HYDRA_IFACE=br0", "I_MPI_HYDRA_BRANCH_COUNT=0", "I_MPI_PIN=0",
		"FI_TCP_IFACE=eth0", "UCX_NET_DEVICES=eth0", "OMPI_MCA_btl_tcp_if_include=eth0",
	})
	return cmd
}

// linkLines say how near our columns come to the bound that the links set.
func (c *contest) linkLines(rows []row) []string {
	var lines []string
	for _, r := range rows {
		for _, name := range [...]string{fromGo, fromC} {
			if share := r.wireTime() / c.median(r, name); r.share > 0 && !math.IsNaN(share) {
				lines = append(lines, fmt.Sprintf("%s, %s: %.1f%% of the rate of %d Mbit/s links, to reach %.0f%%: %s",
					r.name(), name, 100*share, r.megabits, 100*r.share, verdict(share >= r.share)))
			}
		}
	}
	return lines
}
