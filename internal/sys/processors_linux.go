package sys

import (
	"math"
	"os"
	"path"
	"strconv"
	"strings"
)

// CPUQuota returns how many processors' worth of time the cgroups of this process allow,
// rounded up, or math.MaxInt32 if they set no limit.
func CPUQuota() int { return cpuQuota(os.ReadFile) }

func cpuQuota(read func(string) ([]byte, error)) int {
	// A file that is missing or says "max" or -1 sets no limit.
	numbers := func(name string) (first, second int) {
		text, _ := read(name)
		a, b, _ := strings.Cut(strings.TrimSpace(string(text)), " ")
		first, _ = strconv.Atoi(a)
		second, _ = strconv.Atoi(b)
		return first, second
	}
	least := math.MaxInt32
	membership, _ := read("/proc/self/cgroup")
	for line := range strings.Lines(string(membership)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) != 3 || fields[1] != "" && !strings.Contains(","+fields[1]+",", ",cpu,") {
			continue
		}
		for group := path.Clean("/" + fields[2]); ; group = path.Dir(group) {
			dir := path.Join("/sys/fs/cgroup", fields[1], group)
			var quota, period int
			if fields[1] == "" {
				quota, period = numbers(dir + "/cpu.max")
			} else if quota, _ = numbers(dir + "/cpu.cfs_quota_us"); quota > 0 {
				period, _ = numbers(dir + "/cpu.cfs_period_us")
			}
			if quota > 0 && period > 0 {
				least = min(least, (quota-1)/period+1)
			}
			if group == "/" {
				break
			}
		}
	}
	return least
}
