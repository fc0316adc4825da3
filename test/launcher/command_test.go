package launcher_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tutti-mpi/tutti/internal/setting"
)

func TestLinksAreTuttiRun(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"mpiexec", "mpirun"} {
		link := filepath.Join(t.TempDir(), name)
		check(t, os.Symlink(tutti(t), link))
		command(t, link, "-np", "2", "echo", "a", ":", "echo", "b").exits(0).prints("a", "a", "b")
		command(t, link, "--help").exits(0).await(1, "Usage: "+name)
	}
}

func TestGoPackageIsBuiltFirst(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	write := func(name, text string) { check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600)) }
	// The build cache stays where it is; the launcher's own goes to a scratch folder.
	environ := []string{"GOCACHE=" + strings.TrimSpace(command(t, "go", "env", "GOCACHE").exits(0).stdout.String()), "XDG_CACHE_HOME=" + t.TempDir()}
	write("go.mod", "module example\n")
	for _, word := range []string{"first", "edited"} {
		write("main.go", `package main; import "os"; func main() { os.Stdout.WriteString("`+word+`\n") }`)
		mpiexec(t, "-n 2", dir).with(environ...).exits(0).prints(word, word)
	}
	write("main.go", "package main; func main() { broken }")
	mpiexec(t, "-n 2", dir).with(environ...).exits(1).says("building " + dir).prints()
	write("main.go", "package library")
	mpiexec(t, "-n 2", dir).with(environ...).exits(126).says("not a main package")
}

func TestProgramIsFoundAsHydraFindsIt(t *testing.T) {
	dir := filepath.Dir(writeFile(t, "#!/bin/sh\necho found\n", 0o755))
	check(t, os.Rename(dir+"/file", dir+"/a.out"))
	mpiexec(t, "-wdir "+dir, "a.out").exits(0).prints("found")
	mpiexec(t, "-path /nowhere:"+dir, "a.out").exits(0).prints("found")
}

func TestDryRun(t *testing.T) {
	t.Parallel()
	mpiexec(t, "--dry-run -hosts a:2,b -n 4", "no-such-program", "x y").exits(0).prints(
		"RANK  HOST  LOCAL  CPUS  PROGRAM",
		"0     a     0      all   no-such-program 'x y'",
		"1     a     1      all   no-such-program 'x y'",
		"2     b     0      all   no-such-program 'x y'",
		"3     a     2      all   no-such-program 'x y'")
}

func TestTiming(t *testing.T) {
	everywhere(t, 3, func(t *testing.T, flags string) {
		report := mpiexec(t, flags+" --timing", rankProgram(t), "pmi-exchange").exits(0).stderr.String()
		for _, want := range []string{"ms  all ranks started\n", "ms  fence\n", "ms  all ranks ended\n", " 3  PMI put\n", " 12  PMI get\n"} {
			if !strings.Contains(report, want) {
				t.Errorf("no %q in:\n%s", want, report)
			}
		}
	})
}

func TestInfoShowsEverySetting(t *testing.T) {
	t.Parallel()
	j := command(t, tutti(t), "info").with("TUTTI_START_TIMEOUT=77s").exits(0).await(1, "77s").await(1, "Version:")
	for _, s := range setting.All() {
		j.await(1, s.Name)
	}
}

func TestExampleManager(t *testing.T) {
	t.Parallel()
	j := command(t, goProgram(t, "./examples/manager"))
	j.Stdin = strings.NewReader("localhost:3 " + rankProgram(t) + " sum\nlocalhost:2 false\n")
	j.exits(0).prints("job 1, rank 0: world 3", "job 1 ended with code 0", "job 2 ended with code 1")
}
