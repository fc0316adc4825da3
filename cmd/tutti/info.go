package main

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/tutti-mpi/tutti/internal/setting"
)

func infoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "info",
		Short: "Show the version, the transports, and every setting with its value",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			values, err := setting.Load(os.Getenv)
			if err != nil {
				return err
			}
			table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			fmt.Fprintf(table, "Version:\t%s, %s, %s/%s\n", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
			fmt.Fprintf(table, "Transports:\t%s\n", strings.Join(values.Transports, ", "))
			fmt.Fprintf(table, "Servers:\tPMI-1.1, PMI-2.0, PMIx\n\nSETTING\tVALUE\tMEANING\n")
			for _, s := range setting.All() {
				fmt.Fprintf(table, "%s\t%s\t%s\n", s.Name, cmp.Or(s.Text(os.Getenv), "-"), strings.ReplaceAll(s.Meaning, "`", ""))
			}
			return table.Flush()
		},
	}
}
