package cluster

import (
	"fmt"
	"strings"

	"github.com/tutti-mpi/tutti/test/peer"
)

// StartSlurm starts a Slurm whose controller is Head and whose nodes are the other hosts,
// each claiming the given number of CPUs. Commands made afterwards find it.
func (c *Cluster) StartSlurm(cpus int) {
	c.t.Helper()
	for _, program := range []string{"slurmctld", "slurmd", "srun", "sinfo", "munged", "mungekey"} {
		peer.NeedProgram(c.t, program)
	}
	c.Write("cgroup.conf", "CgroupPlugin=cgroup/v1\n") // or slurmd looks for cgroups, though it uses none
	c.env = append(c.env, "SLURM_CONF="+c.Write("slurm.conf", fmt.Sprintf(`ClusterName=test
SlurmctldHost=head
SlurmUser=root
StateSaveLocation=/run/slurm/state
SlurmdSpoolDir=/run/slurm/spool-%%n
SlurmdPidFile=/run/slurm/%%n.pid
TmpFS=/run/slurm/tmp-%%n
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=n[1-%d] CPUs=%d
PartitionName=all Nodes=ALL Default=YES State=UP
`, len(c.Hosts), cpus)))
	c.Run(Head, fmt.Sprintf(`await() {
	for try in $(seq 200); do
		if eval "$1"; then return; fi
		sleep 0.1
	done
	cat slurm.log
	exit 1
}
mkdir -p /run/munge /run/slurm/state
mungekey -c -k /run/munge/key
munged -F -f --key-file=/run/munge/key --seed-file=/run/munge/seed --pid-file=/run/munge/pid >slurm.log 2>&1 &
await 'munge -n >/dev/null 2>&1'
slurmctld -D -i >>slurm.log 2>&1 &
for host in %s; do
	mkdir /run/slurm/spool-$host /run/slurm/tmp-$host
	./rsh $host exec slurmd -D >>slurm.log 2>&1 &
done
await '[ "$(sinfo -h -t idle -o %%D)" = %d ]'
`, strings.Join(c.Hosts, " "), len(c.Hosts)))
}
