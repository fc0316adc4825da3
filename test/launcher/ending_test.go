package launcher_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestPlainProgramsThatExitZeroGiveZero(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, flags string) {
		script(t, flags, `sleep 0.$PMI_RANK; echo $PMI_RANK/$PMI_SIZE`).exits(0).prints("0/3", "1/3", "2/3")
	})
}

// The other ranks get an error from the library, and exit 1 at once.
func TestFirstCauseEveryTime(t *testing.T) {
	everywhere(t, 4, func(t *testing.T, flags string) {
		for range 8 {
			mpiexec(t, flags, rankProgram(t), "exit").exits(3).says(`rank 3 on \S+ exited with code 3$`)
			mpiexec(t, flags, rankProgram(t), "close-exit").exits(3).says(`rank 3 on \S+ exited with code 3$`)
			mpiexec(t, flags, rankProgram(t), "kill").exits(137).says(`rank 3 on \S+ was killed by signal 9 \(SIGKILL\)$`)
		}
	})
}

func TestCauseThatEndsAfterItsVictims(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, flags string) {
		mpiexec(t, flags, rankProgram(t), "pmi-slow-cause").exits(3).says("rank 1 ")
	})
}

func TestAbort(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, flags string) {
		mpiexec(t, flags, rankProgram(t), "pmi-abort").exits(3).says(`rank 1 on \S+ aborted the job with code 3$`)
	})
}

func TestRankDiesOfASignal(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, flags string) {
		j := script(t, flags, `ulimit -c 0; trap "" TERM; echo pid $$; exec sleep 60`).start().await(3, "\n")
		check(t, syscall.Kill(numbers(j.stdout.String(), "pid")[0], syscall.SIGSEGV))
		j.exitsWithin(time.Second, 139).says(`rank \d on \S+ was killed by signal 11 \(SIGSEGV\)`).allDie(0)
	})
}

func TestRankLeavesWhileOthersWait(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, flags string) {
		rank := rankProgram(t)
		mpiexec(t, flags, rank, "leave").exits(1).says(`rank 2 on \S+ exited with code 0 without finalizing`)
		mpiexec(t, flags, rank, "pmi-early").exits(1).says(`rank 1 on \S+ exited with code 0 while other ranks wait`)
		for _, order := range []string{`[ $PMI_RANK = 1 ] && exit; sleep 0.1`, `[ $PMI_RANK = 1 ] && exec sleep 0.1`} {
			script(t, flags, order+`; exec "$0" sum`, rank).exits(1).says(`rank 1 on \S+ exited with code 0 before initializing`)
		}
	})
}

func TestRankDropsItsSessionAndLivesOn(t *testing.T) {
	t.Parallel()
	mpiexec(t, "-n 2", rankProgram(t), "pmi-drop").exits(1).says("rank 1 .* closed its PMI connection without finalizing")
}

func TestProgramCannotRun(t *testing.T) {
	everywhere(t, 4, func(t *testing.T, flags string) {
		mpiexec(t, flags, "no-such-program").exits(127).says("cannot run no-such-program: no such file")
		mpiexec(t, flags, "sleep", "60", ":", "./no-such-program").exits(127).says("cannot run ./no-such-program")
		mpiexec(t, flags, "sleep", "60", ":", writeFile(t, "#!/bin/sh\n", 0o644)).exits(126).says("permission denied")
		mpiexec(t, flags, t.TempDir()).exits(126).says("is a directory")
		mpiexec(t, flags+" -wdir /no/such/folder", "true").exits(1).says("/no/such/folder")
	})
}

func TestFileThatExecRefuses(t *testing.T) {
	mpiexec(t, "-n 4", writeFile(t, "echo a shell would run this\n", 0o755)).exits(126).says("exec format error").prints()
	mpiexec(t, "-n 4", writeFile(t, "#!/no/such/shell\n", 0o755)).exits(127).says("its interpreter")
}

func TestBadArgumentStartsNothing(t *testing.T) {
	t.Parallel()
	for _, flags := range []string{"-n 0", "-n -1", "-n abc", "-n 99999999999", "--frobnicate", "-membind", "-launcher pigeon"} {
		mpiexec(t, flags, "echo", "started").exits(2).says(flags).prints()
	}
}

func TestSignalEndsTheJob(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, flags string) {
		for name, sig := range map[string]syscall.Signal{"INT": syscall.SIGINT, "TERM": syscall.SIGTERM, "HUP": syscall.SIGHUP} {
			j := script(t, flags, `trap "echo caught; exit" $0; sleep 60 & echo pid $$ pid $!; wait`, name).start().await(3, "\n")
			check(t, j.Process.Signal(sig))
			j.exitsWithin(time.Second, 128+int(sig)).says("SIG"+name).await(3, "caught").allDie(0)
		}
	})
}

