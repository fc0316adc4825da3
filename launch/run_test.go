package launch

import (
	"bytes"
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
)

// The test binary is its own agent, so under -race the agents are checked too.
func TestMain(m *testing.M) {
	Agent()
	os.Setenv("GORACE", "halt_on_error=1 atexit_sleep_ms=0")
	goleak.VerifyTestMain(m)
}

// overHosts runs a test on this host, and on a chain of two agents that a shell starts here.
func overHosts(t *testing.T, script string, test func(*testing.T, *Job)) {
	newJob := func() *Job { return &Job{Programs: []Program{{Args: []string{"bash", "-c", script}, Ranks: 4}}} }
	t.Run("local", func(t *testing.T) { test(t, newJob()) })
	t.Run("remote", func(t *testing.T) {
		job := newJob()
		job.Hosts = []Host{{Name: "a"}, {Name: "b"}}
		job.Remote = Remote{Command: []string{"sh", "-c", `exec "$1"`}, Fanout: 1, Interface: "lo"}
		test(t, job)
	})
}

func TestRunServesRanks(t *testing.T) {
	const script = `ask() { echo "$@" >&$PMI_FD; read -r reply <&$PMI_FD; }
		ask cmd=init pmi_version=1; ask cmd=put key=$PMI_RANK value=$(cat)x; ask cmd=barrier_in; ask cmd=get key=1
		echo ${reply##*=}; head -c 300000 /dev/zero >&2; ask cmd=finalize`
	overHosts(t, script, func(t *testing.T, job *Job) {
		var stdout, stderr bytes.Buffer
		job.Stdin, job.StdinRank, job.Stdout, job.Stderr, job.Report = strings.NewReader("typed-"), 1, &stdout, &stderr, &Report{}
		if err := Run(t.Context(), job); err != nil {
			t.Fatal(err)
		}
		if stdout.String() != strings.Repeat("typed-x\n", 4) || stderr.Len() != 4*300000 {
			t.Errorf("got %q and %d bytes", &stdout, stderr.Len())
		}
		if !slices.Equal(job.Report.Codes, []int{0, 0, 0, 0}) || job.Report.Requests["get"] != 4 {
			t.Errorf("report: %+v", job.Report)
		}
	})
}

func TestRunReturnsTheCause(t *testing.T) {
	overHosts(t, `[ $PMI_RANK != 3 ] || exit 7; exec sleep 60`, func(t *testing.T, job *Job) {
		err := Run(t.Context(), job)
		if failure, ok := errors.AsType[*Error](err); !ok || failure.Rank != 3 || ExitCode(err) != 7 {
			t.Errorf("got %v", err)
		}
	})
}

func TestRunObeysItsContext(t *testing.T) {
	overHosts(t, `exec sleep 60`, func(t *testing.T, job *Job) {
		for _, delay := range []time.Duration{0, 5 * time.Millisecond, 200 * time.Millisecond} {
			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(delay, cancel)
			if err := Run(ctx, job); !errors.Is(err, context.Canceled) {
				t.Errorf("after %v: got %v", delay, err)
			}
			cancel()
		}
	})
}

func TestRunLeaksNoDescriptor(t *testing.T) {
	overHosts(t, `head -c 3000000 /dev/zero`, func(t *testing.T, job *Job) {
		null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
		if err != nil {
			t.Fatal(err)
		}
		defer null.Close()
		job.Stdout, job.Stderr = null, null // files, which a local agent writes to itself
		open := func() int {
			if err := Run(t.Context(), job); err != nil {
				t.Fatal(err)
			}
			entries, _ := os.ReadDir("/proc/self/fd")
			return len(entries)
		}
		if before, after := open(), min(open(), open()); after > before {
			t.Errorf("%d descriptors became %d", before, after)
		}
	})
}
