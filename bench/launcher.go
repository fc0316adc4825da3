package main

import (
	"fmt"
	"io"
	"strings"
)

// launcherRows time the launcher alone, beside those that take Hydra's flags and serve PMI-1.
func launcherRows() []row {
	return append(
		in("launcher", 2, row{kind: "output", wall: true, command: []string{"output"}, target: 2}, row{kind: "pmi-get", target: 1}),
		in("launcher", 64, row{kind: "hosts", wall: true, command: []string{"/bin/true"}, target: 2})...)
}

// outputBytes is what each rank of the output row writes.
const outputBytes = 256 << 20

// A byteCounter counts what it is given.
type byteCounter struct{ bytes int }

func (c *byteCounter) Write(data []byte) (int, error) {
	c.bytes += len(data)
	return len(data), nil
}

// ReadFrom reads in large pieces, or else the reader would be slower than the launchers.
func (c *byteCounter) ReadFrom(r io.Reader) (int64, error) {
	return io.CopyBuffer(struct{ io.Writer }{c}, struct{ io.Reader }{r}, make([]byte, 256<<10))
}

func (r row) launcher() bool { return r.group == "launcher" }

func (c contender) launcherProgram() string { return c.path("build", "bench", "launchbench") }

// launcherArguments returns what follows "-n N" for a launcher row.
func (c contender) launcherArguments(r row) []string {
	if r.kind != "hosts" {
		return append([]string{c.launcherProgram()}, r.command...)
	}
	hosts := make([]string, r.ranks)
	for i := range hosts {
		hosts[i] = fmt.Sprintf("127.1.%d.%d", i/250, 1+i%250)
	}
	return append([]string{
		"-launcher", "ssh", "-launcher-exec", c.path("bench", "launchbench", "shell"),
		"-localhost", "127.0.0.1", "-ppn", "1", "-hosts", strings.Join(hosts, ","),
	}, r.command...)
}
