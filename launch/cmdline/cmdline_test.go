package cmdline

import (
	goflag "flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tutti-mpi/tutti/launch"
)

// describe sums up a command line: each rank as host:arguments, then what else is set.
// Words of the form $NAME=VALUE go to the environment.
func describe(line string) string {
	var args, environ []string
	for _, word := range strings.Fields(line) {
		if setting, ok := strings.CutPrefix(word, "$"); ok {
			environ = append(environ, setting)
		} else {
			args = append(args, word)
		}
	}
	c, err := Parse(args, environ)
	var layout *launch.Layout
	if err == nil {
		layout, err = c.Job.Place()
	}
	if err != nil {
		return "error: " + err.Error()
	}
	job, text := c.Job, ""
	for rank := range layout.HostOf {
		r := layout.Rank(rank)
		if job.Hosts == nil && job.Programs[r.Program].Hosts == nil {
			r.HostName = ""
		}
		text += r.HostName + ":" + strings.Join(job.Programs[r.Program].Args, "|") + " "
	}
	for _, p := range job.Programs {
		text += fmt.Sprintf("; dir=%s env=%v inherit=%v", p.Dir, p.Env, p.Inherit)
	}
	if job.Label != nil {
		text += " label=" + job.Label(layout.Rank(0), launch.Stderr)
	}
	return text + fmt.Sprintf("; method=%d%v bind=%s/%s timeout=%v usize=%d ports=%v",
		job.Remote.Method, job.Remote.Command, job.Binding.To, job.Binding.By, job.Timeout, job.Universe, job.Remote.Ports)
}

