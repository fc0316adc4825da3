package wireup

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/tutti-mpi/tutti/internal/setting"
)

// A task is what a resource manager tells a process of its place. Numbers that it does not
// give are setting.Unset.
type task struct {
	rank, size, attempt int
	sizeVariable        string
	job                 string
	main                string // a host that all tasks can reach
	isMain              bool   // this is that host, although main is empty
}

// taskOf reads the variables of the innermost manager: torchrun may run under any of the
// others, and Slurm on any of those after it.
func taskOf(getenv func(string) string) task {
	number := func(name string) int {
		n, err := strconv.ParseUint(getenv(name), 10, 31)
		if err != nil {
			return setting.Unset
		}
		return int(n)
	}
	t := task{rank: setting.Unset, size: setting.Unset, attempt: setting.Unset}
	switch {
	case getenv("TORCHELASTIC_RUN_ID") != "": // RANK alone is too common a name
		t.rank, t.sizeVariable, t.attempt = number("RANK"), "WORLD_SIZE", number("TORCHELASTIC_RESTART_COUNT")
		t.job, t.main = getenv("TORCHELASTIC_RUN_ID"), getenv("MASTER_ADDR")
	case getenv("SLURM_STEP_NUM_TASKS") != "":
		t.rank, t.sizeVariable, t.job = number("SLURM_PROCID"), "SLURM_STEP_NUM_TASKS", slurmStep(getenv)
	case getenv("AWS_BATCH_JOB_NODE_INDEX") != "":
		t.rank, t.sizeVariable, t.attempt = number("AWS_BATCH_JOB_NODE_INDEX"), "AWS_BATCH_JOB_NUM_NODES", number("AWS_BATCH_JOB_ATTEMPT")
		t.job, _, _ = strings.Cut(getenv("AWS_BATCH_JOB_ID"), "#")
		t.main, t.isMain = getenv("AWS_BATCH_JOB_MAIN_NODE_PRIVATE_IPV4_ADDRESS"), t.rank == number("AWS_BATCH_JOB_MAIN_NODE_INDEX")
	case getenv("NOMAD_ALLOC_INDEX") != "":
		t.rank, t.job = number("NOMAD_ALLOC_INDEX"), getenv("NOMAD_NAMESPACE")+"/"+getenv("NOMAD_JOB_ID")
	default: // Kubernetes
		t.rank = number("JOB_COMPLETION_INDEX")
	}
	if t.sizeVariable != "" {
		t.size = number(t.sizeVariable)
	}
	return t
}

// checkUnjoined refuses a world of one to one of several tasks that could have joined.
func checkUnjoined(getenv func(string) string, args []string) error {
	t := taskOf(getenv)
	if size, err := strconv.Atoi(getenv("TUTTI_SIZE")); err == nil {
		t.size, t.sizeVariable = size, "TUTTI_SIZE"
	}
	if t.size <= 1 {
		return nil
	}
	address, other := "HOST:PORT", fmt.Sprintf("tutti run -n %d %s", t.size, shellWords(args))
	if t.main != "" || t.isMain {
		address, other = ":PORT", "TUTTI_SIZE=1 for a world of one"
	}
	return fmt.Errorf("this process is one of %d tasks (%s), but is not told where to meet the others; start each with: TUTTI_JOIN=%s TUTTI_SECRET_FILE=FILE %s, or use %s",
		t.size, t.sizeVariable, address, shellWords(args), other)
}
