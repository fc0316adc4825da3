package inspect

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tutti-mpi/tutti/internal/wire"
)

// A Job is one that has a rank, or its launcher, on this host.
type Job struct {
	ID      string    `json:"id"`
	Size    int       `json:"size"`
	Here    int       `json:"ranks_here"`
	Pid     int       `json:"pid"` // of the launcher if that is here, else of the lowest rank
	Started time.Time `json:"started"`
	Program string    `json:"program"` // that of Pid

	doors []Address // by rank
}

// Jobs lists this user's jobs, oldest first. It disturbs no process.
func Jobs() ([]Job, error) {
	doors, err := Doors()
	var jobs []Job
	index := map[string]int{}
	for _, d := range doors {
		i, ok := index[d.Job]
		if !ok {
			i, index[d.Job], jobs = len(jobs), len(jobs), append(jobs, Job{ID: d.Job, Size: d.Size, Started: d.Opened})
		}
		if jobs[i].doors = append(jobs[i].doors, d); d.Rank != Launcher {
			jobs[i].Here++
		}
	}
	for i := range jobs {
		slices.SortFunc(jobs[i].doors, func(a, b Address) int { return a.Rank - b.Rank })
		jobs[i].Pid = jobs[i].doors[0].Pid
	}
	return jobs, err
}

// Verify reports whether the job is really this user's, since anybody can give a socket
// any name, and fills in its Program. Arguments are left out: they may hold a ticket.
func (j *Job) Verify(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, DefaultPatience)
	defer cancel()
	for _, d := range j.doors {
		if s, err := wire.DialLocal(ctx, d.socket); err == nil {
			command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", s.Pid())) // it may be in another namespace
			s.Close()
			if j.Program, _, _ = strings.Cut(string(command), "\x00"); d.Rank != Launcher {
				return true
			}
		}
	}
	return j.Program != ""
}

// Matches reports whether name is the job's id or the start of it, or the pid of one of its
// processes or of an ancestor of theirs.
func (j *Job) Matches(name string) bool {
	wanted, err := strconv.Atoi(name)
	if err != nil {
		return strings.HasPrefix(j.ID, name)
	}
	if slices.ContainsFunc(j.doors, func(d Address) bool { return d.Pid == wanted }) {
		return true
	}
	for pid := j.Pid; pid > 1; {
		fields := stat(pid)
		if len(fields) < 2 {
			break
		}
		if pid, _ = strconv.Atoi(fields[1]); pid == wanted {
			return true
		}
	}
	return false
}
