package wireup

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tutti-mpi/tutti/pmi"
)

// A job is a real PMI server for each host, whose ranks are goroutines of the test.
type job struct {
	t     testing.TB
	kind  server
	hosts []int
	env   []map[string]string

	mu       sync.Mutex
	servers  []*pmi.Server
	sockets  map[*pmi.Conn]int
	heard    []strings.Builder // what each rank has sent
	fenced   int
	entries  []pmi.Entry
	segments map[int]pmi.Segment
}

// newJob places each rank on the given host. Every rank gets the NAME=VALUE settings.
func newJob(t testing.TB, kind server, hosts []int, settings ...string) *job {
	j := &job{t: t, kind: kind, hosts: hosts, sockets: map[*pmi.Conn]int{}, segments: map[int]pmi.Segment{}}
	j.heard = make([]strings.Builder, len(hosts))
	names := make([]string, slices.Max(hosts)+1)
	for host := range names {
		names[host] = fmt.Sprint("n", host)
	}
	name := map[server]string{otherServer: "kvs", slurmServer: "7.0", tuttiServer: pmi.JobNamePrefix + rand.Text()}[kind]
	for host := range names {
		j.servers = append(j.servers, pmi.NewServer(pmi.Job{Name: name, HostNames: names, Hosts: hosts, Host: host}))
	}
	var serving sync.WaitGroup
	t.Cleanup(func() {
		for _, fd := range j.sockets {
			_ = unix.Shutdown(fd, unix.SHUT_RDWR)
		}
		serving.Wait()
		for _, fd := range j.sockets {
			unix.Close(fd)
		}
	})
	j.mu.Lock()
	defer j.mu.Unlock()
	for rank, host := range hosts {
		pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
		if err != nil {
			t.Fatal(err)
		}
		env := map[string]string{
			"PMI_FD": fmt.Sprint(pair[1]), "PMI_RANK": fmt.Sprint(rank), "PMI_SIZE": fmt.Sprint(len(hosts)),
			"TUTTI_INTERFACE": "127.0.0.0/8", "TUTTI_START_TIMEOUT": "30",
		}
		switch kind {
		case slurmServer:
			maps.Copy(env, map[string]string{"PMI_JOBID": "7.0", "SLURM_JOB_ID": "7", "SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": env["PMI_SIZE"]})
		case tuttiServer:
			env[pmi.SocketVariable] = "@" + name
		}
		for _, setting := range settings {
			variable, value, _ := strings.Cut(setting, "=")
			env[variable] = value
		}
		conn := j.servers[host].Open(rank)
		j.env, j.sockets[conn] = append(j.env, env), pair[0]
		serving.Go(func() { j.serve(rank, conn, pair[0]) })
	}
	return j
}

func (j *job) getenv(rank int) func(string) string {
	return func(name string) string { return j.env[rank][name] }
}

func (j *job) serve(rank int, conn *pmi.Conn, fd int) {
	for buffer := make([]byte, 4096); ; {
		n, err := unix.Read(fd, buffer)
		if n == 0 || err != nil && !errors.Is(err, unix.EINTR) {
			return
		}
		j.mu.Lock()
		j.heard[rank].Write(buffer[:max(n, 0)])
		if err := j.servers[j.hosts[rank]].Receive(conn, 0, buffer[:max(n, 0)]); err != nil {
			j.t.Errorf("rank %d: %v", rank, err)
		}
		j.act(j.hosts[rank])
		j.mu.Unlock()
	}
}

func (j *job) act(host int) {
	for _, event := range slices.Clone(j.servers[host].Events()) {
		switch e := event.(type) {
		case pmi.Reply:
			_, _ = unix.SendmsgN(j.sockets[e.Conn], e.Data, nil, nil, unix.MSG_NOSIGNAL)
		case pmi.Fence:
			if j.entries, j.fenced = append(j.entries, e.Entries...), j.fenced+1; j.fenced == len(j.servers) {
				entries := j.entries
				j.entries, j.fenced = nil, 0
				for h, s := range j.servers {
					s.FinishFence(entries)
					j.act(h)
				}
			}
		case pmi.Segment:
			if j.segments[host] = e; len(j.segments) == len(j.servers) {
				j.finishRing()
			}
		}
	}
}

// finishRing orders the hosts unlike their ranks, as Slurm's tree of daemons may.
func (j *job) finishRing() {
	order := slices.Collect(maps.Keys(j.segments))
	slices.SortFunc(order, func(a, b int) int { return (a*7+3)%11*100 + a - (b*7+3)%11*100 - b })
	var parts []pmi.Segment
	for _, host := range order {
		parts = append(parts, j.segments[host])
	}
	clear(j.segments)
	for i, place := range pmi.SplitSegment(pmi.JoinSegments(parts).Closed(), parts) {
		j.servers[order[i]].FinishRing(place)
		j.act(order[i])
	}
}

// requests counts a rank's requests that have any of the commands.
func (j *job) requests(rank int, commands ...string) (count int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, word := range strings.FieldsFunc(j.heard[rank].String(), func(r rune) bool { return r == ' ' || r == ';' || r == '\n' }) {
		if _, command, ok := strings.Cut(word, "cmd="); ok && slices.Contains(commands, command) {
			count++
		}
	}
	return count
}

// budget counts a rank's puts, fences and gets, in all their forms.
func (j *job) budget(rank int) (puts, fences, gets int) {
	return j.requests(rank, "put", "kvs-put", "info-putnodeattr"),
		j.requests(rank, "barrier_in", "kvs-fence", "ring"),
		j.requests(rank, "get", "kvs-get", "info-getjobattr", "info-getnodeattr")
}
