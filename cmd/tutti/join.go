package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/tutti-mpi/tutti/cmd/tutti/internal/enrol"
	"github.com/tutti-mpi/tutti/launch"
	"github.com/tutti-mpi/tutti/mpi"
	"github.com/tutti-mpi/tutti/rendezvous"
)

func joinCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "join [flags] -- PROGRAM [args]",
		Short: "Enrol one unmodified MPI program in a world",
		Long: `Enrol one program, built with any MPI, in a world that has no launcher.

Each flag overrides the variable that it names. A ticket or a secret has no flag, since
other users can read a command line: set TUTTI_JOIN or TUTTI_SECRET.`,
		Args: cobra.MinimumNArgs(1),
	}
	cmd.Flags().SetInterspersed(false)
	given := map[string]*string{}
	for _, f := range [][3]string{
		{"address", "TUTTI_JOIN", "the `host:port` at which the members meet"},
		{"world", "TUTTI_WORLD", "the world's `name`"},
		{"size", "TUTTI_SIZE", "the `number` of members"},
		{"rank", "TUTTI_RANK", "the `rank` to ask for, or any"},
		{"attempt", "TUTTI_ATTEMPT", "the `number` of restarts"},
		{"name", "TUTTI_NAME", "this member's `name`"},
		{"secret-file", "TUTTI_SECRET_FILE", "the `file` that holds the secret"},
		{"timeout", "TUTTI_START_TIMEOUT", "how many `seconds` to wait for the other members"},
	} {
		given[f[1]] = cmd.Flags().String(f[0], "", f[2]+" ("+f[1]+")")
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if strings.HasPrefix(*given["TUTTI_JOIN"], rendezvous.TicketPrefix) {
			return errors.New("--address: a ticket holds a secret; put it in TUTTI_JOIN")
		}
		if *given["TUTTI_SECRET_FILE"] != "" {
			os.Unsetenv("TUTTI_SECRET")
		}
		for variable, value := range given {
			if *value != "" {
				os.Setenv(variable, *value)
			}
		}
		if os.Getenv("TUTTI_JOIN") == "" {
			return errors.New("which world? Set TUTTI_JOIN, or give --address")
		}
		if err := join(args); err != nil {
			complain(cmd.CommandPath(), err)
			os.Exit(launch.ExitCode(err))
		}
		return nil
	}
	return cmd
}

func join(args []string) error {
	program := exec.Command(args[0], args[1:]...)
	if _, err := exec.LookPath(args[0]); err != nil { // before it takes a place in the world
		code := launch.CodeNotExecutable
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			code = launch.CodeNotFound
		}
		return &launch.Error{Code: code, Rank: -1, Reason: fmt.Sprintf("cannot run %s: %v", args[0], errors.Unwrap(err))}
	}
	program.Stdin, program.Stdout, program.Stderr = os.Stdin, os.Stdout, os.Stderr
	program.Env = slices.DeleteFunc(os.Environ(), func(setting string) bool {
		switch name, _, _ := strings.Cut(setting, "="); name {
		case "TUTTI_JOIN", "TUTTI_WORLD", "TUTTI_SIZE", "TUTTI_RANK", "TUTTI_ATTEMPT":
			return true // a program built with Tutti would join a second time
		case "TUTTI_SECRET", "TUTTI_SECRET_FILE":
			return os.Getenv("TUTTI_NAME_SERVER") == ""
		}
		return false
	})
	s, err := mpi.Init(context.Background(), &mpi.Config{Name: cmp.Or(os.Getenv("TUTTI_NAME"), filepath.Base(args[0]))})
	if err != nil {
		return err
	}
	defer s.Close()
	signals := make(chan os.Signal, 16)
	for _, sig := range []os.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2} {
		if !signal.Ignored(sig) { // the program inherits what the user has ignored
			signal.Notify(signals, sig)
		}
	}
	return enrol.Run(s, program, signals)
}
