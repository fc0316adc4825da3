package peer

import (
	"context"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

// A Job is the shape of a run on this host.
type Job struct {
	Ranks   int
	Threads int  // in each rank, if several call MPI at once
	TCP     bool // talk over TCP on loopback instead of shared memory
}

// Crowded reports whether the ranks, or their threads, outnumber the CPUs.
func (j Job) Crowded() bool { return j.Ranks*max(1, j.Threads) > runtime.NumCPU() }

// Env returns the variables that tune the peer for job and keep its traffic on
// loopback. Add them to the environment of any launcher that starts the peer's
// programs.
func (p *Peer) Env(job Job) []string {
	switch p.Name {
	case OpenMPI:
		return openMPIEnv(job)
	case OpenMPI4: // whose shared memory has another name
		return append(openMPIEnv(job), "OMPI_MCA_btl=self,vader,tcp")
	case Intel:
		return p.intelEnv(job)
	default:
		return p.mpichEnv(job)
	}
}

// openMPIEnv leaves prte_if_include alone: the launcher refuses "lo" there, and
// uses that channel only to reach other hosts.
func openMPIEnv(job Job) []string {
	env := []string{
		"OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
		"OMPI_MCA_btl_tcp_if_include=lo", "OMPI_MCA_pml=ob1",
	}
	if job.Threads > 1 { // or a rank's threads would share one core
		env = append(env, "PRTE_MCA_hwloc_default_binding_policy=none")
	}
	if job.Crowded() {
		env = append(env, "OMPI_MCA_mpi_yield_when_idle=1")
	}
	if job.TCP {
		return append(env, "OMPI_MCA_btl=self,tcp")
	}
	return append(env, "OMPI_MCA_btl=self,sm")
}

func (p *Peer) intelEnv(job Job) []string {
	env := []string{
		"I_MPI_ROOT=" + p.Prefix, "FI_PROVIDER_PATH=" + p.Path("lib"),
		"I_MPI_HYDRA_IFACE=lo", "FI_TCP_IFACE=lo",
	}
	if job.Threads > 1 {
		env = append(env, "I_MPI_PIN=0")
	}
	if job.Crowded() {
		env = append(env, "I_MPI_WAIT_MODE=1", "I_MPI_THREAD_YIELD=2", "I_MPI_SPIN_COUNT=1")
	}
	if job.TCP {
		return append(env, "I_MPI_FABRICS=ofi", "FI_PROVIDER=tcp")
	}
	return append(env, "I_MPI_FABRICS=shm")
}

func (p *Peer) mpichEnv(job Job) []string {
	env := []string{"HYDRA_IFACE=lo", "UCX_NET_DEVICES=lo", "FI_TCP_IFACE=lo", "FI_PROVIDER=tcp"}
	if !job.TCP {
		return env
	}
	env = append(env, "MPIR_CVAR_NOLOCAL=1", "UCX_TLS=self,tcp")
	if p.Name != Debian { // which is built with UCX alone
		env = append(env, "MPIR_CVAR_CH4_NETMOD=ofi")
	}
	return env
}

// Command returns the command that runs argv as job under the peer's own
// launcher, tuned. See [Launcher] for what ending ctx does.
func (p *Peer) Command(ctx context.Context, job Job, argv ...string) *exec.Cmd {
	args := []string{"-n", strconv.Itoa(job.Ranks)}
	if p.Name == OpenMPI {
		args = append(args, "--oversubscribe")
	}
	cmd := Launcher(ctx, p.Mpiexec, append(args, argv...)...)
	cmd.Env = append(cmd.Env, p.Env(job)...)
	return cmd
}

// Launcher is [exec.CommandContext] for a program that starts others. When ctx
// ends the launcher gets SIGTERM, so that it takes its ranks with it, and is
// killed only if it is still there some seconds later. Env is filled in.
func Launcher(ctx context.Context, path string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env = os.Environ()
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 5 * time.Second
	return cmd
}
