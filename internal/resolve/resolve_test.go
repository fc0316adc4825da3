package resolve

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

// nameServer answers on loopback for one pod of a headless service, and returns its port.
func nameServer(t *testing.T) uint16 {
	conn, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	alias := dnsmessage.MustNewName("pod.cluster.local.")
	go func() {
		for packet := make([]byte, 512); ; {
			n, from, err := conn.ReadFromUDP(packet)
			var m dnsmessage.Message
			if err != nil || m.Unpack(packet[:n]) != nil {
				return
			}
			q := m.Questions[0]
			header := dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}
			switch m.Response = true; {
			case q.Name.String() == "broken.":
				m.RCode = dnsmessage.RCodeServerFailure
			case q.Name.String() != "job-0.job.space.svc.cluster.local.":
				m.RCode = dnsmessage.RCodeNameError
			case q.Type == dnsmessage.TypeA:
				m.Answers = []dnsmessage.Resource{
					{Header: header, Body: &dnsmessage.CNAMEResource{CNAME: alias}},
					{Header: dnsmessage.ResourceHeader{Name: alias, Class: q.Class}, Body: &dnsmessage.AResource{A: [4]byte{127, 0, 0, 9}}},
				}
			default:
				m.Answers = []dnsmessage.Resource{{Header: header, Body: &dnsmessage.AAAAResource{AAAA: [16]byte{15: 1}}}}
			}
			reply, _ := m.Pack()
			_, _ = conn.WriteToUDP(reply[:5], from) // a stray packet comes first
			_, _ = conn.WriteToUDP(reply, from)
		}
	}()
	return uint16(conn.LocalAddr().(*net.UDPAddr).Port)
}

func resolver(t testing.TB, hosts, config string) Resolver {
	folder := t.TempDir()
	r := Resolver{Hosts: filepath.Join(folder, "hosts"), Config: filepath.Join(folder, "resolv.conf")}
	if err := errors.Join(os.WriteFile(r.Hosts, []byte(hosts), 0o600), os.WriteFile(r.Config, []byte(config), 0o600)); err != nil {
		t.Fatal(err)
	}
	return r
}

func TestLookup(t *testing.T) {
	r := resolver(t, "# 127.0.0.3 n1\n127.0.0.2\tn1.example N1 # note\r\n",
		"nameserver 127.0.0.1\nsearch other.local space.svc.cluster.local\noptions ndots:5\n")
	r.Port = nameServer(t)
	for name, want := range map[string]string{
		"n1":                                 "[127.0.0.2] <nil>",
		"localhost":                          "[127.0.0.1] <nil>",
		"job-0.job":                          "[127.0.0.9 ::1] <nil>",
		"job-0.job.space.svc.cluster.local.": "[127.0.0.9 ::1] <nil>",
		"job-0.job.":                         "[] looking up job-0.job.: no such host",
		"a..b.":                              "[] looking up a..b.: name server 127.0.0.1: not a valid host name",
		"note":                               "[] looking up note: no such host",
		"broken.":                            "[] looking up broken.: name server 127.0.0.1: it answers with error code 2",
	} {
		if got := fmt.Sprint(r.Lookup(t.Context(), name)); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

// FuzzConfig only plans, so that no query goes to an address from the input.
func FuzzConfig(f *testing.F) {
	f.Add("nameserver 127.0.0.1\nsearch a b.\noptions ndots:2\n", "host.name")
	f.Fuzz(func(t *testing.T, config, name string) {
		if _, candidates := resolver(t, "", config).plan(name); len(candidates) == 0 {
			t.Errorf("nothing to try for %q", name)
		}
	})
}

func FuzzAnswer(f *testing.F) {
	question, _ := ask("host.", typeA)
	question[0], question[1] = 0, 0 // the same in every process of the fuzzer
	reply := append(slices.Clone(question), 0xc0, headerSize, 0, typeA, 0, classInternet, 0, 0, 0, 0, 0, 4, 127, 0, 0, 1)
	reply[2], reply[7] = 0x80, 1
	if addresses, _, _ := answer(question, reply); len(addresses) != 1 {
		f.Fatalf("the seed gives %v", addresses)
	}
	f.Add(reply)
	f.Fuzz(func(t *testing.T, packet []byte) {
		if addresses, _, ok := answer(question, packet); !ok && addresses != nil || slices.Contains(addresses, netip.Addr{}) {
			t.Errorf("got %v, %v", addresses, ok)
		}
	})
}
