package launch

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
)

// A Layout says where each rank of a job runs.
type Layout struct {
	Hosts     []Host // those with a rank, each once, in order of their first rank
	HostOf    []int  // by rank, an index in Hosts
	ProgramOf []int  // by rank, an index in Job.Programs
}

// Rank describes one rank.
func (l *Layout) Rank(rank int) Rank {
	host := l.HostOf[rank]
	return Rank{rank, l.ProgramOf[rank], host, l.Hosts[host].Name}
}

// Place checks the job and returns its layout, without starting anything.
//
// Ranks fill each host's slots in the order of the list, and when the slots
// run out they start over. One program carries on where the last one stopped.
func (j *Job) Place() (*Layout, error) {
	if len(j.Programs) == 0 {
		return nil, errors.New("no program to run")
	}
	hosts := j.Hosts
	if len(hosts) == 0 {
		name, _ := os.Hostname()
		if !plainName(name, "") {
			name = "localhost"
		}
		hosts = []Host{{Name: name}}
	}
	common, err := j.newDealer(hosts)
	if err != nil {
		return nil, err
	}
	layout, numbers := &Layout{}, map[string]int{}
	for i, program := range j.Programs {
		dealer := common
		if len(program.Hosts) > 0 {
			if dealer, err = j.newDealer(program.Hosts); err != nil {
				return nil, err
			}
		}
		ranks := program.Ranks
		if ranks == 0 {
			if ranks = 1; len(j.Programs) == 1 {
				ranks = dealer.slots
			}
		}
		if err := program.check(ranks, MaxRanks-len(layout.HostOf)); err != nil {
			return nil, err
		}
		for range ranks {
			host := dealer.next()
			number, known := numbers[strings.ToLower(host.Name)]
			if !known {
				number = len(layout.Hosts)
				numbers[strings.ToLower(host.Name)], layout.Hosts = number, append(layout.Hosts, host)
			}
			layout.HostOf, layout.ProgramOf = append(layout.HostOf, number), append(layout.ProgramOf, i)
		}
	}
	return layout, j.checkLayout(layout)
}

func (p Program) check(ranks, room int) error {
	switch {
	case len(p.Args) == 0 || p.Args[0] == "":
		return errors.New("a program has no name")
	case ranks < 0 || ranks > room:
		return fmt.Errorf("%d ranks of %s: a job has 1 to %d ranks", ranks, p.Args[0], MaxRanks)
	}
	for _, setting := range p.Env {
		if strings.IndexByte(setting, '=') < 1 {
			return fmt.Errorf("environment setting %q is not NAME=VALUE", setting)
		}
	}
	return nil
}

func (j *Job) checkLayout(layout *Layout) error {
	if j.StdinRank < 0 || j.StdinRank >= len(layout.HostOf) {
		return fmt.Errorf("standard input cannot go to rank %d in a job of %d", j.StdinRank, len(layout.HostOf))
	}
	counts := make([]int, len(layout.Hosts))
	for _, host := range layout.HostOf {
		counts[host]++
	}
	for i, host := range layout.Hosts {
		if host.Max > 0 && counts[i] > host.Max {
			return fmt.Errorf("host %s would get %d ranks, but takes at most %d", host.Name, counts[i], host.Max)
		}
		if _, err := j.Binding.on(host).parse(); err != nil {
			return err
		}
	}
	return nil
}

// A dealer hands out a host list's slots, over and over.
type dealer struct {
	hosts  []Host
	slots  int
	cyclic bool
	queue  []Host // with the slots left in this round
}

func (j *Job) newDealer(hosts []Host) (*dealer, error) {
	d := &dealer{cyclic: j.Cyclic}
	for _, host := range hosts {
		if err := host.check(); err != nil {
			return nil, err
		}
		host.Slots = max(host.Slots, 1)
		if last := len(d.hosts) - 1; last >= 0 && strings.EqualFold(d.hosts[last].Name, host.Name) {
			d.hosts[last].Slots += host.Slots
			d.hosts[last].Max += host.Max
		} else {
			d.hosts = append(d.hosts, host)
		}
	}
	for i := range d.hosts {
		if j.PerHost > 0 {
			d.hosts[i].Slots = min(j.PerHost, MaxRanks+1)
		}
		d.slots += d.hosts[i].Slots
	}
	return d, nil
}

func (d *dealer) next() Host {
	if len(d.queue) == 0 {
		d.queue = slices.Clone(d.hosts)
	}
	host := d.queue[0]
	switch d.queue[0].Slots--; {
	case d.queue[0].Slots == 0:
		d.queue = d.queue[1:]
	case d.cyclic:
		d.queue = append(d.queue[1:], d.queue[0])
	}
	return host
}

// FormatList writes ascending numbers as "0-3,7".
func FormatList(numbers []int) string {
	var parts []string
	for i := 0; i < len(numbers); i++ {
		first := i
		for i+1 < len(numbers) && numbers[i+1] == numbers[i]+1 {
			i++
		}
		part := strconv.Itoa(numbers[first])
		if i > first {
			part += "-" + strconv.Itoa(numbers[i])
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, ",")
}
