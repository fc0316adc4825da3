package wireup

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tutti-mpi/tutti/internal/setting"
	"github.com/tutti-mpi/tutti/internal/virtual"
	"github.com/tutti-mpi/tutti/internal/wire"
	"github.com/tutti-mpi/tutti/pmi"
)

// spend runs f as the benchmark's loop, and reports the processor time of the whole process
// for each of the units that one run has.
func spend(b *testing.B, units float64, unit string, f func() error) {
	b.ReportMetric(virtual.Cost(b, unix.RUSAGE_SELF, f)/units, "cpu-ns/"+unit)
}

func loopbackEmbassy(b *testing.B, first int) *embassy {
	e, err := openEmbassy(first, &setting.Values{Interfaces: []string{"lo"}, PeerTimeout: time.Minute})
	if err != nil {
		b.Fatal(err)
	}
	return e
}

// BenchmarkCosts measures the processor times that the simulation charges.
func BenchmarkCosts(b *testing.B) {
	ask := func(b *testing.B, size int, units float64, unit string) {
		e := loopbackEmbassy(b, 0)
		to, records := &record{endpoint: e.endpoint, key: make([]byte, keySize)}, make([]byte, size)
		gate := &wire.Gate{Keys: [][]byte{to.key}, Encrypt: true, Admit: func(conn *wire.Conn) {
			defer conn.Close()
			if _, err := hearQuestion(b.Context(), conn); err == nil {
				_ = conn.SendMessage(records)
			}
		}}
		gate.Serve(e.listener)
		defer gate.Close()
		spend(b, units, unit, func() error {
			_, err := e.ask(b.Context(), question{to: to})
			return err
		})
	}
	b.Run("connection", func(b *testing.B) { ask(b, 100, 2, "end") })
	b.Run("sealByte", func(b *testing.B) { ask(b, 300_000, 2*300_000, "byte") })
	b.Run("agreement", func(b *testing.B) {
		other := loopbackEmbassy(b, 1)
		defer other.close()
		spend(b, 1, "host", func() error {
			e := loopbackEmbassy(b, 0)
			defer e.close()
			_, errLeft := e.neighbour(other.card().encode())
			_, errRight := e.neighbour(other.card().encode())
			return errors.Join(errLeft, errRight)
		})
	})
	// The next two are for the simulation in package launch. This one overstates: it has PMI and the closing too.
	b.Run("handOver", func(b *testing.B) {
		spend(b, 128, "rank", func() (err error) {
			for _, w := range newJob(b, tuttiServer, placed(128, func(rank int) int { return rank / 64 })).mustJoin() {
				for _, t := range w.Transports {
					err = errors.Join(err, t.Close(false))
				}
				err = errors.Join(err, w.Close())
			}
			return err
		})
	})
	b.Run("survey", func(b *testing.B) {
		mapping, err := pmi.ParseMapping("(vector,(0,3584,64))")
		spend(b, 3584*64, "rank", func() error {
			survey(mapping.Host, 0, 3584*64)
			return err
		})
	})
	b.Run("perRank", func(b *testing.B) {
		const hosts, perHost = 3584, 64
		mapping, _ := pmi.ParseMapping("(vector,(0,3584,64))")
		x := exchange{}
		for host := range hosts {
			x.records = append(x.records, simulatedRecord(host, perHost).encode())
		}
		spend(b, hosts*perHost, "rank", func() error {
			records, errResult := x.result()
			table, _, errCompile := compile(records, survey(mapping.Host, 0, hosts*perHost))
			d, err := newDirectory(table)
			d.close()
			return errors.Join(errResult, errCompile, err)
		})
	})
}

// BenchmarkModel checks the simulation against real exchanges over loopback, by the
// processor time of all hosts together.
func BenchmarkModel(b *testing.B) {
	for _, c := range []struct{ hosts, perHost int }{{16, 64}, {64, 1}, {128, 1}, {256, 64}} {
		b.Run(fmt.Sprint(c.hosts, "x", c.perHost), func(b *testing.B) {
			spend(b, 1, "job", func() error {
				embassies, errs := make([]*embassy, c.hosts), make([]error, c.hosts)
				for host := range embassies {
					embassies[host] = loopbackEmbassy(b, host*c.perHost)
				}
				cardOf := func(host int) string { return embassies[(host+c.hosts)%c.hosts].card().encode() }
				each(c.hosts, func(host int) {
					own := simulatedRecord(host, c.perHost)
					own.endpoint = embassies[host].endpoint
					records, err := embassies[host].trade(b.Context(), own, neighbours{cardOf(host - 1), cardOf(host + 1)}, c.hosts)
					if errs[host] = err; err == nil {
						_, _, errs[host] = compile(records, survey(func(rank int) int { return rank / c.perHost }, own.first, c.hosts*c.perHost))
					}
				})
				return errors.Join(errs...)
			})
			b.ReportMetric(float64(simulate(b, measured, c.hosts, c.perHost, 0).processor), "simulated-ns/job")
		})
	}
}