func writeFile(t testing.TB, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestCommandLines(t *testing.T) {
	hosts := writeFile(t, "f:2\ng\n")
	const slurm = "$SLURM_NODELIST=n[1-2] $SLURM_TASKS_PER_NODE=2(x2) "
	for line, want := range map[string]string{
		"x -n 2":                                ":x|-n|2 ;",
		"--np=2 x : -c 1 -- -y":                 ":x :x :-y ;",
		"-hosts a,b -n 1 x : -n 2 y":            "a:x b:y a:y ;",
		"-host a -n 2 x : -H b -H c -n 2 y":     "a:x a:x b:y c:y ;",
		"-f " + hosts + " x : -host h y : z":    "f:x h:y f:z ;",
		"$HYDRA_HOST_FILE=" + hosts + " x":      "f:x f:x g:x ;",
		"$HYDRA_HOST_FILE=/none -hosts a x":     "a:x ;",
		"--machinefile " + hosts + " -N 1 x":    "f:x g:x ;",
		"-f " + hosts + " --map-by node x":      "f:x g:x f:x ;",
		"-H a,b --map-by ppr:2:node x":          "a:x a:x b:x b:x ;",
		"-H a,b -n 3 -rankmap (vector,1,1,0) x": "b:x b:x a:x ;",
		"-n 6 -soft 1,2:9:3 x":                  ":x :x :x :x :x ;",
		"-n 3 -soft 10:0:-4 x":                  ":x :x ;",
		slurm + "x":                             "n1:x n1:x n2:x n2:x ;",
		slurm + "-ppn 1 x":                      "method=1[srun]",
		slurm + "-launcher-exec rsh x":          "method=0[rsh -x]",
		slurm + "-rmk user x":                   ":x ; dir",

		"-wdir /a x : y : --wd /b z":                   "dir=/a env=[] inherit=[]; dir=/a env=[] inherit=[]; dir=/b",
		"$A=1 $B=2 -genvlist A x : -envall y":          "inherit=[A=1]; dir= env=[] inherit=[A=1 B=2]",
		"$A=1 -env C 3 -genv D=4 -x A -x Z x : y":      "env=[D=4 A=1 C=3] inherit=[A=1]; dir= env=[D=4 A=1]",
		"--mca btl self,tcp x":                         "env=[OMPI_MCA_btl=self,tcp]",
		"--mca plm_rsh_agent mysh x":                   "method=0[mysh]",
		"$HYDRA_LAUNCHER=sge x":                        "method=0[qrsh -inherit -V]",
		"$HYDRA_BOOTSTRAP=sge -launcher fork x":        "method=3[]",
		"-enable-x -launcher-args -p22 x":              "method=0[ssh -X -p22]",
		"--map-by socket:PE=2:OVERSUBSCRIBE x":         "bind=core:2/socket",
		"--bind-to core:overload-allowed x":            "bind=core/",
		"-bind-to hwthread -map-by numa:2 x":           "bind=hwthread/numa:2",
		"$MPIEXEC_TIMEOUT=5 x":                         "timeout=5s",
		"$MPIEXEC_TIMEOUT=5 --timeout 2h x":            "timeout=2h0m0s",
		"-H a:3 -usize SYSTEM x":                       "usize=3",
		"$MPIEXEC_PORT_RANGE=5000:5010 x":              "ports=[5000 5010]",
		"-H a -prepend-pattern %h/%r/%s/%g/%p/100%% x": "label=a/0/stderr/0/0/100%;",

		"":                                "error: no program to run",
		"-n":                              "error: -n needs a value",
		"x :":                             `error: no program after ":"`,
		"x : -n 2":                        "error: no program to run",
		": x":                             `error: no program before ":"`,
		"-l=1 x":                          "error: -l takes no value",
		"- x":                             "error: unknown flag -",
		"-genv A":                         "error: -genv A: a value must follow",
		"-genv =1 x":                      "error: -genv =1: a variable needs a name",
		"--rankfile r x":                  "error: --rankfile is not supported: ",
		"--mca plm_base_verbose 1 x":      "error: --mca plm_base_verbose: this is a parameter of Open MPI's own launcher",
		"-bind-to gpu x":                  `error: binding "gpu": `,
		"-map-by seq x":                   `error: binding "seq": `,
		"-prepend-pattern %q x":           "error: -prepend-pattern %q: %q is none of",
		"--stdin all x":                   "error: --stdin all: ",
		"$MPIEXEC_TIMEOUT=soon x":         "error: MPIEXEC_TIMEOUT=soon: ",
		"-H a:2 --nooversubscribe -n 3 x": "error: host a would get 3 ranks, but takes at most 2",
		"-H a -n 2 -rankmap (vector,1) x": "error: -rankmap (vector,1): rank 0 is on host 1",
		"-rmk pbs x":                      "error: the environment describes no pbs allocation",
		"-n 1 -soft 2:4 x":                "error: -soft 2:4: no count",
		"-H a -f " + hosts + " x":         "error: -hosts and -f",
	} {
		got := describe(line)
		if at := strings.Index(got, want); at < 0 || at > 0 && strings.HasSuffix(want, " ;") {
			t.Errorf("%s:\n got %s\nwant %s", line, got, want)
		}
	}
}

func TestConfigFiles(t *testing.T) {
	for _, text := range []string{
		"-n 2 x 'a b' \"\" \\: $(c)\ny\n",
		"\uFEFF# a comment\r\n\r\n-n\t2\r\n  x a\\ b '' \":\" '$(c)' # another\r\n\r\ny",
		"-n 2 \\\n x \"a b\" \"\" ':' \"\\$(c)\" :\ny\n",
		"-n 2 x a' 'b '' ':' $(c) : y",
	} {
		if got := describe("-configfile " + writeFile(t, text)); !strings.HasPrefix(got, ":x|a b||:|$(c) :x|a b||:|$(c) :y ;") {
			t.Errorf("%q: got %s", text, got)
		}
	}
	if got := describe("$HYDRA_CONFIG_FILE=" + writeFile(t, "-hosts a,b\n") + " x"); !strings.HasPrefix(got, "a:x b:x ;") {
		t.Error(got)
	}
	for text, want := range map[string]string{"x\n-n 0 y": "file:2: -n 0: ", "x 'y": "file:1: a quote is not closed", "-n\n2 x": "file:1: -n needs a value"} {
		if got := describe("--app " + writeFile(t, text)); !strings.Contains(got, want) {
			t.Errorf("%q: got %s", text, got)
		}
	}
	loop := writeFile(t, "")
	if err := os.WriteFile(loop, []byte("-configfile "+loop), 0o600); err != nil || !strings.Contains(describe("-app "+loop), "more than 16") {
		t.Errorf("a file that includes itself: %v", err)
	}
}

func TestNoNameIsUsedTwice(t *testing.T) {
	var names []string
	for _, f := range flags() {
		names = append(names, strings.Fields(f.names)...)
	}
	if slices.Sort(names); len(slices.Compact(slices.Clone(names))) != len(names) {
		t.Error(names)
	}
}

var update = goflag.Bool("update", false, "rewrite the flags in the manual")

func TestManualListsTheFlags(t *testing.T) {
	const path, begin, end = "../../docs/launcher.md", "```text\nUsage: ", "```\n"
	text, err := os.ReadFile(path)
	before, rest, found := strings.Cut(string(text), begin)
	if err != nil || !found {
		t.Fatalf("no usage in %s: %v", path, err)
	}
	_, after, _ := strings.Cut(rest, end)
	want := before + "```text\n" + Help("mpiexec") + end + after
	if *update {
		err = os.WriteFile(path, []byte(want), 0o644)
	} else if string(text) != want {
		t.Errorf("%s is out of date; run this test with -update", path)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// The fuzzer must not name files, so it leaves out the flags that read them.
func FuzzCommandLine(f *testing.F) {
	f.Add(`-n 2 -H a:2,b --map-by ppr:2:node:pe=2 -genv A 'b c' x : -soft 1:4:2 -n 3 y`)
	f.Add(`-H a,b -rankmap (vector,1,0) -prepend-pattern "%r\"" -port-range 1:2 -timeout 1.5 x \`)
	f.Fuzz(func(t *testing.T, line string) {
		words, _, err := splitWords(line)
		var args []string
		for _, word := range words {
			name, _, _ := strings.Cut(strings.TrimLeft(word.text, "-"), "=")
			if slices.Contains([]string{"f", "hostfile", "machinefile", "configfile", "app"}, name) {
				return
			}
			args = append(args, word.text)
		}
		if err != nil {
			return
		}
		if c, err := Parse(args, nil); err == nil && !c.Help && !c.Version && len(c.Job.Programs) == 0 {
			t.Fatal("a job without a program")
		}
	})
}
