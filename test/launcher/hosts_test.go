package launcher_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func TestTreeOfAgents(t *testing.T) {
	t.Parallel()
	log := filepath.Join(t.TempDir(), "log")
	var want []string
	for rank := range 26 {
		want = append(want, fmt.Sprint("host ", rank%13))
	}
	mpiexec(t, remote(t, "-fanout 3 -hosts w.[1-13].example -n 26"), rankProgram(t), "pmi-exchange").with("SHELL_LOG=" + log).exits(0).prints(want...)
	started := map[string]int{}
	for _, line := range sortedLines(readFile(log)) {
		started[strings.Fields(line)[0]]++
	}
	for _, count := range started {
		if len(started) < 4 || count > 3 {
			t.Fatalf("agents started, by parent: %v", started)
		}
	}
}

func TestRingExchange(t *testing.T) {
	t.Parallel()
	const size = 11
	j := mpiexec(t, remote(t, "-fanout 2 -hosts a:2,localhost,b,c:3,d -n 11"), rankProgram(t), "pmi-ring").exits(0)
	var ring [size]struct{ left, own, right int }
	for _, line := range sortedLines(j.stdout.String()) {
		var position, left, own, right int
		_, err := fmt.Sscan(line, &position, &left, &own, &right)
		check(t, err)
		ring[position].left, ring[position].own, ring[position].right = left, own, right
	}
	seen := map[int]bool{}
	for i, place := range ring {
		if seen[place.own] || place.right != ring[(i+1)%size].own || place.left != ring[(i+size-1)%size].own {
			t.Fatalf("not a ring: %v", ring)
		}
		seen[place.own] = true
	}
}

func TestHostDoesNotStart(t *testing.T) {
	t.Parallel()
	mpiexec(t, remote(t, "-fanout 1 -hosts a,broken,c"), "sleep", "60").exits(1).says("host broken: .*no route to broken")
	mpiexec(t, remote(t, "-start-timeout 1 -hosts mute"), "true").exits(1).says("host mute: .*no call back within 1s")
	mpiexec(t, "-iface lo -launcher-exec /no/such/ssh -hosts a", "true").exits(1).says("host a: .*/no/such/ssh")
	mpiexec(t, "-iface nonesuch -hosts a", "true").exits(1).says(`interface "nonesuch"`)
	// A failure elsewhere does not wait for it.
	mpiexec(t, remote(t, "-hosts localhost,mute"), "false").exitsWithin(0, 1).says("rank 0 ")
}

func TestHostsNameResolvesLate(t *testing.T) {
	t.Parallel()
	mpiexec(t, remote(t, "-hosts late"), "echo", "up").with("SHELL_LOG=" + filepath.Join(t.TempDir(), "log")).exits(0).prints("up")
}

// announced starts a job of two hosts whose agents are left to the caller, and returns their commands.
func announced(j *job) []string {
	j.start().await(1, "HYDRA_LAUNCH_END\n")
	lines := strings.Split(strings.ReplaceAll(j.stdout.String(), "HYDRA_LAUNCH: ", "exec "), "\n")
	return lines[:2]
}

func TestAgentsStartedByHand(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	j := mpiexec(t, "-launcher manual -iface lo -hosts a:2,b", rankProgram(t), "sum").with("HOME=" + home)
	lines := announced(j)
	first := command(t, "sh", "-c", lines[0]).start()
	command(t, "sh", "-c", lines[1]).exits(0)
	first.exits(0)
	j.exits(0).await(1, "world 3\n")
	if entries, _ := os.ReadDir(home); len(entries) > 0 {
		t.Errorf("%s was left behind", entries[0].Name())
	}
}

// disturb sends a web request and garbage to a port, and leaves a third connection idle.
func disturb(t *testing.T, network, address string) {
	for _, text := range []string{"GET / HTTP/1.1\r\nHost: x\r\n\r\n", strings.Repeat("\x16\x03\xff\x00garbage", 500), "cmd=abort exitcode=9\n", ""} {
		conn, err := net.Dial(network, address)
		check(t, err)
		t.Cleanup(func() { conn.Close() })
		fmt.Fprint(conn, text)
	}
}

func TestStrangersAtTheLaunchersPort(t *testing.T) {
	t.Parallel()
	const secret = "TUTTI_SECRET=sixteen bytes, or more"
	j := mpiexec(t, "-launcher manual -iface lo -hosts a,b", "echo", "up").with(secret)
	lines := announced(j)
	if strings.Contains(j.stdout.String(), "sixteen") {
		t.Error("the secret was printed")
	}
	disturb(t, "tcp", "127.0.0.1:"+regexp.MustCompile(`,(\d+),`).FindStringSubmatch(lines[0])[1])
	command(t, "sh", "-c", lines[0]).with("TUTTI_SECRET=that of another job").exits(1)
	first := command(t, "sh", "-c", lines[0]).with(secret).start()
	j.await(1, "up\n")
	command(t, "sh", "-c", lines[0]).with(secret).exits(1) // the host has come already
	command(t, "sh", "-c", lines[1]).with("TUTTI_SECRET_FILE=" + writeFile(t, "sixteen bytes, or more\n", 0o600)).exits(0)
	first.exits(0)
	j.exits(0).await(2, "up\n")

	mpiexec(t, "-launcher manual -iface lo -hosts a", "true").with("TUTTI_SECRET=short").exits(1).says("at least 16")
}

