package joining_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tutti-mpi/tutti/test/cluster"
	"github.com/tutti-mpi/tutti/test/peer"
)

func TestInitObeysTheVariables(t *testing.T) {
	program, file := compile(t, "testdata/plain.c"), filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(file, []byte("a secret in a file\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	server, _ := serve(t)
	restricted, _ := serve(t, "--secrets", file)
	ticket := strings.TrimSpace(succeed(t, command(t, nil, built("bin/tutti"), "ticket", "-n", "3", server)))
	for _, settings := range [][]string{
		newWorld(t, 3),
		{"TUTTI_JOIN=" + ticket},
		{"TUTTI_JOIN=" + restricted, "TUTTI_SIZE=3", "TUTTI_SECRET_FILE=" + file},
	} {
		wantRanks(t, together(t, 3, func(int) *exec.Cmd { return command(t, settings, program) }), ": sum 3")
	}

	out, _ := command(t, []string{"TUTTI_JOIN=" + restricted, "TUTTI_SIZE=3", secret}, program).CombinedOutput()
	wantText(t, string(out), `refuses "program"`, "secret")
	info := succeed(t, command(t, []string{"TUTTI_JOIN=" + ticket, secret}, built("bin/tutti"), "info"))
	if strings.Contains(info, ticket[20:]) || strings.Contains(info, "sixteen") {
		t.Errorf("a secret shows in:\n%s", info)
	}
}

func TestThreadsJoinAndLeave(t *testing.T) {
	if out := succeed(t, command(t, nil, compile(t, "testdata/guest.c"))); out != "passed\n" {
		t.Errorf("it printed:\n%s", out)
	}
}

func TestNamesAcrossJobs(t *testing.T) {
	server, _ := serve(t)
	program, roles := compile(t, "testdata/service.c"), []string{"client", "server"}
	endings := together(t, 2, func(i int) *exec.Cmd {
		return command(t, []string{secret}, built("bin/mpiexec"), "-nameserver", server, program, roles[i])
	})
	if endings[0] != (ending{0, "who is there?\n", ""}) || endings[1] != (ending{0, "a client\n", ""}) {
		t.Errorf("got %+v", endings)
	}
}

func TestNamesUnderLaunchers(t *testing.T) {
	member := peer.GoProgram(t, "./examples/member")
	t.Run("tutti", func(t *testing.T) {
		out := succeed(t, command(t, nil, built("bin/mpiexec"), "-launcher", "fork", "-hosts", "a,b",
			"--name", "master", member, ":", "-n", "3", member, ":", "--name", "master", member))
		wantText(t, out, "master is [0 4]", "member is [1 2 3]")
	})
	t.Run("hydra", func(t *testing.T) {
		out := succeed(t, peer.Need(t, peer.Debian).Command(bounded(t), peer.Job{Ranks: 2}, member, ":", "-n", "1", "-env", "TUTTI_NAME", "io", member))
		wantText(t, out, "member is [0 1]", "io is [2]")
	})
}

func TestSeveralHosts(t *testing.T) {
	member, c := peer.GoProgram(t, "./examples/member"), cluster.New(t, 3)
	on := func(t *testing.T, host int, settings ...string) *exec.Cmd {
		cmd := c.Command(bounded(t), c.Hosts[host], member)
		cmd.Env = append(append(cmd.Env, secret), settings...)
		return cmd
	}
	t.Run("ranks of a host are adjacent", func(t *testing.T) {
		endings := together(t, 6, func(i int) *exec.Cmd {
			return on(t, i%3, "TUTTI_JOIN=n3:7440", "TUTTI_SIZE=6", "TUTTI_NAME="+c.Hosts[i%3])
		})
		wantRanks(t, endings, ": 2 on this host, sum 15")
		wantText(t, fmt.Sprint(endings), "is [0 1]", "is [2 3]", "is [4 5]")
	})
	t.Run("AWS Batch", func(t *testing.T) {
		endings := together(t, 3, func(i int) *exec.Cmd {
			cmd := on(t, i, "TUTTI_JOIN=:7441", fmt.Sprint("AWS_BATCH_JOB_NODE_INDEX=", 2-i), fmt.Sprint("AWS_BATCH_JOB_ID=job#", 2-i),
				"AWS_BATCH_JOB_NUM_NODES=3", "AWS_BATCH_JOB_MAIN_NODE_INDEX=1", "AWS_BATCH_JOB_ATTEMPT=1")
			if i != 1 {
				cmd.Env = append(cmd.Env, "AWS_BATCH_JOB_MAIN_NODE_PRIVATE_IPV4_ADDRESS="+cluster.Address(2))
			}
			return cmd
		})
		wantRanks(t, endings, ": 1 on this host, sum 3")
		wantText(t, endings[0].stdout, "rank 2 of")
	})
	t.Run("another MPI", func(t *testing.T) {
		program := peer.Need(t, peer.OpenMPI).Program(t, "testdata/plain.c")
		wantRanks(t, together(t, 4, func(i int) *exec.Cmd {
			cmd := c.Command(bounded(t), c.Hosts[i%2], built("bin/tutti"), "join", "--address", "n1:7442", "--size", "4", program)
			cmd.Env = append(cmd.Env, secret, "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,sm,tcp", "OMPI_MCA_mpi_yield_when_idle=1")
			return cmd
		}), ": sum 6")
	})
}
