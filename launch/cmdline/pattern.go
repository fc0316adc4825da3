package cmdline

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/tutti-mpi/tutti/launch"
)

func pattern(target *string, text string) error {
	*target = text
	_, err := expand(text, launch.Rank{}, launch.Stdout)
	return err
}

// expand fills in a pattern for labels or file names.
func expand(pattern string, rank launch.Rank, stream launch.Stream) (string, error) {
	var text []byte
	for {
		before, after, found := strings.Cut(pattern, "%")
		if text = append(text, before...); !found {
			return string(text), nil
		}
		switch after[:min(1, len(after))] {
		case "r":
			text = strconv.AppendInt(text, int64(rank.Rank), 10)
		case "p":
			text = strconv.AppendInt(text, int64(rank.Host), 10)
		case "g": // Hydra's process group, of which a job has one
			text = append(text, '0')
		case "h":
			text = append(text, rank.HostName...)
		case "s":
			text = append(text, [...]string{launch.Stdout: "stdout", launch.Stderr: "stderr"}[stream]...)
		case "t":
			text = time.Now().AppendFormat(text, "2006-01-02T15:04:05.000")
		case "%":
			text = append(text, '%')
		default:
			return "", fmt.Errorf("%%%.1s is none of %%r, %%h, %%p, %%g, %%s, %%t and %%%%", after)
		}
		pattern = after[1:]
	}
}

// labeller returns the labels of a pattern that has been checked.
func labeller(pattern string) func(launch.Rank, launch.Stream) string {
	return func(rank launch.Rank, stream launch.Stream) string {
		label, _ := expand(pattern, rank, stream)
		return label
	}
}

// files are those that ranks' output goes to.
type files struct {
	stdout, stderr string // patterns
	opened         map[string]*os.File
}

func (p *parser) outputFolder(dir string) {
	p.files.stdout = strings.ReplaceAll(dir, "%", "%%") + "/1/rank.%r/%s"
	p.files.stderr = p.files.stdout
}

func (f *files) open(rank launch.Rank, stream launch.Stream) (io.Writer, error) {
	pattern := f.stdout
	if stream == launch.Stderr {
		pattern = f.stderr
	}
	path, err := expand(pattern, rank, stream)
	if path == "" {
		return nil, err
	}
	if path = filepath.Clean(path); f.opened[path] == nil {
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return nil, err
		}
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o666)
		if err != nil {
			return nil, err
		}
		if f.opened == nil {
			f.opened = map[string]*os.File{}
		}
		f.opened[path] = file
	}
	return f.opened[path], nil
}

// Close closes the files that the job's output went to, once it has ended well.
// A network file system may report a full disk only then.
func (c *Command) Close() (err error) {
	for _, file := range c.files.opened {
		err = errors.Join(err, file.Close())
	}
	return err
}
