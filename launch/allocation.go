package launch

import (
	"cmp"
	"fmt"
	"strings"
)

// An Allocation is the hosts that a resource manager has granted.
type Allocation struct {
	Manager string // "slurm", "pbs", "lsf" or "sge"
	Hosts   []Host
}

// FindAllocation reads the allocation that the environment describes. If
// manager is empty it tries every one, and returns no hosts if there is none.
func FindAllocation(manager string, getenv func(string) string) (Allocation, error) {
	for _, m := range []struct {
		name, value string
		read        func(string) ([]Host, error)
	}{
		{"slurm", cmp.Or(getenv("SLURM_JOB_NODELIST"), getenv("SLURM_NODELIST")), func(list string) ([]Host, error) {
			return slurmHosts(list, cmp.Or(getenv("SLURM_TASKS_PER_NODE"), getenv("SLURM_JOB_CPUS_PER_NODE")))
		}},
		{"pbs", getenv("PBS_NODEFILE"), ReadHostFile},
		{"lsf", getenv("LSB_MCPU_HOSTS"), countedHosts},
		{"sge", getenv("PE_HOSTFILE"), sgeHosts},
	} {
		if m.value != "" && (manager == "" || manager == m.name) {
			hosts, err := m.read(m.value)
			if err != nil {
				return Allocation{}, fmt.Errorf("%s allocation: %w", m.name, err)
			}
			return Allocation{m.name, hosts}, nil
		}
	}
	if manager != "" {
		return Allocation{}, fmt.Errorf("the environment describes no %s allocation", manager)
	}
	return Allocation{}, nil
}

// slurmHosts reads a node list and its counts, of the form "2(x3),1".
func slurmHosts(list, counts string) ([]Host, error) {
	hosts, err := ParseHosts(list)
	if err != nil || counts == "" {
		return hosts, err
	}
	counted := 0
	for item := range strings.SplitSeq(counts, ",") {
		count, repeat, repeated := strings.Cut(strings.TrimSuffix(item, ")"), "(x")
		slots, err := parseCount("task count", count)
		times := 1
		if err == nil && repeated {
			times, err = parseCount("repeat count", repeat)
		}
		if err != nil {
			return nil, err
		}
		for i := counted; i < min(counted+times, len(hosts)); i++ {
			hosts[i].Slots = slots
		}
		counted += times
	}
	if counted > len(hosts) {
		return nil, fmt.Errorf("task counts %q are for more nodes than those in %q", counts, list)
	}
	return hosts[:counted], nil // nodes without a task are left out of the counts
}

// countedHosts reads names and slot counts that alternate, as in "a 4 b 2".
func countedHosts(text string) (hosts []Host, err error) {
	words := strings.Fields(text)
	if len(words) == 0 || len(words)%2 != 0 {
		return nil, fmt.Errorf("%q is not pairs of a host and a slot count", text)
	}
	for ; len(words) > 0; words = words[2:] {
		host := Host{Name: words[0]}
		if host.Slots, err = parseCount("slot count", words[1]); err == nil {
			err = host.check()
		}
		if err != nil {
			return nil, err
		}
		hosts = append(hosts, host)
	}
	return hosts, nil
}

// sgeHosts reads a file whose lines begin with a host and its slot count.
func sgeHosts(path string) ([]Host, error) {
	return readHosts(path, func(line string) ([]Host, error) {
		words := strings.Fields(line)
		return countedHosts(strings.Join(words[:min(2, len(words))], " "))
	})
}
