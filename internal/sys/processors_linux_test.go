package sys

import (
	"io/fs"
	"math"
	"testing"
)

func quotaOf(files map[string]string) int {
	return cpuQuota(func(name string) ([]byte, error) {
		if text, ok := files[name]; ok {
			return []byte(text), nil
		}
		return nil, fs.ErrNotExist
	})
}

func TestCPUQuota(t *testing.T) {
	const own = "/proc/self/cgroup"
	for name, c := range map[string]struct {
		files map[string]string
		want  int
	}{
		"no cgroups":  {nil, math.MaxInt32},
		"no limit":    {map[string]string{own: "0::/a\n", "/sys/fs/cgroup/a/cpu.max": "max 100000\n"}, math.MaxInt32},
		"rounded up":  {map[string]string{own: "0::/\n", "/sys/fs/cgroup/cpu.max": "150000 100000\n"}, 2},
		"an ancestor": {map[string]string{own: "0::/a/b\n", "/sys/fs/cgroup/a/b/cpu.max": "800000 100000\n", "/sys/fs/cgroup/a/cpu.max": "300000 100000\n"}, 3},
		"version 1, in a container": {map[string]string{
			own: "3:cpuset:/x\n2:cpu,cpuacct:/docker/x\n",
			"/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us":  "50000\n",
			"/sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000\n",
		}, 1},
	} {
		if got := quotaOf(c.files); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}

func FuzzCPUQuota(f *testing.F) {
	f.Add("0::/a/../b\n", "150000 100000")
	f.Fuzz(func(t *testing.T, membership, limit string) {
		if got := quotaOf(map[string]string{"/proc/self/cgroup": membership, "/sys/fs/cgroup/cpu.max": limit}); got < 1 {
			t.Errorf("got %d processors", got)
		}
	})
}
