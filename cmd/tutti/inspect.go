package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/tutti-mpi/tutti/internal/inspect"
	"github.com/tutti-mpi/tutti/internal/inspect/symbol"
)

func psCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "ps [JOB]",
		Short: "List your jobs that have a rank or their launcher on this host",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			jobs, err := findJobs(cmd.Context(), args)
			if err != nil {
				return err
			}
			if asJSON {
				return writeJSON(cmd.OutOrStdout(), struct {
					Format int           `json:"format"`
					Jobs   []inspect.Job `json:"jobs"`
				}{inspect.Format, append([]inspect.Job{}, jobs...)})
			}
			_, err = io.WriteString(cmd.OutOrStdout(), listJobs(jobs))
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func inspectCommand() *cobra.Command {
	var asJSON bool
	var patience time.Duration
	cmd := &cobra.Command{
		Use:   "inspect [JOB]",
		Short: "Say why a running job waits, and show its queues",
		Long: `Say why a running job waits, and show its queues. The job goes on undisturbed.

JOB is an id from "tutti ps" or its first letters, or the pid of the launcher or of a rank.
It may be left out when there is one job.`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if patience <= 0 || patience > inspect.MaxPatience {
				return fmt.Errorf("--timeout is %v, and must be above 0 and at most %v", patience, inspect.MaxPatience)
			}
			jobs, err := findJobs(cmd.Context(), args)
			switch {
			case err != nil:
				return err
			case len(jobs) == 0 && len(args) > 0:
				return fmt.Errorf("no job of yours on this host matches %q", args[0])
			case len(jobs) == 0:
				return errors.New("no job of yours has a rank or its launcher on this host")
			case len(jobs) > 1:
				return errors.New("name one of these jobs:\n" + strings.TrimSpace(listJobs(jobs)))
			}
			report := inspect.Examine(cmd.Context(), jobs[0].ID, jobs[0].Size, patience, inspect.Survey, symbol.Complete)
			if asJSON {
				return writeJSON(cmd.OutOrStdout(), report)
			}
			_, err = io.WriteString(cmd.OutOrStdout(), report.String())
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print everything, as JSON")
	cmd.Flags().DurationVar(&patience, "timeout", inspect.DefaultPatience, "how long a rank gets to answer")
	return cmd
}

// findJobs returns the jobs that match the name, if there is one. It contacts no others.
func findJobs(ctx context.Context, name []string) (found []inspect.Job, err error) {
	jobs, err := inspect.Jobs()
	if len(name) > 0 {
		if i := slices.IndexFunc(jobs, func(j inspect.Job) bool { return j.ID == name[0] }); i >= 0 {
			jobs = jobs[i : i+1]
		}
	}
	for _, job := range jobs {
		if (len(name) == 0 || job.Matches(name[0])) && job.Verify(ctx) {
			found = append(found, job)
		}
	}
	return found, err
}

func listJobs(jobs []inspect.Job) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "JOB\tRANKS\tHERE\tPID\tAGE\tPROGRAM")
	for _, j := range jobs {
		fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%v\t%s\n", inspect.Printable(j.ID), j.Size, j.Here, j.Pid, time.Since(j.Started).Round(time.Second), inspect.Printable(j.Program))
	}
	_ = table.Flush() // a Builder takes all
	return text.String()
}

func writeJSON(out io.Writer, value any) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", " ")
	return encoder.Encode(value)
}
