package wireup

import (
	"fmt"

	"github.com/tutti-mpi/tutti/internal/wire"
)

// A roster gives the names of a list of ranks, as runs of a count and a name. It rides on
// the messages that wire-up sends anyway, and is a few bytes for each program of a job.

// A Run is consecutive ranks that have one name.
type Run struct {
	Count int
	Name  string
}

func extend(runs []Run, name string) []Run {
	if last := len(runs) - 1; last >= 0 && runs[last].Name == name {
		runs[last].Count++
		return runs
	}
	return append(runs, Run{1, name})
}

func encodeRoster(runs []Run) (b []byte) {
	for _, run := range runs {
		b = wire.AppendBytes(wire.AppendNumber(b, run.Count), []byte(run.Name))
	}
	return b
}

// decodeRoster stops at the first fault.
func decodeRoster(roster []byte) (runs []Run) {
	for d := wire.Decode(roster); d.More(); {
		run := Run{d.Number(), string(d.Bytes())}
		if run.Count == 0 {
			break
		}
		runs = append(runs, run)
	}
	return runs
}

func hostRoster(reports []report) []byte {
	var runs []Run
	for _, r := range reports {
		runs = extend(runs, r.name)
	}
	return encodeRoster(runs)
}

// worldRoster merges the rosters of all hosts.
func worldRoster(records []record, l layout) ([]byte, error) {
	hosts := make(map[int]*[]Run, len(records))
	for _, r := range records {
		hosts[l.host(r.first)] = new(decodeRoster(r.names))
	}
	var runs []Run
	for rank := range l.size {
		rest := hosts[l.host(rank)]
		if rest == nil || len(*rest) == 0 {
			return nil, fmt.Errorf("no host has told the name of rank %d", rank)
		}
		next := &(*rest)[0]
		runs = extend(runs, next.Name)
		if next.Count--; next.Count == 0 {
			*rest = (*rest)[1:]
		}
	}
	return encodeRoster(runs), nil
}

// Names returns the names of the world's ranks, in order.
func (w *World) Names() []Run { return decodeRoster(w.names) }
