// Package cmdline turns an mpiexec command line into a job for package launch.
// It takes the MPI standard's flags, Hydra's, and Open MPI's common ones, and
// refuses by name those that it cannot honour.
package cmdline

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tutti-mpi/tutti/launch"
)

// A Command is a parsed command line. Its job has no streams or signals yet.
type Command struct {
	Job launch.Job

	Help, Version bool // if either is set, nothing else is
	DryRun        bool
	ShowMap       bool
	Timing        bool
	ExitCodes     bool
	NoStdin       bool

	files files
}

// A token is a word of the command line or of a configuration file.
type token struct {
	text   string
	colon  bool   // it separates programs
	soft   bool   // it ends a line of a file, which separates programs only if it named one
	origin string // "file:line: ", or empty
}

// A parser holds what the flags have said so far.
type parser struct {
	Command
	environ []string
	tokens  []token
	seen    map[string]bool // flags, by their first name
	parts   []*part
	*part   // the one being read
	global  settings
	configs int

	hostFile           []launch.Host
	manager, launcher  string
	shell              string
	shellArgs          []string
	rankMap            string
	universe           string
	strictSlots, x11   bool
	perRank, timestamp string // processing elements; the label's time
	label              string
}

// A part is a program and the flags before it.
type part struct {
	launch.Program
	settings
	soft string
}

// settings are what can be said for all programs, or for one.
type settings struct {
	env     []string
	inherit []string // names; nil unless limited is set
	limited bool
	decided bool // inheritance has been spoken of
}

// Parse reads the arguments that follow "mpiexec" or "tutti run". environ is
// the launcher's environment, from which come defaults and any allocation.
func Parse(args, environ []string) (*Command, error) {
	p := &parser{environ: environ, seen: map[string]bool{}, part: &part{}}
	for _, arg := range args {
		p.tokens = append(p.tokens, token{text: arg, colon: arg == ":"})
	}
	if path := p.getenv("HYDRA_CONFIG_FILE"); path != "" {
		if err := p.include(path); err != nil {
			return nil, fmt.Errorf("HYDRA_CONFIG_FILE: %w", err)
		}
	}
	table := flags()
	for len(p.tokens) > 0 {
		origin := p.tokens[0].origin
		if err := p.step(table); err != nil {
			return nil, fmt.Errorf("%s%w", origin, err)
		}
		if p.Help || p.Version {
			return &Command{Help: p.Help, Version: p.Version}, nil
		}
	}
	if len(p.parts) == 0 || p.Ranks != 0 || p.Dir != "" || p.Hosts != nil || p.env != nil {
		return nil, errors.New("no program to run; --help shows the usage")
	}
	if err := p.applyDefaults(table); err != nil {
		return nil, err
	}
	if err := p.finish(); err != nil {
		return nil, err
	}
	return &p.Command, nil
}

func (p *parser) lookupEnv(name string) (string, bool) {
	for _, setting := range p.environ {
		if key, value, _ := strings.Cut(setting, "="); key == name {
			return value, true
		}
	}
	return "", false
}

func (p *parser) getenv(name string) string {
	value, _ := p.lookupEnv(name)
	return value
}

func (p *parser) next() token {
	t := p.tokens[0]
	p.tokens = p.tokens[1:]
	return t
}

// more reports whether a word comes before the end of the program or line.
func (p *parser) more() bool { return len(p.tokens) > 0 && !p.tokens[0].colon }

// step reads a flag, or a program with its arguments.
func (p *parser) step(table []flag) error {
	t := p.next()
	switch {
	case t.soft:
		return nil
	case t.colon:
		return errors.New(`no program before ":"`)
	case t.text == "--" && p.more():
		t = p.next()
	case strings.HasPrefix(t.text, "-"):
		return p.flag(table, t.text)
	}
	for p.Args = []string{t.text}; p.more(); {
		p.Args = append(p.Args, p.next().text)
	}
	p.parts, p.part = append(p.parts, p.part), &part{}
	if len(p.tokens) > 0 && !p.next().soft && len(p.tokens) == 0 {
		return errors.New(`no program after ":"`)
	}
	return nil
}

func (p *parser) flag(table []flag, word string) error {
	written, value, attached := strings.Cut(word, "=")
	i := slices.IndexFunc(table, func(f flag) bool { return f.called(strings.TrimLeft(written, "-")) })
	if i < 0 {
		return fmt.Errorf("unknown flag %s; --help lists the flags", written)
	}
	f := table[i]
	switch {
	case f.set == nil:
		return fmt.Errorf("%s is not supported: %s", written, f.help)
	case f.value == "" && attached:
		return fmt.Errorf("%s takes no value", written)
	case f.value != "" && !attached:
		if len(p.tokens) == 0 || p.tokens[0].soft {
			return fmt.Errorf("%s needs a value: %s", written, f.value)
		}
		value = p.next().text
	}
	p.seen[f.name()] = true
	if err := f.set(p, value); err != nil {
		return fmt.Errorf("%s %s: %w", written, cmp.Or(value, `""`), err)
	}
	return nil
}

// applyDefaults gives the flags that were not used their environment variables' values.
func (p *parser) applyDefaults(table []flag) error {
	if p.seen["hosts"] {
		p.seen["f"] = true
	}
	for _, f := range table {
		for name := range strings.FieldsSeq(f.env) {
			if value := p.getenv(name); value != "" && !p.seen[f.name()] {
				if err := f.set(p, value); err != nil {
					return fmt.Errorf("%s=%s: %w", name, value, err)
				}
				break
			}
		}
	}
	return nil
}
