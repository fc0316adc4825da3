package launcher_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// wantLines wants each rank's numbered lines whole and in order.
func wantLines(t *testing.T, output string, ranks, count int, labelled bool) {
	t.Helper()
	last := make([]int, ranks)
	for line := range strings.Lines(output) {
		_, text, _ := strings.Cut(line, "rank ")
		rank := int(text[0] - '0')
		last[rank]++
		want := fmt.Sprintf("rank %d line %d ends here\n", rank, last[rank])
		if labelled {
			want = fmt.Sprintf("[%d] %s", rank, want)
		}
		if line != want {
			t.Fatalf("got %q, want %q", line, want)
		}
	}
	if !slices.Equal(last, slices.Repeat([]int{count}, ranks)) {
		t.Errorf("lines by rank: %v", last)
	}
}

func TestBlockBufferedLinesStayWhole(t *testing.T) {
	everywhere(t, 8, func(t *testing.T, flags string) {
		program := compile(t, "lines.c")
		wantLines(t, mpiexec(t, flags, program, "20000").exits(0).stdout.String(), 8, 20000, false)
		wantLines(t, mpiexec(t, flags+" -l", program, "20000").exits(0).stdout.String(), 8, 20000, true)
	})
}

func TestBlockBufferedLinesStayWholeAcrossLongPauses(t *testing.T) {
	t.Parallel()
	program := compile(t, "lines.c")
	j := mpiexec(t, "", program, "400", "250", "1600000", ":", program, "400", "100", "100000")
	wantLines(t, j.exits(0).stdout.String(), 2, 400, false)
}

// Busy pipes are spliced where the kernel can, which it cannot into a file opened for appending.
func TestBulkOutputStaysWhole(t *testing.T) {
	t.Parallel()
	files := t.TempDir()
	command(t, "sh", "-c", `for r in 0 1 2; do PMI_RANK=$r "$0" 300000 >"$1/$r"; done`, compile(t, "lines.c"), files).exits(0)
	for _, sink := range []string{`| cat`, `>"$OUT"; cat "$OUT"`, `>>"$OUT"; cat "$OUT"`} {
		j := pipeline(t, `"$@" `+sink, "-n", "3", "sh", "-c", `cat "$0/$PMI_RANK"`, files).with("OUT=" + writeFile(t, "", 0o600))
		wantLines(t, j.exits(0).stdout.String(), 3, 300000, false)
	}
}

func TestLinesWrittenInTwoParts(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, flags string) {
		const text = `printf AB; sleep 0.2; echo CD`
		script(t, flags, text).exits(0).prints("ABCD", "ABCD", "ABCD")
		script(t, flags+" -l", text).exits(0).prints("[0] ABCD", "[1] ABCD", "[2] ABCD")
	})
}

func TestPromptShowsAndHoldsOthersOnlyForAWhile(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, flags string) {
		shown := filepath.Join(t.TempDir(), "shown")
		j := script(t, flags+" -l", `if [ $PMI_RANK = 0 ]; then printf "N = "; read n; echo $n; else until [ -e "$0" ]; do sleep 0.02; done; echo other; fi`, shown)
		stdin, err := j.StdinPipe()
		check(t, err)
		j.start().await(1, "[0] N = ")
		check(t, os.WriteFile(shown, nil, 0o600))
		j.await(1, "other")
		fmt.Fprintln(stdin, 7)
		j.exits(0).prints("[0] N = ", "[1] other", "[0] 7")
	})
}

func TestBytesArriveUnchanged(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, flags string) {
		data := make([]byte, 3<<20+17)
		_, _ = rand.NewChaCha8([32]byte{1}).Read(data)
		j := script(t, flags, `[ $PMI_RANK != 2 ] || { cat "$0"; printf 'no newline' >&2; }`, writeFile(t, string(data), 0o600)).exits(0)
		if j.stdout.String() != string(data) || j.stderr.String() != "no newline" {
			t.Errorf("got %d bytes of %d, and %q", len(j.stdout.String()), len(data), &j.stderr)
		}
	})
}

// wantSmall wants the given processes to have stayed under 100 MB together.
func wantSmall(t *testing.T, pids ...int) {
	t.Helper()
	slices.Sort(pids)
	kilobytes := 0
	for _, pid := range slices.Compact(pids) {
		kilobytes += numbers(readFile(fmt.Sprintf("/proc/%d/status", pid)), "VmHWM:")[0]
	}
	if t.Logf("the launcher and its agents peaked at %d kB", kilobytes); kilobytes > 100_000 {
		t.Fail()
	}
}

