package launch

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A Binding ties each rank to some of the CPUs that its host's agent may use.
//
// An object is one of hwthread, core, l1cache, l2cache, l3cache, numa, socket
// (or package) and board; "core:2" takes two at a time.
type Binding struct {
	// To is what a rank gets: "none", an object, "rr" (one CPU, in the kernel's
	// order) or a list by local rank, as in "user:0+2,1,4-7".
	To string
	// By is the object over which consecutive ranks are spread. Each of To and
	// By is the default of the other.
	By string
	// Show makes each rank's binding appear on its standard error.
	Show bool
}

func (b Binding) on(host Host) Binding {
	b.To = cmp.Or(host.BindTo, b.To)
	return b
}

// A grain is a number of neighbouring objects of one level.
type grain struct {
	level level
	count int
}

// A bindRule is a parsed Binding. The zero rule binds nothing.
type bindRule struct {
	to, by grain
	sets   [][]int
}

func parseGrain(text string) (g grain, err error) {
	name, count, counted := strings.Cut(strings.ToLower(text), ":")
	if g.count = 1; counted {
		if g.count, err = parseCount("object count", count); err != nil {
			return g, err
		}
	}
	g.level, err = parseLevel(name)
	return g, err
}

func (b Binding) parse() (rule bindRule, err error) {
	to := cmp.Or(b.To, b.By)
	if list, ok := strings.CutPrefix(to, "user:"); ok {
		for item := range strings.SplitSeq(list, ",") {
			set, err := parseCPUs(item, "+")
			if err != nil {
				return rule, fmt.Errorf("binding %q: %w", to, err)
			}
			rule.sets = append(rule.sets, set)
		}
	} else if to != "" && to != "none" {
		if rule.to, err = parseGrain(to); err != nil {
			return rule, fmt.Errorf("binding %q: %w", to, err)
		}
	}
	if rule.by = rule.to; b.By != "" {
		if rule.by, err = parseGrain(b.By); err != nil {
			return rule, fmt.Errorf("mapping %q: %w", b.By, err)
		}
	}
	return rule, nil
}

// CPUs returns the CPUs of each of the given number of ranks, were host this
// machine. It returns nil if the ranks are not bound.
func (b Binding) CPUs(host Host, ranks int) ([][]int, error) {
	rule, err := b.on(host).parse()
	if err != nil || rule.sets == nil && rule.to.count == 0 {
		return nil, err
	}
	machine, err := thisMachine()
	if err != nil {
		return nil, err
	}
	return rule.assign(machine, ranks)
}

func (r bindRule) assign(m machine, ranks int) ([][]int, error) {
	sets := make([][]int, ranks)
	if r.sets != nil {
		for i := range sets {
			sets[i] = r.sets[i%len(r.sets)]
			for _, cpu := range sets[i] {
				if !slices.Contains(m.cpus, cpu) {
					return nil, fmt.Errorf("cannot bind to CPU %d: only %s may be used", cpu, FormatList(m.cpus))
				}
			}
		}
		return sets, nil
	}
	units, err := m.objects(r.to.level)
	if err != nil {
		return nil, err
	}
	spread, err := m.objects(r.by.level)
	if err != nil {
		return nil, err
	}
	unitOf := map[int]int{}
	for unit, cpus := range units {
		for _, cpu := range cpus {
			unitOf[cpu] = unit
		}
	}
	var groups [][]int // the units that each group of the spread touches
	for objects := range slices.Chunk(spread, r.by.count) {
		var group []int
		for _, cpu := range slices.Concat(objects...) {
			group = append(group, unitOf[cpu])
		}
		slices.Sort(group)
		groups = append(groups, slices.Compact(group))
	}
	for i := range sets {
		group, round := groups[i%len(groups)], i/len(groups)
		first := group[round%max(1, len(group)/r.to.count)*r.to.count]
		for k := range min(r.to.count, len(units)) {
			sets[i] = append(sets[i], units[(first+k)%len(units)]...)
		}
		slices.Sort(sets[i])
	}
	return sets, nil
}