func TestRankThatIgnoresSIGTERMWhileNobodyReads(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, flags string) {
		reader, writer, err := os.Pipe()
		check(t, err)
		defer reader.Close()
		defer writer.Close()
		pids := filepath.Join(t.TempDir(), "pids")
		j := script(t, flags, `trap "" TERM; echo pid $$ >>"$0"; exec yes`, pids)
		j.Stdout, j.Stderr = writer, writer
		j.start()
		eventually(t, patience, "three blocked ranks", func() bool {
			started := numbers(readFile(pids), "pid")
			return len(started) == 3 && state(started[0]) == 'S' && state(started[2]) == 'S'
		})
		check(t, j.Process.Signal(syscall.SIGTERM))
		fmt.Fprint(&j.stdout, readFile(pids))
		j.exitsWithin(3*time.Second, 143).allDie(slack)
	})
}

func TestUserSignalsAreForwarded(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, flags string) {
		j := script(t, flags, `trap "echo one" USR1; trap "echo two; exit 0" USR2; echo ready; while :; do sleep 0.05; done 2>/dev/null`).start().await(3, "ready")
		check(t, j.Process.Signal(syscall.SIGUSR1))
		check(t, j.await(3, "one").Process.Signal(syscall.SIGUSR2))
		j.exits(0).await(3, "two")
	})
}

// family prints the pids of a rank, a child, and an orphan that has a session and an environment of its own.
const family = `sleep 60 & (env -i setsid sh -c 'echo pid $$; exec sleep 60' &); echo pid $$ pid $!; wait`

func TestLauncherIsKilled(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, flags string) {
		j := script(t, flags, family).start().await(6, "\n")
		check(t, j.Process.Kill())
		j.exits(-1).allDie(2*time.Second + slack)
	})
}

func TestLaunchersProcessGroupIsKilled(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, flags string) {
		j := script(t, flags, family)
		j.SysProcAttr.Setpgid = true
		check(t, syscall.Kill(-j.start().await(6, "\n").Process.Pid, syscall.SIGKILL))
		j.exits(-1).allDie(2*time.Second + slack)
	})
}

func TestAgentDies(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, flags string) {
		j := script(t, flags, `[ $PMI_RANK = 1 ] && echo agent $PPID; `+family).start().await(7, "\n")
		check(t, syscall.Kill(numbers(j.stdout.String(), "agent")[0], syscall.SIGKILL))
		j.exitsWithin(time.Second, 1).says(`host \S+: (its agent died|lost its agent)`).allDie(slack)
	})
}

func TestAgentHangs(t *testing.T) {
	t.Parallel()
	j := script(t, remote(t, "-host-timeout 1 -hosts a,b"), `[ $PMI_RANK = 1 ] && echo agent $PPID; echo pid $$; exec sleep 60`).start().await(3, "\n")
	agent := numbers(j.stdout.String(), "agent")[0]
	check(t, syscall.Kill(agent, syscall.SIGSTOP))
	defer syscall.Kill(agent, syscall.SIGCONT) //nolint:errcheck // it may be gone
	j.exitsWithin(4*time.Second, 1).says("host b: its agent has been silent for 1s")
}

func TestStoppedLauncherLosesNoHost(t *testing.T) {
	t.Parallel()
	j := script(t, remote(t, "-host-timeout 1 -hosts a,b"), `echo ready; sleep 0.3; head -c 8000000 /dev/zero`).start().await(2, "ready")
	check(t, j.Process.Signal(syscall.SIGSTOP))
	time.Sleep(2500 * time.Millisecond)
	check(t, j.Process.Signal(syscall.SIGCONT))
	if got := strings.Count(j.exits(0).stdout.String(), "\x00"); got != 16000000 {
		t.Errorf("got %d bytes", got)
	}
}

func TestBackgroundChildHoldsOutputOpen(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, flags string) {
		script(t, flags, `setsid sleep 60 & echo pid $!`).exitsWithin(time.Second, 0).allDie(0)
		script(t, flags, `yes >&2 & echo pid $!`).exitsWithin(time.Second, 0).allDie(0)
	})
}

func TestTimeoutNamesTheRankThatNeverCame(t *testing.T) {
	t.Parallel()
	mpiexec(t, "-n 3", rankProgram(t), "pmi-late").with("MPIEXEC_TIMEOUT=2").exits(124).says("ran out of time after 2s; .* for rank 1$")
}

func TestDisableAutoCleanup(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, flags string) {
		j := mpiexec(t, flags+" -disable-auto-cleanup -print-all-exitcodes", rankProgram(t), "pmi-survive").exits(3).says("rank 1 ").prints("dead 1", "dead 1")
		if !strings.Contains(j.stderr.String(), "exit code 0: ranks 0,2\nexit code 3: ranks 1\n") {
			t.Errorf("standard error: %s", &j.stderr)
		}
	})
}
