package launch

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func writeFile(t testing.TB, text string) string {
	path := filepath.Join(t.TempDir(), "hosts")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// placed returns the host of each rank, or the error.
func placed(job Job, ranks int, err error) string {
	if job.Programs == nil {
		job.Programs = []Program{{Args: []string{"x"}, Ranks: ranks}}
	}
	var layout *Layout
	if err == nil {
		layout, err = job.Place()
	}
	if err != nil {
		return err.Error()
	}
	var names []string
	for rank := range layout.HostOf {
		names = append(names, layout.Rank(rank).HostName)
	}
	return strings.Join(names, " ")
}

func TestHostFilesOfEveryKindAgree(t *testing.T) {
	for _, text := range []string{
		"a:3\nb", "a slots=3\nb slots=1\n", "a\na\na\nb\n", "a,a,a\nb\n", "a:2\nA\nb\n", "a count = 3 max_slots=8\nb cpu=1", "a max-slots=3\nb\n",
		"\uFEFF# the cluster\r\n\r\n  a\tslots=3 # fast\r\n\tb\r\n", "a:3\rb\r", "me@a:3 binding=core\nb user=you\n", "a\u00a0slots=3\nb\n",
	} {
		hosts, err := ReadHostFile(writeFile(t, text))
		if got := placed(Job{Hosts: hosts}, 0, err); got != "a a a b" {
			t.Errorf("%q: got %s", text, got)
		}
	}
}

func TestBadHostFileNamesLineAndCause(t *testing.T) {
	for text, want := range map[string]string{
		"a\n\nb:0":           `hosts:3: slot count "0"`,
		"a:":                 `hosts:1: slot count ""`,
		"a slots=two":        `hosts:1: slots "two"`,
		"a:2 slots=3":        "hosts:1: host a has two slot counts",
		"a b":                `hosts:1: "b" is none of`,
		"a 4":                `hosts:1: "4" is none of`,
		"=":                  `hosts:1: "=" is not a host name`,
		"-oProxyCommand":     "is not a host name",
		"a;b":                "is not a host name",
		"a user=-F":          "is not a user name",
		"a binding=sideways": `"sideways" is none of`,
		"n[3-1]":             `bad range "3-1"`,
		"n[1-99999999]":      "too many hosts",
		"# nothing\n":        "hosts: no host is listed",
		"\xff\xfea\x00":      "UTF-16",
	} {
		if _, err := ReadHostFile(writeFile(t, text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestPlacement(t *testing.T) {
	for _, c := range []struct {
		list  string
		job   Job
		ranks int
		want  string
	}{
		{"a:2,b:1", Job{}, 7, "a a b a a b a"},
		{"a,b", Job{}, 4, "a b a b"},
		{"a,b,a", Job{}, 0, "a b a"},
		{"a:4,b", Job{PerHost: 2}, 0, "a a b b"},
		{"a,a,a,b,b,b", Job{PerHost: 1}, 0, "a b"},
		{"a:3,b:1,c:2", Job{Cyclic: true}, 7, "a b c a c a a"},
		{"w.1.example,w.2.example", Job{}, 0, "w.1.example w.2.example"},
		{"10.0.0.1:2,fe80::1%eth0,[0:0::1]:2,::1", Job{}, 0, "10.0.0.1 10.0.0.1 fe80::1%eth0 ::1 ::1 ::1"},
		{"r[1-2]n[08-09,7]:1, m5", Job{}, 0, "r1n08 r1n09 r1n7 r2n08 r2n09 r2n7 m5"},
		{"a:2,b:2", Job{Programs: []Program{{Args: []string{"x"}}, {Args: []string{"y"}, Hosts: []Host{{Name: "c"}}}, {Args: []string{"z"}, Ranks: 2}}}, 0, "a c a b"},
		{"a,,b", Job{}, 0, `"" is not a host name or address`},
		{"a", Job{StdinRank: 2}, 2, "standard input cannot go to rank 2 in a job of 2"},
		{"a", Job{}, MaxRanks + 1, "4194305 ranks of x: a job has 1 to 4194304 ranks"},
	} {
		var err error
		c.job.Hosts, err = ParseHosts(c.list)
		if got := placed(c.job, c.ranks, err); got != c.want {
			t.Errorf("%s: got %s, want %s", c.list, got, c.want)
		}
	}
	if got := placed(Job{Hosts: []Host{{Name: "a", Max: 2}}}, 3, nil); got != "host a would get 3 ranks, but takes at most 2" {
		t.Error(got)
	}
}

func TestAllocations(t *testing.T) {
	for want, environ := range map[string]map[string]string{
		"slurm n01 n01 n02 n02 m5": {"SLURM_JOB_NODELIST": "n[01-02],m5", "SLURM_TASKS_PER_NODE": "2(x2),1", "SLURM_JOB_CPUS_PER_NODE": "8(x3)"},
		"slurm a a":                {"SLURM_NODELIST": "a", "SLURM_JOB_CPUS_PER_NODE": "2"},
		"pbs a a b":                {"PBS_NODEFILE": writeFile(t, "a\na\nb\n")},
		"lsf a a b":                {"LSB_MCPU_HOSTS": "a 2 b 1 "},
		"sge a a b":                {"PE_HOSTFILE": writeFile(t, "a 2 all.q@a UNDEFINED\nb 1 all.q@b 0,1\n")},
		` slurm allocation: task counts "2(x2)" are for more nodes than those in "a"`: {"SLURM_NODELIST": "a", "SLURM_TASKS_PER_NODE": "2(x2)"},
		` lsf allocation: "a" is not pairs of a host and a slot count`:                {"LSB_MCPU_HOSTS": "a"},
	} {
		a, err := FindAllocation("", func(name string) string { return environ[name] })
		if got := a.Manager + " " + placed(Job{Hosts: a.Hosts}, 0, err); got != want {
			t.Errorf("%v: got %s, want %s", environ, got, want)
		}
	}
}

// wantSafe fails for a host that could be more than a word to a shell, or a flag to ssh.
func wantSafe(t *testing.T, hosts []Host) {
	for _, host := range hosts {
		if host.Name == "" || host.Name[0] == '-' || strings.HasPrefix(host.User, "-") || strings.ContainsAny(host.Name+host.User, " \n'\"$`;,/") || host.Slots < 0 {
			t.Fatalf("%+v was taken", host)
		}
	}
}

func FuzzHostLine(f *testing.F) {
	for _, seed := range []string{"me@a:3 binding=user:0+1", "n[01-03,7]x[1-2],[::1]:2 max_slots = 4", "fe80::1%eth0"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		if strings.TrimSpace(line) != "" {
			hosts, _ := parseHostLine(line)
			wantSafe(t, hosts)
		}
	})
}

func FuzzAllocation(f *testing.F) {
	f.Add("n[1-3],m", "2(x3),1")
	f.Add("a 4 b 2", "")
	f.Fuzz(func(t *testing.T, list, counts string) {
		hosts, _ := slurmHosts(list, counts)
		wantSafe(t, hosts)
		hosts, _ = countedHosts(list)
		wantSafe(t, hosts)
	})
}

func ExampleJob_Place() {
	hosts, _ := ParseHosts("a:2,b")
	job := Job{Hosts: hosts, Programs: []Program{{Args: []string{"./solver"}, Ranks: 5}}}
	layout, _ := job.Place()
	fmt.Println(layout.HostOf)
	// Output: [0 0 1 0 0]
}
