package tool_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tutti-mpi/tutti/mpi"
	"github.com/tutti-mpi/tutti/tool"
)

func open(tb testing.TB, tools ...tool.Tool) *mpi.Session {
	s, err := mpi.Init(tb.Context(), &mpi.Config{Tools: tools})
	if err != nil {
		tb.Fatal(err)
	}
	return s
}

func TestChain(t *testing.T) {
	var seen []string
	logger := func(label string) tool.Tool {
		return func(r *tool.Rank, next tool.Handler) tool.Handler {
			return func(c tool.Call) error {
				if where := r.Where(r.Site(c)); !strings.HasPrefix(where, "tool_test.go:") {
					t.Errorf("%s is at %q", c.Name(), where)
				}
				seen = append(seen, label+c.Name())
				return next(c)
			}
		}
	}
	profile, trace := filepath.Join(t.TempDir(), "p"), filepath.Join(t.TempDir(), "t")
	s := open(t, logger("a"), tool.Profile(profile), tool.Trace(trace), logger("b"))
	got := make([]int32, 3)
	s.World().SetName("\"<b>\n")
	r := mpi.Irecv(s.World(), got, 0, 1)
	for _, err := range []error{mpi.Send(t.Context(), s.World(), []int32{1, 2, 3}, 0, 1), mpi.WaitAll(t.Context(), r), mpi.Bcast(t.Context(), s.World(), got, 0), s.Close()} {
		if err != nil {
			t.Fatal(err)
		}
	}
	if want := strings.Fields("aIrecv bIrecv aSend bSend aWaitAll bWaitAll aBcast bBcast"); !slices.Equal(seen, want) || got[2] != 3 {
		t.Errorf("saw %v, received %v", seen, got)
	}
	text, _ := os.ReadFile(profile)
	_, line, _ := strings.Cut(string(text), "\n")
	var rank struct{ Calls, Peers []struct{ Count, Bytes int } }
	if err := json.Unmarshal([]byte(line), &rank); err != nil || len(rank.Calls) != 4 || len(rank.Peers) != 1 || rank.Peers[0].Bytes != 12 {
		t.Errorf("profile: %v: %s", err, text)
	}
	text, _ = os.ReadFile(trace)
	var events struct{ TraceEvents []struct{ Name string } }
	if err := json.Unmarshal(text, &events); err != nil || len(events.TraceEvents) != 6 {
		t.Errorf("trace: %v: %s", err, text)
	}
}

func BenchmarkCall(b *testing.B) {
	empty := func(_ *tool.Rank, next tool.Handler) tool.Handler {
		return func(c tool.Call) error { return next(c) }
	}
	for name, tools := range map[string][]tool.Tool{"none": nil, "empty": {empty}, "profile": {tool.Profile(filepath.Join(b.TempDir(), "p"))}} {
		b.Run(name, func(b *testing.B) {
			s, buf := open(b, tools...), make([]byte, 8)
			defer s.Close()
			for b.Loop() {
				_ = mpi.Send(context.Background(), s.World(), buf, mpi.ProcNull, 0)
			}
		})
	}
}
