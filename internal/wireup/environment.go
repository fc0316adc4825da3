package wireup

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/tutti-mpi/tutti/pmi"
)

// A server is a kind of PMI server. One cannot be asked whether it has the ring exchange,
// since an unknown request may get no reply.
type server int

const (
	otherServer server = iota
	slurmServer
	tuttiServer
)

// slurmStep returns the name that Slurm's server gives the job.
func slurmStep(getenv func(string) string) string {
	return getenv("SLURM_JOB_ID") + "." + getenv("SLURM_STEP_ID")
}

// mayHaveRing reports whether to speak PMI-2, which the ring exchange needs. It can only
// guess, since a launcher that runs inside another's job passes that one's variables on.
func mayHaveRing(getenv func(string) string) bool {
	srun := getenv("PMI_JOBID") == slurmStep(getenv) && getenv("MPI_LOCALRANKID") == ""
	return (srun || getenv(pmi.SocketVariable) != "") && getenv("FLUX_TASK_RANK") == ""
}

// serverOf tells a server by the name that it gives the job.
func serverOf(job string, getenv func(string) string) server {
	switch {
	case !mayHaveRing(getenv):
		return otherServer
	case strings.HasPrefix(job, pmi.JobNamePrefix):
		return tuttiServer
	case job == slurmStep(getenv):
		return slurmServer
	}
	return otherServer
}

// checkAlone refuses a world of one to a process that has no PMI server although it is one
// of several tasks. A batch script has SLURM_NTASKS too, but no SLURM_STEP_NUM_TASKS.
func checkAlone(getenv func(string) string, args []string) error {
	for _, manager := range [...]struct{ sizeVariable, command string }{
		{"OMPI_COMM_WORLD_SIZE", "tutti run"},
		{"FLUX_JOB_SIZE", "flux run -o pmi=simple"},
		{"SLURM_STEP_NUM_TASKS", "srun --mpi=pmi2"},
		{"PMI_SIZE", "tutti run"},
	} {
		size, err := strconv.Atoi(getenv(manager.sizeVariable))
		if err != nil {
			continue
		}
		if size <= 1 {
			return nil
		}
		return fmt.Errorf("this process is one of %d tasks (%s), but has no PMI server through which to meet the others; start it with: %s -n %d %s",
			size, manager.sizeVariable, manager.command, size, shellWords(args))
	}
	if getenv("PMIX_RANK") != "" {
		return fmt.Errorf("PMIX_RANK is set, but Tutti meets the other tasks only through PMI-1 or PMI-2; start them with: tutti run -n N %s", shellWords(args))
	}
	return checkUnjoined(getenv, args)
}

// shellWords returns a command line that a shell splits into args.
func shellWords(args []string) string {
	if len(args) == 0 {
		return "PROGRAM"
	}
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,/:@%"
	words := make([]string, len(args))
	for i, arg := range args {
		if words[i] = arg; arg == "" || strings.Trim(arg, plain) != "" {
			words[i] = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}
