package pmi

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// inherit returns the environment of rank 0 of 2, and the server's end of its socket.
func inherit(t testing.TB) (getenv func(string) string, server *os.File) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		t.Fatal(err)
	}
	server = os.NewFile(uintptr(ends[1]), "server")
	t.Cleanup(func() { server.Close() })
	return func(name string) string {
		return map[string]string{"PMI_FD": fmt.Sprint(ends[0]), "PMI_RANK": "0", "PMI_SIZE": "2"}[name]
	}, server
}

const hydra4Greeting = "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=0\ncmd=my_kvsname kvsname=kvs_1_0\n"

func connectTo(t *testing.T, replies string) (*Client, *os.File) {
	getenv, server := inherit(t)
	fmt.Fprint(server, hydra4Greeting, replies)
	c, err := Connect(t.Context(), getenv)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	if _, err := Connect(t.Context(), getenv); err == nil {
		t.Fatal("the socket was taken over twice")
	}
	return c, server
}

func TestClientReadsHydra4sDialect(t *testing.T) {
	c, server := connectTo(t, "cmd=put_result rc=0 msg=success\ncmd=barrier_out\ncmd=get_result rc=0 msg=success value=a=b\n"+
		"cmd=get_result rc=-1 msg=key_k_not_found value=unknown\ncmd=finalize_ack\n")
	ctx := t.Context()
	if err := errors.Join(c.Put(ctx, "k", "v"), c.Barrier(ctx)); err != nil {
		t.Fatal(err)
	}
	if value, err := c.Get(ctx, "k"); value != "a=b" || err != nil {
		t.Errorf("got %q, %v", value, err)
	}
	if _, err := c.Get(ctx, "k"); !errors.Is(err, ErrNotFound) {
		t.Errorf("got %v", err)
	}
	c.ReportLost(1) // which Hydra would not understand
	if err := c.Finalize(ctx); err != nil {
		t.Fatal(err)
	}
	sent := make([]byte, 1024)
	n, _ := server.Read(sent)
	const get = "cmd=get kvsname=kvs_1_0 key=k\n"
	if want := init1 + "\ncmd=get_my_kvsname\ncmd=put kvsname=kvs_1_0 key=k value=v\ncmd=barrier_in\n" + get + get + "cmd=finalize\n"; string(sent[:n]) != want {
		t.Errorf("sent %q", sent[:n])
	}
}

func TestClientRefusesTextThatServersMangle(t *testing.T) {
	c, _ := connectTo(t, "")
	for _, value := range []string{"", "a b", "a;b", "a\ncmd=abort", `a\b`, "é", strings.Repeat("x", MaxValue+1)} {
		if c.Put(t.Context(), "k", value) == nil || c.Put(t.Context(), value, "v") == nil {
			t.Errorf("%.20q was taken", value)
		}
	}
}

func TestBarrierHasAWayOut(t *testing.T) {
	for name, escape := range map[string]func(*Client, *os.File, context.CancelFunc){
		"canceled":          func(_ *Client, _ *os.File, cancel context.CancelFunc) { cancel() },
		"lost the launcher": func(_ *Client, server *os.File, _ context.CancelFunc) { server.Close() },
		"pmi: barrier":      func(c *Client, _ *os.File, _ context.CancelFunc) { c.Close() },
	} {
		c, server := connectTo(t, "")
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(10*time.Millisecond, func() { escape(c, server, cancel) })
		if err := c.Barrier(ctx); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v", name, err)
		}
		cancel()
	}
}

func TestBadEnvironments(t *testing.T) {
	for want, environ := range map[string]map[string]string{
		ErrNoServer.Error():       {},
		`PMI_RANK="x"`:            {"PMI_FD": "3", "PMI_RANK": "x", "PMI_SIZE": "2"},
		"not an inherited socket": {"PMI_FD": "999", "PMI_RANK": "0", "PMI_SIZE": "2"},
		"not host:port":           {"PMI_PORT": "5000"},
	} {
		if _, err := Connect(t.Context(), func(name string) string { return environ[name] }); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v", environ, err)
		}
	}
}

func FuzzClient(f *testing.F) {
	f.Add([]byte(hydra4Greeting+"cmd=get_result rc=0 value=(vector,0)\n"), false)
	f.Add([]byte("cmd=response_to_init rc=0\n31    cmd=fullinit-response;appnum=0;31    cmd=job-getid-response;jobid=1;"), true)
	f.Fuzz(func(t *testing.T, replies []byte, framed bool) {
		getenv, server := inherit(t)
		_, _ = server.Write(replies[:min(len(replies), 4096)])
		_ = unix.Shutdown(int(server.Fd()), unix.SHUT_WR)
		connect := Connect
		if framed {
			connect = Connect2
		}
		if c, err := connect(t.Context(), getenv); err == nil {
			_, _ = c.Mapping(t.Context())
			_, _ = c.Ring(t.Context(), "v")
			c.Close()
		}
	})
}
