package cmdline

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tutti-mpi/tutti/launch"
	"github.com/tutti-mpi/tutti/pmi"
)

// finish turns what the flags have said into the job.
func (p *parser) finish() error {
	allocation, err := p.chooseHosts()
	if err != nil {
		return err
	}
	slots := 0
	for i, host := range p.Job.Hosts {
		slots += cmp.Or(p.Job.PerHost, host.Slots, 1)
		if p.strictSlots {
			p.Job.Hosts[i].Max = cmp.Or(p.Job.PerHost, host.Slots, 1)
		}
	}
	for _, part := range p.parts {
		program, err := p.program(part, max(slots, 1))
		if err != nil {
			return err
		}
		p.Job.Programs = append(p.Job.Programs, program)
	}
	if p.perRank != "" {
		if p.Job.Binding.To == "none" {
			return errors.New("-map-by with pe= contradicts -bind-to none")
		}
		p.Job.Binding.To = cmp.Or(p.Job.Binding.To, "core") + ":" + p.perRank
	}
	if label := p.timestamp + p.label; label != "" {
		p.Job.Label = labeller(label)
	}
	if p.files.stdout != "" || p.files.stderr != "" {
		p.Job.Redirect = p.files.open
	}
	return errors.Join(p.setUniverse(slots), p.applyRankMap(slots), p.chooseMethod(allocation))
}

// chooseHosts settles the job's host list, and returns the manager of the allocation, if there is one.
func (p *parser) chooseHosts() (manager string, err error) {
	var named []*part
	for _, part := range p.parts {
		if part.Hosts != nil {
			named = append(named, part)
		}
	}
	p.Job.Hosts = p.hostFile
	if len(named) == 1 && named[0] == p.parts[0] {
		p.Job.Hosts, named[0].Hosts = named[0].Hosts, nil
		if p.hostFile != nil {
			return "", errors.New("-hosts and -f both name the job's hosts; give one")
		}
	}
	if p.manager != "user" {
		allocation, err := launch.FindAllocation(p.manager, p.getenv)
		if err != nil {
			return "", err
		}
		if manager = allocation.Manager; p.Job.Hosts == nil {
			p.Job.Hosts = allocation.Hosts
		}
	}
	if p.strictSlots && p.Job.Hosts == nil {
		cores, err := launch.CountObjects("core")
		p.Job.Hosts = []launch.Host{{Name: "localhost", Slots: cores}}
		return manager, err
	}
	return manager, nil
}

func (p *parser) program(part *part, slots int) (program launch.Program, err error) {
	program = part.Program
	program.Dir = cmp.Or(part.Dir, p.parts[0].Dir)
	program.Env = slices.Concat(p.global.env, part.env)
	rule := p.global
	if part.decided {
		rule = part.settings
	}
	program.Inherit = slices.DeleteFunc(append([]string{}, p.environ...), func(setting string) bool {
		name, _, _ := strings.Cut(setting, "=")
		return rule.limited && !slices.Contains(rule.inherit, name)
	})
	if part.soft != "" {
		if program.Ranks, err = softCount(part.soft, cmp.Or(part.Ranks, slots)); err != nil {
			return program, fmt.Errorf("-soft %s: %w", part.soft, err)
		}
	}
	return program, nil
}

func (p *parser) setUniverse(slots int) error {
	switch strings.ToUpper(p.universe) {
	case "", "INFINITE":
	case "SYSTEM":
		p.Job.Universe = max(slots, 1)
	default:
		if err := count(&p.Job.Universe, p.universe); err != nil {
			return fmt.Errorf("-usize %s: %w", p.universe, err)
		}
	}
	return nil
}

// applyRankMap rewrites the host list as one slot for each rank.
func (p *parser) applyRankMap(slots int) error {
	if p.rankMap == "" {
		return nil
	}
	mapping, err := pmi.ParseMapping(p.rankMap)
	if err != nil {
		return fmt.Errorf("-rankmap %s: not a mapping such as (vector,(0,2,1))", p.rankMap)
	}
	ranks := 0
	for _, program := range p.Job.Programs {
		ranks += cmp.Or(program.Ranks, slots)
	}
	hosts := make([]launch.Host, min(ranks, launch.MaxRanks))
	for rank := range hosts {
		index := mapping.Host(rank)
		if index >= len(p.Job.Hosts) {
			return fmt.Errorf("-rankmap %s: rank %d is on host %d, but the list has %d hosts", p.rankMap, rank, index, len(p.Job.Hosts))
		}
		hosts[rank] = p.Job.Hosts[index]
		hosts[rank].Slots = 1
	}
	p.Job.Hosts, p.Job.PerHost, p.Job.Cyclic = hosts, 0, false
	return nil
}

func (p *parser) chooseMethod(manager string) (err error) {
	remote := &p.Job.Remote
	if p.launcher == "" && p.shell == "" && manager == "slurm" {
		p.launcher = "slurm"
	}
	var command []string
	switch p.launcher {
	case "", "ssh":
		if command = []string{"ssh", "-x"}; p.x11 {
			command[1] = "-X"
		}
	case "rsh":
		command = []string{"rsh"}
	case "lsf":
		command, remote.Fanout = []string{"blaunch"}, cmp.Or(remote.Fanout, launch.MaxRanks)
	case "sge":
		command, remote.Fanout = []string{"qrsh", "-inherit", "-V"}, cmp.Or(remote.Fanout, launch.MaxRanks)
	case "slurm":
		command, remote.Method = []string{"srun"}, launch.Srun
	case "fork":
		remote.Method = launch.Fork
		return nil
	case "manual":
		remote.Method = launch.Manual
		remote.Secret, err = launch.EnvironmentSecret(p.getenv)
		return err
	default:
		return fmt.Errorf("-launcher %s is not supported: use ssh, rsh, slurm, lsf, sge, manual or fork", p.launcher)
	}
	command[0] = cmp.Or(p.shell, command[0])
	remote.Command = append(command, p.shellArgs...)
	return nil
}
