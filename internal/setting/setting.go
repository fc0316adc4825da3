// Package setting declares every environment variable that tunes the library, once.
// The table feeds the parser, `tutti info` and the manual.
package setting

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tutti-mpi/tutti/internal/fault"
)

// Values holds the parsed settings.
type Values struct {
	Transports   []string      // the allowed transports
	Algorithms   []string      // forced collective algorithms; the collectives check the names
	StartTimeout time.Duration // bounds the wait for the other ranks
	PeerTimeout  time.Duration // bounds the silence of another host
	Interfaces   []string      // interface names and network prefixes for TCP; empty means all
	Encrypt      bool          // encrypt TCP payloads
	Log          bool          // say on standard error how large broadcasts travel

	MulticastTTL     int
	MulticastTimeout time.Duration // bounds the wait for a receiver that gets no further

	Joining
	Tools
}

// Allows reports whether the named transport may be used.
func (v *Values) Allows(transport string) bool { return slices.Contains(v.Transports, transport) }

// A Setting is one row of the table.
type Setting struct {
	Name    string
	Default string // parsed as if the user had given it
	Meaning string // Markdown
	parse   func(v *Values, text string) error
}

// Text returns the value in force, to be shown: a secret is left out.
func (s Setting) Text(getenv func(string) string) string { return conceal(s.Name, s.value(getenv)) }

// value returns the environment's text, or else the default.
func (s Setting) value(getenv func(string) string) string {
	if text := strings.TrimSpace(getenv(s.Name)); text != "" {
		return text
	}
	return s.Default
}

// All returns the table.
func All() []Setting { return slices.Concat(general(), joining(), tools()) }

func general() []Setting {
	return []Setting{
		{
			"TUTTI_TRANSPORT", "shm,tcp,multicast",
			"Allowed transports, comma-separated. Ranks use `shm` (shared memory) within a host, and `tcp` otherwise. Large broadcasts use [`multicast`](collectives.md#broadcast-between-hosts) where it works and pays.",
			parseTransports,
		},
		{
			"TUTTI_ALGORITHM", "",
			"Collective algorithms to force, comma-separated. It must be the same on every rank.",
			func(v *Values, text string) error { v.Algorithms = list(text); return nil },
		},
		{
			"TUTTI_START_TIMEOUT", "5m",
			"How long a starting rank waits for the others: seconds, or a duration such as `90s`.",
			func(v *Values, text string) error { return parseDuration(&v.StartTimeout, text) },
		},
		{
			"TUTTI_PEER_TIMEOUT", "30s",
			"How long another host may fail to answer before its ranks count as cut off. A busy or stopped process is not affected, since its kernel answers.",
			func(v *Values, text string) error { return parseDuration(&v.PeerTimeout, text) },
		},
		{
			"TUTTI_INTERFACE", "",
			"Interfaces (`ib0`) or networks (`10.1.0.0/16`) whose addresses other hosts may dial, comma-separated. By default all are tried together.",
			func(v *Values, text string) error { v.Interfaces = list(text); return nil },
		},
		{
			"TUTTI_ENCRYPT", "false",
			"Encrypt and authenticate message data on TCP connections. A connection is encrypted if either end asks.",
			func(v *Values, text string) error { return parseBool(&v.Encrypt, text) },
		},
		{
			"TUTTI_MULTICAST_TTL", "1",
			"The time to live of multicast datagrams, from 1 to 255. At 1 they stay on the local network.",
			parseTTL,
		},
		{
			"TUTTI_MULTICAST_TIMEOUT", "500ms",
			"How long a broadcast waits for a host that multicast does not reach, before it goes on by unicast.",
			func(v *Values, text string) error { return parseDuration(&v.MulticastTimeout, text) },
		},
		{
			"TUTTI_LOG", "false",
			"Have the root of each large broadcast between hosts say on standard error whether it used multicast, and why.",
			func(v *Values, text string) error { return parseBool(&v.Log, text) },
		},
	}
}

// Load parses every setting. An empty variable counts as unset.
func Load(getenv func(string) string) (*Values, error) {
	v := new(Values)
	for _, s := range All() {
		if err := s.parse(v, s.value(getenv)); err != nil {
			return nil, fault.New(fault.Arg, "%s=%q: %w", s.Name, s.Text(getenv), err)
		}
	}
	return v, nil
}

// list splits at commas, and drops blanks and empty items.
func list(text string) []string {
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

func parseTransports(v *Values, text string) error {
	v.Transports = list(strings.ToLower(text))
	if len(v.Transports) == 0 {
		return errors.New("no transport is named; there are shm, tcp and multicast")
	}
	for _, name := range v.Transports {
		if name != "shm" && name != "tcp" && name != "multicast" {
			return fmt.Errorf("unknown transport %q; there are shm, tcp and multicast", name)
		}
	}
	return nil
}

func parseTTL(v *Values, text string) (err error) {
	if v.MulticastTTL, err = strconv.Atoi(text); err != nil || v.MulticastTTL < 1 || v.MulticastTTL > 255 {
		return errors.New("want a number from 1 to 255")
	}
	return nil
}

func parseDuration(d *time.Duration, text string) (err error) {
	if strings.Trim(text, "0123456789.") == "" {
		text += "s"
	}
	if *d, err = time.ParseDuration(text); err != nil || *d <= 0 {
		return errors.New("want a positive number of seconds, or a duration such as 90s or 5m")
	}
	return nil
}

func parseBool(b *bool, text string) (err error) {
	if *b, err = strconv.ParseBool(text); err != nil {
		return errors.New("want true, false, 1 or 0")
	}
	return nil
}
