// Tutti starts and serves MPI jobs. Called as mpiexec or mpirun, it is "tutti run".
//
// The launcher starts at every job, and is too idle to care about CPU quotas.
//
//go:debug containermaxprocs=0
//go:debug updatemaxprocs=0
package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tutti-mpi/tutti/launch"
)

// codeUsage is the exit code for a command line that is refused.
const codeUsage = 2

func main() {
	launch.Agent()
	// A site may install the link with a suffix, as in mpiexec.tutti.
	if name := filepath.Base(os.Args[0]); strings.HasPrefix(name, "mpiexec") || strings.HasPrefix(name, "mpirun") {
		os.Exit(run(name, os.Args[1:]))
	}
	root := &cobra.Command{Use: "tutti", Short: "Tutti starts and serves MPI jobs.", Version: version(), SilenceErrors: true, SilenceUsage: true}
	root.AddCommand(&cobra.Command{
		Use:                "run [flags] PROGRAM [args] [: ...]",
		Short:              "Run a job; the same as mpiexec",
		Long:               `Run a job. "tutti run --help" lists the flags.`,
		DisableFlagParsing: true,
		Run:                func(cmd *cobra.Command, args []string) { os.Exit(run(cmd.CommandPath(), args)) },
	}, joinCommand(), serveCommand(), ticketCommand(), infoCommand(), reportCommand(), psCommand(), inspectCommand())
	if err := root.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "tutti:", err)
		os.Exit(codeUsage)
	}
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
