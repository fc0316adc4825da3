package tcp

import (
	"crypto/rand"
	"errors"
	"net"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	"github.com/tutti-mpi/tutti/internal/transport"
	"github.com/tutti-mpi/tutti/internal/transport/transporttest"
	"github.com/tutti-mpi/tutti/internal/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// world returns n transports on loopback. adjust may change each one's configuration.
func world(t testing.TB, n int, adjust func(*Config)) []transport.Transport {
	t.Helper()
	secret := []byte(rand.Text())
	ports := make([]uint16, n)
	transports := make([]transport.Transport, n)
	for rank := range n {
		config := Config{
			Self: rank, Size: n, Secret: secret, HostTimeout: 10 * time.Second, Patience: 20 * time.Second,
			Reaches: func(int) bool { return true },
			Locate: func(peer int) (Address, error) {
				return Address{Routes: []netip.Addr{wire.Loopback()}, Port: ports[peer]}, nil
			},
		}
		var err error
		if config.Listener, ports[rank], err = wire.Listen(wire.Loopback(), config.HostTimeout); err != nil {
			t.Fatal(err)
		}
		if adjust != nil {
			adjust(&config)
		}
		if transports[rank], err = New(config); err != nil {
			t.Fatal(err)
		}
	}
	return transports
}

func TestConformance(t *testing.T) {
	transporttest.Run(t, func(t *testing.T, n int) []transport.Transport { return world(t, n, nil) })
}

func TestConformanceEncrypted(t *testing.T) {
	transporttest.Run(t, func(t *testing.T, n int) []transport.Transport {
		return world(t, n, func(c *Config) { c.Encrypt = c.Self != 1 }) // one end is enough
	})
}

func descriptors(t *testing.T) int {
	entries, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		t.Fatal(err)
	}
	return len(entries)
}

func TestCrossedCallsLeaveOneConnectionAndNothingAfterClose(t *testing.T) {
	const n = 8
	var before int
	for round := range 10 {
		nodes := transporttest.Nodes(t, world(t, n, nil))
		var talks, closes []func()
		for rank, node := range nodes {
			talks = append(talks, func() {
				for step := 1; step < n; step++ {
					node.Send((rank+step)%n, 8)
				}
				node.Flush()
				for step := 1; step < n; step++ {
					node.Await((rank+step)%n, 1)
				}
				if got := len(node.Transport.(*Transport).connected); got != n-1 {
					t.Errorf("rank %d has %d connections", rank, got)
				}
			})
			closes = append(closes, func() { _ = node.Close(true) })
		}
		transporttest.Together(talks...)
		transporttest.Together(closes...)
		if round == 0 { // Go's own poller exists from now on
			before = descriptors(t)
		}
	}
	if after := descriptors(t); after != before {
		t.Errorf("descriptors grew from %d to %d", before, after)
	}
}

func TestConnectionsAreMadeOnDemand(t *testing.T) {
	nodes := transporttest.Nodes(t, world(t, 12, nil))
	transporttest.Greet(nodes[0], nodes[6])
	tr := nodes[0].Transport.(*Transport)
	nodes[0].Until("its ring neighbours", func() bool { return len(tr.connected) >= 3 })
	for _, l := range tr.connected {
		if l.peer != 1 && l.peer != 6 && l.peer != 11 {
			t.Errorf("rank 0 is connected to rank %d", l.peer)
		}
	}
}

func TestClosingAtOnceIsNoDeath(t *testing.T) {
	for range 50 {
		transports := world(t, 3, nil)
		var parts []func()
		for rank, tr := range transports {
			parts = append(parts, func() {
				node := transporttest.NewNode(t, rank, tr)
				if rank == 0 {
					if err := errors.Join(node.AwaitDeparture(1), node.AwaitDeparture(2)); err != nil {
						t.Error(err)
					}
				}
				_ = node.Close(true)
			})
		}
		transporttest.Together(parts...)
	}
}

func TestStrangersDoNotDisturb(t *testing.T) {
	transports := world(t, 4, nil)
	address, _ := transports[0].(*Transport).config.Locate(2)
	target := netip.AddrPortFrom(address.Routes[0], address.Port).String()
	nodes := transporttest.Nodes(t, transports)
	for i := range 300 {
		conn, err := net.Dial("tcp", target)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		switch i % 10 { // most stay idle
		case 0:
			_, _ = conn.Write([]byte("GET / HTTP/1.1\r\nHost: localhost\r\n" + strings.Repeat("Accept: */*\r\n", 10) + "\r\n"))
		case 1:
			_, _ = conn.Write([]byte("Tutti\x01" + strings.Repeat("\x00", 200)))
		}
	}
	transporttest.Greet(nodes[0], nodes[2])
}

func TestAnotherWorldIsRefused(t *testing.T) {
	nodes := transporttest.Nodes(t, world(t, 2, func(c *Config) { c.Secret = []byte(rand.Text()) }))
	nodes[0].Send(1, 8)
	if err := nodes[0].AwaitDeparture(1); err == nil || !strings.Contains(err.Error(), "another job") {
		t.Errorf("got %v", err)
	}
}

// A program that computes without calling the library must not be taken for cut off,
// although its window stays closed for longer than the time-out.
func TestBusyReaderIsNotCutOff(t *testing.T) {
	const frames = 64
	nodes := transporttest.Nodes(t, world(t, 2, func(c *Config) { c.HostTimeout = 400 * time.Millisecond }))
	transporttest.Greet(nodes[0], nodes[1])
	transporttest.Together(func() {
		for range frames {
			nodes[0].Send(1, transport.MaxFrame)
		}
		nodes[0].Flush()
		_ = nodes[0].Close(true)
	}, func() {
		time.Sleep(1500 * time.Millisecond)
		nodes[1].Await(0, 1+frames)
	})
}

func TestCloseGivesUpOnAReaderThatNeverComes(t *testing.T) {
	nodes := transporttest.Nodes(t, world(t, 2, func(c *Config) { c.Patience = 200 * time.Millisecond }))
	transporttest.Greet(nodes[0], nodes[1])
	for range 64 {
		nodes[0].Send(1, transport.MaxFrame)
	}
	if err := nodes[0].Close(true); err == nil || !strings.Contains(err.Error(), "rank 1 has read nothing") {
		t.Errorf("got %v", err)
	}
}

func TestBurstIsGathered(t *testing.T) {
	const frames = 6400
	nodes := transporttest.Nodes(t, world(t, 2, nil))
	transporttest.Greet(nodes[0], nodes[1])
	segments := func() uint32 {
		info, err := unix.GetsockoptTCPInfo(nodes[0].Transport.(*Transport).links[1].fd, unix.IPPROTO_TCP, unix.TCP_INFO)
		if err != nil {
			t.Fatal(err)
		}
		return info.Data_segs_out
	}
	before := segments()
	nodes[0].Poll()
	if nodes[0].Send(1, 8); segments() != before+1 {
		t.Error("the first frame after a Poll was held back")
	}
	for i := 1; i < frames; i++ {
		if nodes[0].Send(1, 8); i%64 == 0 {
			nodes[0].Poll()
			nodes[1].Await(0, 2+i)
		}
	}
	if sent := segments() - before; sent > frames/4 {
		t.Errorf("%d frames took %d segments", frames, sent)
	}
}
