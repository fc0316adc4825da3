package launch

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"
)

// twoSockets has two sockets of two NUMA nodes of two cores of two threads,
// numbered as on Intel's servers: sockets alternate, and CPU n+8 is n's sibling.
func twoSockets(cpus ...int) machine {
	sysfs := fstest.MapFS{}
	for cpu := range 16 {
		core, socket := cpu%8, cpu%2
		for name, text := range map[string]any{
			"topology/thread_siblings_list": core, "topology/core_siblings_list": socket, fmt.Sprint("node", 2*socket+core/4): "",
			"cache/index3/level": 3, "cache/index3/type": "Unified", "cache/index3/shared_cpu_list": socket,
		} {
			sysfs[fmt.Sprintf("cpu%d/%s", cpu, name)] = &fstest.MapFile{Data: fmt.Appendln(nil, text)}
		}
	}
	if cpus == nil {
		cpus, _ = parseCPUs("0-15", ",")
	}
	return machine{cpus, sysfs}
}

func TestBinding(t *testing.T) {
	for _, c := range []struct {
		to, by string
		cpuset []int
		want   string
	}{
		{"core", "", nil, "0,8 2,10 4,12 6,14 1,9"},
		{"hwthread", "", nil, "0 8 2 10 4"},
		{"rr", "", nil, "0 1 2 3 4"},
		{"core", "socket", nil, "0,8 1,9 2,10 3,11 4,12"},
		{"hwthread", "core", nil, "0 2 4 6 1"},
		{"core:2", "", nil, "0,2,8,10 4,6,12,14 1,3,9,11 5,7,13,15 0,2,8,10"},
		{"core:2", "socket", nil, "0,2,8,10 1,3,9,11 4,6,12,14 5,7,13,15 0,2,8,10"},
		{"", "numa", nil, "0,2,8,10 4,6,12,14 1,3,9,11 5,7,13,15 0,2,8,10"},
		{"l3cache", "", []int{0, 1, 2, 9}, "0,2 1,9 0,2 1,9 0,2"},
		{"core", "", []int{3, 4, 11}, "3,11 4 3,11 4 3,11"},
		{"core:99", "", []int{3, 4}, "3-4 3-4 3-4 3-4 3-4"},
		{"user:0+2,4-6", "", nil, "0,2 4-6 0,2 4-6 0,2"},
		{"user:0,2", "", []int{0, 1}, "cannot bind to CPU 2: only 0-1 may be used"},
		{"l2cache", "", nil, "the kernel does not say which l2cache CPU 0 belongs to"},
	} {
		rule, err := Binding{To: c.to, By: c.by}.parse()
		if err != nil {
			t.Fatal(err)
		}
		sets, err := rule.assign(twoSockets(c.cpuset...), 5)
		var got []string
		for _, set := range sets {
			got = append(got, FormatList(set))
		}
		if err != nil {
			got = []string{err.Error()}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("to %s by %s: got %s, want %s", c.to, c.by, got, c.want)
		}
	}
}

func FuzzBinding(f *testing.F) {
	f.Add("core:2", "socket")
	f.Add("user:0+2,4-6", "")
	m := twoSockets(0, 1, 2, 9)
	f.Fuzz(func(t *testing.T, to, by string) {
		rule, err := Binding{To: to, By: by}.parse()
		if err != nil || rule.sets == nil && rule.to.count == 0 {
			return
		}
		sets, _ := rule.assign(m, 5)
		for _, set := range sets {
			if len(set) == 0 || len(set) > 4 {
				t.Fatalf("bound to %v", set)
			}
		}
	})
}
