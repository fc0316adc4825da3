package launch

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A level is a kind of object in a machine's topology.
type level string

const (
	levelCPU    level = "rr" // hardware threads in the kernel's order
	levelThread level = "hwthread"
	levelCore   level = "core"
	levelL1     level = "l1cache"
	levelL2     level = "l2cache"
	levelL3     level = "l3cache"
	levelNUMA   level = "numa"
	levelSocket level = "socket"
	levelBoard  level = "board"
)

func parseLevel(name string) (level, error) {
	switch l := level(name); l {
	case levelCPU, levelThread, levelCore, levelL1, levelL2, levelL3, levelNUMA, levelSocket, levelBoard:
		return l, nil
	case "package":
		return levelSocket, nil
	}
	return "", fmt.Errorf("%q is none of hwthread, core, l1cache, l2cache, l3cache, numa, socket and board", name)
}

// maxCPUs is the number of CPUs that an affinity mask holds.
const maxCPUs = 8 * int(unsafe.Sizeof(unix.CPUSet{}))

// A machine is the CPUs that may be used, and the kernel's description of them.
type machine struct {
	cpus  []int
	sysfs fs.FS // /sys/devices/system/cpu
}

func thisMachine() (machine, error) {
	m := machine{sysfs: os.DirFS("/sys/devices/system/cpu")}
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return m, fmt.Errorf("reading the CPUs that may be used: %w", err)
	}
	for cpu := range maxCPUs {
		if allowed.IsSet(cpu) {
			m.cpus = append(m.cpus, cpu)
		}
	}
	return m, nil
}

// CountObjects returns how many objects of a kind, as [Binding] names them,
// the calling process may use.
func CountObjects(name string) (int, error) {
	l, err := parseLevel(name)
	if err != nil {
		return 0, err
	}
	m, err := thisMachine()
	if err != nil {
		return 0, err
	}
	objects, err := m.objects(l)
	return len(objects), err
}

// objects returns the usable CPUs of each object of a level. Objects that
// share a socket, a NUMA node or a core are adjacent.
func (m machine) objects(l level) ([][]int, error) {
	type place struct {
		cpu    int
		object string
		order  [3]int
	}
	outer := []level{levelSocket, levelNUMA, levelCore}
	if l == levelCPU {
		outer = nil
	}
	places, firstCPU := make([]place, len(m.cpus)), map[string]int{}
	for i, cpu := range m.cpus {
		places[i] = place{cpu: cpu, object: m.identify(cpu, l)}
		if places[i].object == "" {
			return nil, fmt.Errorf("the kernel does not say which %s CPU %d belongs to", l, cpu)
		}
		for k, o := range outer {
			id := string(o) + m.identify(cpu, o)
			if _, seen := firstCPU[id]; !seen {
				firstCPU[id] = cpu
			}
			places[i].order[k] = firstCPU[id]
		}
	}
	slices.SortStableFunc(places, func(a, b place) int { return slices.Compare(a.order[:], b.order[:]) })
	var objects [][]int
	index := map[string]int{}
	for _, p := range places {
		if _, seen := index[p.object]; !seen {
			index[p.object], objects = len(objects), append(objects, nil)
		}
		objects[index[p.object]] = append(objects[index[p.object]], p.cpu)
	}
	return objects, nil
}

// identify returns a text that all CPUs of one object share, or "" if there is none.
func (m machine) identify(cpu int, l level) string {
	dir := "cpu" + strconv.Itoa(cpu)
	read := func(name string) string {
		text, _ := fs.ReadFile(m.sysfs, name)
		return strings.TrimSpace(string(text))
	}
	switch l {
	case levelCPU, levelThread:
		return dir
	case levelCore:
		return read(dir + "/topology/thread_siblings_list")
	case levelSocket:
		return read(dir + "/topology/core_siblings_list")
	case levelNUMA:
		nodes, _ := fs.Glob(m.sysfs, dir+"/node[0-9]*")
		return path.Base(cmp.Or(append(nodes, "node0")...)) // a kernel without NUMA has one node
	case levelL1, levelL2, levelL3:
		caches, _ := fs.Glob(m.sysfs, dir+"/cache/index*")
		for _, cache := range caches {
			if read(cache+"/level") == string(l[1:2]) && read(cache+"/type") != "Instruction" {
				return read(cache + "/shared_cpu_list")
			}
		}
		return ""
	}
	return string(levelBoard)
}

// parseCPUs reads numbers and ranges between separators.
func parseCPUs(text, separator string) (cpus []int, err error) {
	for item := range strings.SplitSeq(text, separator) {
		first, last, ok := parseRange(item)
		if !ok || last >= maxCPUs {
			return nil, fmt.Errorf("%q is not a CPU, or a range of CPUs, below %d", item, maxCPUs)
		}
		for cpu := first; cpu <= last; cpu++ {
			cpus = append(cpus, cpu)
		}
		slices.Sort(cpus)
		cpus = slices.Compact(cpus)
	}
	return cpus, nil
}
