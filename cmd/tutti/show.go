package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/tutti-mpi/tutti/launch"
)

// shellWords joins words so that a shell would read them back.
func shellWords(words []string) string {
	quoted := slices.Clone(words)
	for i, word := range words {
		if word == "" || strings.Trim(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./:,=+@%") != "" {
			quoted[i] = launch.Quote(word)
		}
	}
	return strings.Join(quoted, " ")
}

// announce prints the commands of "-launcher manual" in Hydra's form, which other programs read.
func announce(_ string, command []string) {
	if command == nil {
		fmt.Println("HYDRA_LAUNCH_END")
	} else {
		fmt.Println("HYDRA_LAUNCH:", shellWords(command))
	}
}

// showLayout prints a line for each rank. CPUs are those of a host like this one.
func showLayout(w io.Writer, job *launch.Job, layout *launch.Layout) (err error) {
	counts, cpus := make([]int, len(layout.Hosts)), make([][][]int, len(layout.Hosts))
	for _, host := range layout.HostOf {
		counts[host]++
	}
	for i, host := range layout.Hosts {
		if cpus[i], err = job.Binding.CPUs(host, counts[i]); err != nil {
			return err
		}
	}
	clear(counts)
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "RANK\tHOST\tLOCAL\tCPUS\tPROGRAM")
	for rank, host := range layout.HostOf {
		bound := "all"
		if cpus[host] != nil {
			bound = launch.FormatList(cpus[host][counts[host]])
		}
		fmt.Fprintf(table, "%d\t%s\t%d\t%s\t%s\n", rank, layout.Hosts[host].Name, counts[host], bound, shellWords(job.Programs[layout.ProgramOf[rank]].Args))
		counts[host]++
	}
	return table.Flush()
}

func showExitCodes(w io.Writer, report *launch.Report) {
	byCode := map[int][]int{}
	for rank, code := range report.Codes {
		byCode[code] = append(byCode[code], rank)
	}
	for _, code := range slices.Sorted(maps.Keys(byCode)) {
		what := fmt.Sprint("exit code ", code)
		if code < 0 {
			what = "no exit code"
		}
		fmt.Fprintf(w, "%s: ranks %s\n", what, launch.FormatList(byCode[code]))
	}
}

func showTiming(w io.Writer, report *launch.Report) {
	for _, phase := range report.Phases {
		fmt.Fprintf(w, "%10.2f ms  %s\n", phase.Elapsed.Seconds()*1000, phase.Name)
	}
	for _, command := range slices.Sorted(maps.Keys(report.Requests)) {
		fmt.Fprintf(w, "%13d  PMI %s\n", report.Requests[command], command)
	}
	for _, note := range report.Notes {
		fmt.Fprintf(w, "%13s  %s\n", "", note)
	}
}
