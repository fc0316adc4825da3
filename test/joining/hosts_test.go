package joining_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tutti-mpi/tutti/test/peer"
)

func example(path string) string { return filepath.Join(root, "examples", path) }

// prefixProgram returns the path that a program has in a conda-forge prefix of its own.
func prefixProgram(t *testing.T, prefix, program string) string {
	folder, err := peer.Folder()
	if err != nil {
		t.Fatal(err)
	}
	return filepath.Join(folder, prefix, "bin", program)
}

// enclosed runs a script in a scratch folder, on a host of its own that has only loopback.
// Every process ends when the script does.
func enclosed(t *testing.T, settings []string, script string, args ...string) string {
	t.Helper()
	peer.NeedProgram(t, "ip")
	if out, err := exec.Command("unshare", "-n", "-m", "true").CombinedOutput(); err != nil {
		peer.Absent(t, fmt.Errorf("cannot make namespaces: %w: %s", err, out))
	}
	const setUp = `ip link set lo up
hostname localhost
echo 127.0.0.1 localhost >hosts
mount --bind hosts /etc/hosts
[ ! -e /etc/resolv.conf ] || mount --bind /dev/null /etc/resolv.conf
export TMPDIR="$PWD"
`
	cmd := command(t, settings, "unshare",
		append([]string{"-n", "-p", "-f", "-u", "-i", "-m", "--kill-child", "--mount-proc", "sh", "-ec", setUp + script, "sh"}, args...)...)
	cmd.Dir = t.TempDir()
	return succeed(t, cmd)
}

func TestJVM(t *testing.T) {
	javac, err := filepath.EvalSymlinks(peer.NeedProgram(t, "javac"))
	if err != nil {
		t.Fatal(err)
	}
	home := filepath.Dir(filepath.Dir(javac))
	library := compile(t, "-shared", "-fPIC", "-I"+home+"/include", "-I"+home+"/include/linux", example("jvm/world.c"))
	folder := filepath.Dir(library)
	if err := os.Rename(library, filepath.Join(folder, "libworld.so")); err != nil {
		t.Fatal(err)
	}
	succeed(t, command(t, nil, javac, "-d", folder, example("jvm/World.java"), example("jvm/Reduce.java")))
	collectors, settings := []string{"-XX:+UseG1GC", "-XX:+UseParallelGC"}, newWorld(t, 2)
	endings := together(t, 2, func(i int) *exec.Cmd {
		return command(t, settings, home+"/bin/java", "-Xmx64m", collectors[i], "-cp", folder, "-Djava.library.path="+folder, "Reduce")
	})
	wantRanks(t, endings, ": ")
	wantText(t, endings[0].stdout, "sums right during")
	t.Log(endings)
}

func TestSpark(t *testing.T) {
	peer.NeedProgram(t, "java")
	python := peer.NeedProgram(t, prefixProgram(t, "spark", "python"))
	out := enclosed(t, []string{
		"SPARK_LOCAL_IP=127.0.0.1", "PYSPARK_PYTHON=" + python, "PATH=" + filepath.Dir(python) + ":" + os.Getenv("PATH"),
	}, `spark-submit --master 'local[3]' --conf spark.ui.enabled=false --conf spark.log.level=WARN --conf "spark.local.dir=$PWD" \
		--driver-java-options -XX:TieredStopAtLevel=1 "$@" 3`, example("spark/allreduce.py"), built("lib/libmpi.so.12"))
	wantText(t, out, "totals: [499500.0, 499500.0, 499500.0]")
}

// Nomad's licence is not open source, so this test is optional even in CI.
func TestNomad(t *testing.T) {
	nomad := prefixProgram(t, "nomad", "nomad")
	if _, err := os.Stat(nomad); err != nil {
		t.Skip("Nomad is not installed:", err)
	}
	out := enclosed(t, []string{
		"PATH=" + filepath.Dir(nomad) + ":" + os.Getenv("PATH"), "CHECKPOINT_DISABLE=1", "NOMAD_ADDR=http://127.0.0.1:4646",
		"NOMAD_VAR_secret=sixteen or more bytes", "NOMAD_VAR_address=127.0.0.1:7440", "NOMAD_VAR_program=" + peer.GoProgram(t, "./examples/member"),
	}, `# Otherwise Nomad would make cgroups that outlive the test.
! mountpoint -q /sys/fs/cgroup || umount -R /sys/fs/cgroup
await() { for i in $(seq 600); do if eval "$1"; then return; fi; sleep 0.1; done; cat log; exit 1; }
nomad agent -dev -config "$1" >log 2>&1 &
await 'grep -q "node registration complete" log'
lines() { find . -name 'member.stdout.0' -exec cat {} +; }
nomad job run -detach "$2"
await '[ $(lines | wc -l) = 4 ]'
nomad job run -detach -var rank=any "$2"
await '[ $(lines | wc -l) = 8 ]'
lines`, filepath.Join(root, "test/joining/testdata/agent.hcl"), example("nomad/world.nomad.hcl"))
	for rank := range 4 {
		if want := fmt.Sprintf("rank %d of 4: 4 on this host, sum 6", rank); strings.Count(out, want) != 2 {
			t.Errorf("want %q twice in:\n%s", want, out)
		}
	}
}
