package file

import (
	"io/fs"
	"strconv"

	"github.com/tutti-mpi/tutti/internal/core/comm"
	"github.com/tutti-mpi/tutti/internal/core/info"
)

// A tuning shapes two-phase I/O. Rank 0's is the one that counts.
type tuning struct {
	Aggregators int
	Chunk       int // the bytes that each of them handles in a round
}

const (
	sharedChunk       = 256 << 10 // stays in the second-level cache between the two phases
	remoteChunk       = 4 << 20
	leastChunk        = 64
	greatestChunk     = 256 << 20
	sharedAggregators = 16
)

func defaultTuning(c *comm.Comm) tuning {
	if c.Shared {
		return tuning{min(c.Size(), sharedAggregators), sharedChunk}
	}
	hosts := map[int]bool{}
	for rank := range c.Size() {
		hosts[c.Host(c.Local.Peer(rank))] = true
	}
	return tuning{len(hosts), remoteChunk}
}

// SetHints takes up the hints that it knows and can read, and ignores the others.
func (f *File) SetHints(hints *info.Info) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, hint := range hints.Pairs() {
		switch n, err := strconv.Atoi(hint.Value); {
		case err != nil || n < 1:
		case hint.Key == "cb_nodes":
			f.tuning.Aggregators = min(n, f.comm.Size())
		case hint.Key == "cb_buffer_size":
			f.tuning.Chunk = min(max(n, leastChunk), greatestChunk)
		}
	}
}

// Hints returns the hints in use.
func (f *File) Hints() []info.Pair {
	f.mu.Lock()
	defer f.mu.Unlock()
	return []info.Pair{
		{Key: "cb_nodes", Value: strconv.Itoa(f.tuning.Aggregators)},
		{Key: "cb_buffer_size", Value: strconv.Itoa(f.tuning.Chunk)},
		{Key: "filename", Value: f.Name[:min(len(f.Name), info.MaxValue-1)]},
	}
}

// permissions returns those of a new file, before the umask.
func permissions(hints *info.Info) fs.FileMode {
	text, _ := hints.Get("file_perm")
	if perm, err := strconv.ParseUint(text, 8, 9); err == nil {
		return fs.FileMode(perm)
	}
	return 0o666
}