func TestLargeInputToASlowReader(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, flags string) {
		j := script(t, flags+" --stdin 1", `echo agent $PPID >&2; sleep 0.5; cksum; exec sleep 60`)
		const source = "seq 30000000 | head -c 200000000"
		want := strings.TrimSpace(command(t, "sh", "-c", source+" | cksum").exits(0).stdout.String())
		feeder := command(t, "sh", "-c", source)
		feeder.Stdout = nil
		var err error
		j.Stdin, err = feeder.StdoutPipe()
		check(t, err)
		feeder.start()
		j.start().await(2, "\n").prints(want, "4294967295 0")
		wantSmall(t, append(numbers(j.stderr.String(), "agent"), j.Process.Pid)...)
		check(t, j.Process.Signal(syscall.SIGTERM))
		j.exits(143)
		feeder.exits(0)
	})
}

func TestInputThatNobodyReads(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, flags string) {
		pipeline(t, `"$@" < <(yes)`, append(strings.Fields(flags), "head", "-1")...).exits(0).prints("y")
		pipeline(t, `"$@" < <(yes)`, append(strings.Fields(flags), "-stdin", "none", "cat")...).exits(0).prints()
		pipeline(t, `"$@" <&-`, append(strings.Fields(flags), "cat")...).exits(0).prints()
	})
}

func TestStalledReaderLosesNothing(t *testing.T) {
	everywhere(t, 4, func(t *testing.T, flags string) {
		const line, lines = "0123456789abcde\n", 2 << 20
		agents := filepath.Join(t.TempDir(), "agents")
		j := script(t, flags, fmt.Sprintf(`echo agent $PPID >>"$0"; yes %s | head -n %d`, strings.TrimSpace(line), lines), agents)
		j.Stdout = nil
		stdout, err := j.StdoutPipe()
		check(t, err)
		j.start()
		eventually(t, patience, "four ranks", func() bool { return strings.Count(readFile(agents), "\n") == 4 })
		time.Sleep(1500 * time.Millisecond)
		wantSmall(t, append(numbers(readFile(agents), "agent"), j.Process.Pid)...)
		got := sha256.New()
		n, err := io.Copy(got, stdout)
		check(t, err)
		if want := sha256.Sum256(bytes.Repeat([]byte(line), 4*lines)); !bytes.Equal(got.Sum(nil), want[:]) {
			t.Errorf("the %d bytes are not the %d that were written", n, 4*lines*len(line))
		}
		j.exits(0)
	})
}

func TestOutputCannotBeWritten(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, flags string) {
		args := strings.Fields(flags)
		if j := pipeline(t, `"$@" yes | head -1`, args...).exits(141).prints("y"); j.stderr.String() != "" {
			t.Errorf("standard error: %s", &j.stderr)
		}
		for _, program := range []string{"yes", "echo x", "printf x"} {
			pipeline(t, `"$@" `+program+` >/dev/full`, args...).exits(1).says("no space left on device")
		}
		mpiexec(t, flags+" -outfile-pattern /dev/full/%r", "echo").exits(1).says("/dev/full")
	})
}

