package launch

import (
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tutti-mpi/tutti/internal/virtual"
	"github.com/tutti-mpi/tutti/pmi"
)

// rankProgram builds an MPI program that makes one allreduce.
func rankProgram(b *testing.B) []string {
	path := filepath.Join(b.TempDir(), "rank")
	if out, err := exec.Command("go", "build", "-o", path, "../test/network/rank").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	return []string{path, "sum"}
}

// BenchmarkCosts measures the processor times that the simulation charges. That of a process includes its exit.
func BenchmarkCosts(b *testing.B) {
	cost := func(name string, who, units int, f func() error) {
		b.Run(name, func(b *testing.B) { b.ReportMetric(virtual.Cost(b, who, f)/float64(units), "cpu-ns/unit") })
	}
	process := func(args ...string) func() error {
		return func() error { return exec.Command(args[0], args[1:]...).Run() }
	}
	cost("spawn", unix.RUSAGE_SELF, 1, process("/bin/true"))
	cost("shell", unix.RUSAGE_CHILDREN, 1, process("/bin/sh", "-c", ":"))
	cost("rankStart", unix.RUSAGE_CHILDREN, 1, process(rankProgram(b)...))
	cost("agentStart", unix.RUSAGE_CHILDREN, 1, func() error {
		return Run(b.Context(), &Job{Programs: []Program{{Args: []string{"/bin/true"}}}})
	})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(b, err)
	defer listener.Close()
	cost("handshake", unix.RUSAGE_SELF, 2, func() error {
		id, errIdentity := freshIdentity()
		near, err := net.Dial("tcp", listener.Addr().String())
		must(b, errors.Join(errIdentity, err))
		defer near.Close()
		far, err := listener.Accept()
		must(b, err)
		defer far.Close()
		config, served := id.config(func(publicKey) error { return nil }), make(chan error)
		go func() { served <- tls.Server(far, config).Handshake() }()
		return errors.Join(tls.Client(near, config).Handshake(), <-served)
	})

	job := simulatedJob(3584, 64, Shell)
	l, p := planned(b, job)
	ranks := len(l.layout.HostOf)
	p.Subtree = []int{0}
	cost("codeByte", unix.RUSAGE_SELF, 2*len(appendFrame(nil, p, 0)), func() error {
		_, err := decode(kindPlan, appendFrame(nil, p, 0)[headerSize:])
		return err
	})
	cost("place", unix.RUSAGE_SELF, ranks, func() error {
		planned(b, job)
		return nil
	})
	cost("expand", unix.RUSAGE_SELF, ranks, func() error {
		layout, err := p.layout()
		if err == nil {
			pmi.NewServer(pmi.Job{Hosts: layout.HostOf})
		}
		return err
	})
}

// BenchmarkModel checks the simulation against real jobs on 64 hosts that share this machine's
// cores, by their PMI requests and by the time until the launcher closes the ring.
func BenchmarkModel(b *testing.B) {
	args := rankProgram(b)
	for _, perHost := range []int{1, 4} {
		b.Run(fmt.Sprint("64x", perHost), func(b *testing.B) {
			job, m := simulatedJob(64, perHost, Fork), measured
			m.cores = runtime.NumCPU()
			o := simulate(b, m, job, 0)
			job.Programs = []Program{{Args: args}}
			var total time.Duration
			for b.Loop() {
				must(b, Run(b.Context(), job))
				phases := job.Report.Phases
				total += phases[slices.IndexFunc(phases, func(p Phase) bool { return p.Name == "ring exchange" })].Elapsed
			}
			if delete(job.Report.Requests, "finalize"); !maps.Equal(job.Report.Requests, o.requests) {
				b.Errorf("the real requests are %v, and the simulated %v", job.Report.Requests, o.requests)
			}
			b.ReportMetric(total.Seconds()*1000/float64(b.N), "real-ms")
			b.ReportMetric(o.elapsed.Seconds()*1000, "simulated-ms")
		})
	}
}