func TestAgentRefusesAnotherLauncher(t *testing.T) {
	t.Parallel()
	j := mpiexec(t, "-launcher manual -iface lo -hosts a,b", "true").with("TUTTI_SECRET=sixteen bytes, or more")
	line := regexp.MustCompile(` [\w-]{43},`).ReplaceAllString(announced(j)[0], " another-key,")
	agent := command(t, "sh", "-c", line).with("TUTTI_SECRET=sixteen bytes, or more").exits(1)
	if !strings.Contains(agent.stderr.String(), "127.0.0.1: the other end does not belong to this job") {
		t.Errorf("standard error: %s", &agent.stderr)
	}
	check(t, j.Process.Signal(syscall.SIGTERM))
	j.exits(143)
}

func TestStrangersAtTheAgentsSockets(t *testing.T) {
	t.Parallel()
	j := script(t, "-n 2", `[ $PMI_RANK = 1 ] || { echo ${PMIX_SERVER_URI3##*/} $TUTTI_PMI_SOCKET; read go; }; exec "$0" sum`, rankProgram(t))
	stdin, err := j.StdinPipe()
	check(t, err)
	addresses := strings.Fields(j.start().await(1, "\n").stdout.String())
	disturb(t, "tcp", addresses[0])
	disturb(t, "unix", addresses[1])
	fmt.Fprintln(stdin)
	j.exits(0).await(1, "world 2\n")
}

func TestAnotherUserCannotClaimARank(t *testing.T) {
	t.Parallel()
	needRoot(t)
	const claim = `exec 3<>/dev/tcp/127.0.0.1/${PMIX_SERVER_URI3##*:}; echo cmd=initack pmiid=0 >&3; read -r reply <&3; echo "[$reply]"`
	mpiexec(t, "-wdir /", "bash", "-c", claim).exits(0).prints("[cmd=initack]")
	mpiexec(t, "-wdir /", "setpriv", "--reuid=65534", "bash", "-c", `trap "" PIPE; `+claim).exits(0).prints("[]")
}

func TestTwentyJobsAtOnce(t *testing.T) {
	t.Parallel()
	var jobs []*job
	for i := range 20 {
		size := 2 + i%3
		jobs = append(jobs, script(t, fmt.Sprint("-n ", size), `"$0" pmi-exchange >/dev/null && exec "$0" sum`, rankProgram(t)).with(fmt.Sprint("MARK=", i)).start())
	}
	for i, j := range jobs {
		j.exits(0).prints(fmt.Sprint("world ", 2+i%3))
	}
}

func TestRanksChildIsAWorldOfOne(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, flags string) {
		mpiexec(t, flags, rankProgram(t), "child").exits(0).prints("child: world 1", "world 3")
	})
}

func TestWrapperClosesDescriptors(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, flags string) {
		for _, wrapper := range []string{`exec "$0" sum {PMI_FD}<&-`, `"$0" sum {PMI_FD}<&-; exit`, `eval "exec $PMI_FD</dev/null"; exec "$0" sum`} {
			mpiexec(t, flags, "bash", "-c", wrapper, rankProgram(t)).exits(0).prints("world 3")
		}
	})
}

func TestPMIPort(t *testing.T) {
	t.Parallel()
	script(t, "-n 3 -pmi-port", `[ -z "$PMI_FD" ] && exec "$0" sum`, rankProgram(t)).exits(0).prints("world 3")
}

func TestLauncherInsideAJob(t *testing.T) {
	t.Parallel()
	mpiexec(t, "-n 2", tutti(t), "run", "-n", "3", rankProgram(t), "sum").exits(0).prints("world 3", "world 3")
}

func TestBinding(t *testing.T) {
	t.Parallel()
	var set unix.CPUSet
	check(t, unix.SchedGetaffinity(0, &set))
	var cpus []string
	for cpu := 0; len(cpus) < set.Count(); cpu++ {
		if set.IsSet(cpu) {
			cpus = append(cpus, fmt.Sprint(cpu))
		}
	}
	show := []string{"sed", "-n", `s/^Cpus_allowed_list:\t//p`, "/proc/self/status"}
	all := strings.TrimSpace(command(t, show[0], show[1:]...).exits(0).stdout.String())
	mpiexec(t, "-n 2", show...).exits(0).prints(all, all)
	mpiexec(t, fmt.Sprint("-bind-to hwthread -n ", 2*len(cpus)), show...).exits(0).prints(slices.Repeat(cpus, 2)...)

	last := cpus[len(cpus)-1]
	confined := []string{"-c", last, tutti(t), "run", "-n", "2", "-bind-to"}
	command(t, "taskset", slices.Concat(confined, []string{"socket"}, show)...).exits(0).prints(last, last)
	command(t, "taskset", append(confined, "user:1023", "true")...).exits(1).says("cannot bind to CPU 1023")
}
