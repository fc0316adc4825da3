package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tutti-mpi/tutti/internal/reap"
	"github.com/tutti-mpi/tutti/launch"
	"github.com/tutti-mpi/tutti/launch/cmdline"
)

// run is mpiexec. It returns the exit code.
func run(name string, args []string) int {
	command, err := cmdline.Parse(args, os.Environ())
	var layout *launch.Layout
	switch {
	case err != nil:
	case command.Help:
		fmt.Print(cmdline.Help(name))
		return 0
	case command.Version:
		fmt.Println("tutti version", version())
		return 0
	default:
		layout, err = command.Job.Place()
	}
	if err != nil {
		complain(name, err)
		return codeUsage
	}
	if command.DryRun || command.ShowMap {
		err = showLayout(os.Stdout, &command.Job, layout)
	}
	if err == nil && !command.DryRun {
		command.Job.Casualty = func(cause *launch.Error) { complain(name, fmt.Errorf("%w; the job goes on", cause)) }
		err = runJob(command)
	}
	if err != nil && !errors.Is(err, unix.EPIPE) { // a reader that has had enough is no news
		complain(name, err)
	}
	return launch.ExitCode(err)
}

func runJob(command *cmdline.Command) error {
	job := &command.Job
	if err := errors.Join(buildPackages(job.Programs), reap.Adopt()); err != nil {
		return err
	}
	job.Stdout, job.Stderr, job.Signals = os.Stdout, os.Stderr, catchSignals()
	if sameFile(os.Stdout, os.Stderr) && job.Redirect == nil {
		job.Stderr = os.Stdout // so that lines of the two streams do not mix
	}
	if !command.NoStdin {
		job.Stdin = os.Stdin
	}
	if command.Timing || command.ExitCodes {
		job.Report = &launch.Report{}
	}
	job.Remote.Announce = announce
	job.Debugger = mpir()
	job.Diagnose = func(report string) { say(report + "\n") }

	err := launch.Run(context.Background(), job)
	if failure, ok := errors.AsType[*launch.Error](err); ok && failure.Rank < 0 {
		reap.KillDescendants() // an agent here may have died, and left its ranks' children to us
	}
	if command.ExitCodes {
		showExitCodes(os.Stderr, job.Report)
	}
	if command.Timing {
		showTiming(os.Stderr, job.Report)
	}
	if err != nil {
		return err
	}
	return command.Close()
}

func sameFile(a, b *os.File) bool {
	first, errA := a.Stat()
	second, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// catchSignals returns the signals that are meant for the job. Catching each
// takes a round trip between threads, so it is done while the agent starts. A
// signal that comes sooner ends the launcher, and with it the job.
func catchSignals() <-chan os.Signal {
	signals := make(chan os.Signal, 16)
	go func() {
		// A closed pipe then fails the write, and the job ends in good order.
		signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE)
		signal.Notify(signals, unix.SIGINT, unix.SIGTERM, unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM, unix.SIGTSTP, unix.SIGCONT)
		if !signal.Ignored(unix.SIGHUP) { // as under nohup
			signal.Notify(signals, unix.SIGHUP)
		}
	}()
	return signals
}

func complain(name string, err error) { say(fmt.Sprintf("%s: %v\n", name, err)) }

// say writes to standard error, but does not wait long for a reader that has stalled.
func say(text string) {
	written := make(chan struct{})
	go func() {
		fmt.Fprint(os.Stderr, text)
		close(written)
	}()
	select {
	case <-written:
	case <-time.After(250 * time.Millisecond):
	}
}
