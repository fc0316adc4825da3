package capi_test

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestChainsOfCTools(t *testing.T) {
	t.Parallel()
	eachABI(t, func(t *testing.T, wrapper string) {
		dir := t.TempDir()
		build := func(name string, args ...string) string {
			out := filepath.Join(dir, name)
			succeed(t, command(t, installed("bin", wrapper), append(args, "-Wall", "-Werror", `-DNAME="`+name[:1]+`"`, "-o", out)...))
			return out
		}
		library := func(name, source string) string { return build(name, "-shared", "-fPIC", "testdata/tools/"+source) }
		a, b, q := library("a.so", "pmpi.c"), library("b.so", "pmpi.c"), library("q.so", "qmpi.c")
		idle := build("idle.so", "-shared", "-xc", "/dev/null", "-xnone")
		program := build("subject", "testdata/tools/subject.c", "testdata/tools/qmpi.c") // with the tool "s" linked in

		for _, c := range []struct{ name, env, arg, want string }{
			{"none", "", "", "tag 0 tick 0"},
			{"twice", "TUTTI_TOOLS=s:s", "", "s1:1 s2:1 s1:2 s2:2 tag 2 tick 0"},
			{"session", "TUTTI_TOOLS=s", "session", "s1:1 s1:2 tag 1 tick 0"},
			{"preloaded", "MPIR_CVAR_QMPI_TOOL_LIST=q:s LD_PRELOAD=" + q, "", "q1:1 s2:1 q1:2 s2:2 tag 2 tick 0"},
			{"file", "TUTTI_TOOLS=s:" + q + ":q", "", "s1:1 q2:1 q3:1 s1:2 q2:2 q3:2 tag 3 tick 0"},
			{"PMPI preloaded", "LD_PRELOAD=" + a, "", "a-init a:1 a:1 tag 10 tick 1"},
			{"PMPI stacked", "TUTTI_TOOLS=" + b + ":" + a, "", "b-init a-init b:1 a:1 b:1 a:1 tag 20 tick 2"},
			{"mixed", "TUTTI_TOOLS=s:" + a + ":s:" + b, "", "a-init b-init s1:1 a:1 s3:1 b:1 s1:2 a:1 s3:2 b:1 tag 22 tick 2"},
		} {
			cmd := command(t, program, strings.Fields(c.arg)...)
			cmd.Env = append(cmd.Env, strings.Fields(c.env)...)
			if got := succeed(t, cmd); got != c.want {
				t.Errorf("%s: got %q, want %q", c.name, got, c.want)
			}
		}
		for list, want := range map[string]string{
			"s:absent":     `"absent" is listed, but never registered`,
			"./missing.so": "missing.so: cannot open",
			idle:           "idle.so neither registered",
		} {
			cmd := command(t, program)
			cmd.Env = append(cmd.Env, "TUTTI_TOOLS="+list)
			if out, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(out), want) {
				t.Errorf("%s: %v, with no %q in: %s", list, err, want, out)
			}
		}
	})
}

func TestGoToolsSeeC(t *testing.T) {
	program, file := compile(t, "mpicc", "tools/misuse.c"), filepath.Join(t.TempDir(), "<b>profile")
	succeed(t, job(t, 2, "--profile", file, program))
	succeed(t, command(t, installed("bin", "tutti"), "report", file))
	wantAll(t, read(t, file+".html"), `"MPI_Send"`, "(main)", `"Rank":1,"Count":1,"Bytes":4`, `\u003cb\u003eprofile`)

	out, _ := job(t, 2, "-genv", "TUTTI_TOOLS=check", program).CombinedOutput()
	wantAll(t, string(out), "takes MPI_FLOAT", "never completed")
	out, _ = job(t, 2, "-genv", "TUTTI_TOOLS=check", program, "roots").CombinedOutput()
	wantAll(t, string(out), "calls bcast with root 0 of 4 bytes", "calls bcast with root 1")
}