func TestArgumentsAndVariablesStayIntact(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, flags string) {
		args := []string{"", "a b", `'"\`, "$(touch ran) `touch ran` *;", "größe ☃", "\xff\n", "-n", "::"}
		big := strings.Repeat("x$'y ", 20_000)
		dir := filepath.Join(t.TempDir(), "a 'b' $c")
		check(t, os.Mkdir(dir, 0o700))
		j := script(t, flags, `[ $PMI_RANK != 2 ] || printf '%s|' "$0" "$@" "$BIG" "$(pwd)"`, args...).with("BIG=" + big)
		j.Dir = dir
		if got, want := j.exits(0).stdout.String(), strings.Join(append(args, big, dir, ""), "|"); got != want {
			t.Errorf("got %.200q, want %.200q", got, want)
		}
		if entries, _ := os.ReadDir(dir); len(entries) > 0 {
			t.Error("a shell ran an argument")
		}
	})
}

func TestThousandRanksUnderALowSoftLimit(t *testing.T) {
	t.Parallel()
	// No rank can end before all have started: they wait for the lock that the shell holds until then.
	j := pipeline(t, `ulimit -Sn 1024; exec 9>"$LOCK"; flock 9; "$@" 9>&- | { head -n 1000; flock -u 9; cat; } | uniq -c | xargs`,
		"-n", "1000", "sh", "-c", `ulimit -Sn; exec flock -s "$LOCK" true`)
	j.with("LOCK=" + writeFile(t, "", 0o600)).exits(0).prints("1000 1024")
}

func TestMemoryWith4096Ranks(t *testing.T) {
	if testing.Short() {
		t.Skip("starts 4,096 processes")
	}
	var limit syscall.Rlimit
	if check(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit)); limit.Max < 13000 {
		t.Skip("the hard limit on open files is too low")
	}
	j := script(t, "-l -n 4096", `echo agent $PPID; exec sleep 60`).start().await(4096, "\n")
	wantSmall(t, append(numbers(j.stdout.String(), "agent"), j.Process.Pid)...)
	check(t, j.Process.Signal(syscall.SIGTERM))
	j.exits(143)
}

func TestHardLimitIsRefusedAtOnce(t *testing.T) {
	t.Parallel()
	pipeline(t, `ulimit -n 1024; "$@"`, "-n", "1000", "echo").exits(1).says("hard limit .* is 1024").prints()
}

func TestRanksSeeNothingOfOurs(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, flags string) {
		want := command(t, "grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status").exits(0).stdout.String()
		mpiexec(t, flags, "grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status").exits(0).prints(sortedLines(strings.Repeat(want, 3))...)
		want = command(t, "ls", "/proc/self/fd").exits(0).stdout.String() + "10\n" // PMI_FD
		for _, fd := range sortedLines(mpiexec(t, flags, "ls", "/proc/self/fd").exits(0).stdout.String()) {
			if !slices.Contains(sortedLines(want), fd) {
				t.Errorf("a rank has descriptor %s", fd)
			}
		}
	})
}

func TestRanksShareASessionButNoGroup(t *testing.T) {
	t.Parallel()
	session := strings.TrimSpace(command(t, "cut", "-d ", "-f6", "/proc/self/stat").exits(0).stdout.String())
	script(t, "-n 2", `set -- $(cat /proc/$$/stat); echo $(($5 - $$)) $6`).exits(0).prints("0 "+session, "0 "+session)
}

func TestEnvironmentFlags(t *testing.T) {
	t.Parallel()
	const show = `echo $PMI_RANK:$A:$B:$C`
	mpiexec(t, "-genv A 1 -genvlist B -env C=2", "/bin/sh", "-c", show, ":", "-envall", "-env", "A", "3", "sh", "-c", show, ":", "-envnone", "sh", "-c", show).
		with("B=b", "C=c").exits(0).prints("0:1:b:2", "1:3:b:c", "2:1::")
	script(t, remote(t, "-hosts a -genvnone -x B -x C=x --mca pml ob1"), `echo $LOGIN:$A:$B:$C:$OMPI_MCA_pml`).with("A=a", "B=b").exits(0).prints("a::b:x:ob1")
	script(t, remote(t, "-hosts a"), `echo $A:$SSH_AUTH_SOCK:$PMIX_SERVER_URI41`).with("A=a", "SSH_AUTH_SOCK=here", "PMIX_SERVER_URI41=outer").exits(0).prints("a::")
}

func TestLabelsAndFiles(t *testing.T) {
	everywhere(t, 2, func(t *testing.T, flags string) {
		const text = `echo out$PMI_RANK; echo err$PMI_RANK >&2`
		script(t, flags+" --tag-output --merge-stderr-to-stdout", text).exits(0).
			prints("[1,0]<stdout>: out0", "[1,0]<stdout>: err0", "[1,1]<stdout>: out1", "[1,1]<stdout>: err1")
		j := script(t, flags+" -outfile-pattern logs/%r.txt -errfile-pattern errors -prepend-pattern %r:", text)
		j.Dir = t.TempDir()
		j.exits(0).prints()
		fmt.Fprint(&j.stdout, readFile(j.Dir+"/errors"), "first ", readFile(j.Dir+"/logs/0.txt"), "second ", readFile(j.Dir+"/logs/1.txt"))
		j.prints("0:err0", "1:err1", "first 0:out0", "second 1:out1")
	})
}
