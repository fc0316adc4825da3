package launch

import (
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"

	"github.com/tutti-mpi/tutti/internal/textfile"
)

// check refuses names that a remote shell would take for a flag or a command.
func (h Host) check() error {
	if _, err := netip.ParseAddr(h.Name); !plainName(h.Name, ":%") || err != nil && !plainName(h.Name, "") {
		return fmt.Errorf("%q is not a host name or address", h.Name)
	}
	if h.User != "" && !plainName(h.User, "@") {
		return fmt.Errorf("%q is not a user name", h.User)
	}
	if h.Slots < 0 || h.Slots > MaxRanks {
		return fmt.Errorf("host %s cannot have %d slots", h.Name, h.Slots)
	}
	return nil
}

func plainName(name, also string) bool {
	return name != "" && len(name) < 256 && name[0] != '-' && !strings.ContainsFunc(name, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune(".-_"+also, r)
	})
}

func parseCount(what, text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > MaxRanks {
		return 0, fmt.Errorf("%s %q is not a number from 1 to %d", what, text, MaxRanks)
	}
	return n, nil
}

// ParseHosts reads a comma-separated list, such as "a:2,b,[::1]:4,me@n[01-04]:8".
func ParseHosts(list string) ([]Host, error) {
	var hosts []Host
	for list != "" || hosts == nil {
		end, depth := 0, 0
		for ; end < len(list) && (list[end] != ',' || depth > 0); end++ {
			depth += strings.Count(list[end:end+1], "[") - strings.Count(list[end:end+1], "]")
		}
		more, err := parseHostWord(strings.TrimSpace(list[:end]), MaxRanks-len(hosts))
		if err != nil {
			return nil, err
		}
		hosts, list = append(hosts, more...), list[min(end+1, len(list)):]
	}
	return hosts, nil
}

// parseHostWord reads [user@]name[:slots], which stands for at most room hosts.
func parseHostWord(word string, room int) (hosts []Host, err error) {
	var host Host
	if at := strings.LastIndexByte(word, '@'); at >= 0 {
		host.User, word = word[:at], word[at+1:]
	}
	_, notBare := netip.ParseAddr(word) // an IPv6 address needs brackets to take a count
	if colon := strings.LastIndexByte(word, ':'); notBare != nil && colon > strings.LastIndexByte(word, ']') {
		if host.Slots, err = parseCount("slot count", word[colon+1:]); err != nil {
			return nil, err
		}
		word = word[:colon]
	}
	var names []string
	if address, err := netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(word, "["), "]")); err == nil {
		names = []string{address.String()}
	} else if names, err = expandRanges(word, room); err != nil {
		return nil, err
	}
	for _, host.Name = range names {
		if err := host.check(); err != nil {
			return nil, err
		}
		hosts = append(hosts, host)
	}
	return hosts, nil
}

// expandRanges expands Slurm's notation, as in "r[1-2]n[01-03,7]", to at most room names.
func expandRanges(word string, room int) ([]string, error) {
	names := []string{""}
	for rest := word; ; {
		prefix, after, open := strings.Cut(rest, "[")
		if len(names[0])+len(prefix) > 255 {
			return nil, fmt.Errorf("%.40q... is too long for a host name", word)
		}
		if !open {
			for i := range names {
				names[i] += prefix
			}
			return names, nil
		}
		ranges, after, closed := strings.Cut(after, "]")
		var longer []string
		for _, name := range names {
			for item := range strings.SplitSeq(ranges, ",") {
				first, last, ok := parseRange(item)
				if !ok || !closed {
					return nil, fmt.Errorf("%q has a bad range %q", word, item)
				}
				if last-first >= min(room, maxRange)-len(longer) {
					return nil, fmt.Errorf("%q stands for too many hosts", word)
				}
				digits, _, _ := strings.Cut(item, "-")
				for n := first; n <= last; n++ {
					longer = append(longer, fmt.Sprintf("%s%s%0*d", name, prefix, min(len(digits), 20), n))
				}
			}
		}
		names, rest = longer, after
	}
}

// maxRange bounds what one word of a host list expands to.
const maxRange = 1 << 18

// parseRange reads "N" or "FIRST-LAST".
func parseRange(text string) (first, last int, ok bool) {
	low, high, both := strings.Cut(text, "-")
	if !both {
		high = low
	}
	a, errLow := strconv.ParseUint(low, 10, 30)
	b, errHigh := strconv.ParseUint(high, 10, 30)
	return int(a), int(b), errLow == nil && errHigh == nil && a <= b
}

// ReadHostFile reads a host file in Hydra's form, "name[:slots] [user=U] [binding=B]",
// or Open MPI's, "name [slots=N] [max_slots=M]". "#" begins a comment.
func ReadHostFile(path string) ([]Host, error) { return readHosts(path, parseHostLine) }

func readHosts(path string, parse func(line string) ([]Host, error)) ([]Host, error) {
	lines, err := textfile.Lines(path)
	if err != nil {
		return nil, err
	}
	var hosts []Host
	for i, line := range lines {
		if line, _, _ = strings.Cut(line, "#"); strings.TrimSpace(line) == "" {
			continue
		}
		more, err := parse(line)
		if hosts = append(hosts, more...); len(hosts) > MaxRanks {
			err = errors.New("too many hosts")
		}
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, i+1, err)
		}
	}
	if hosts == nil {
		return nil, fmt.Errorf("%s: no host is listed", path)
	}
	return hosts, nil
}

// parseHostLine reads a line that is not blank.
func parseHostLine(line string) ([]Host, error) {
	sides := strings.Split(line, "=") // Open MPI allows blanks around it
	for i := range sides {
		sides[i] = strings.TrimSpace(sides[i])
	}
	words := strings.Fields(strings.Join(sides, "="))
	hosts, err := ParseHosts(words[0])
	if err != nil {
		return nil, err
	}
	for i := range hosts {
		for _, word := range words[1:] {
			if err := hosts[i].set(word); err != nil {
				return nil, err
			}
		}
		if hosts[i].Slots == 0 {
			hosts[i].Slots = hosts[i].Max
		}
		if err := hosts[i].check(); err != nil {
			return nil, err
		}
	}
	return hosts, nil
}

// set applies one key=value word of a host file.
func (h *Host) set(word string) (err error) {
	switch key, value, _ := strings.Cut(word, "="); key {
	case "slots", "cpu", "count":
		if h.Slots != 0 {
			return fmt.Errorf("host %s has two slot counts", h.Name)
		}
		h.Slots, err = parseCount(key, value)
	case "max_slots", "max-slots":
		h.Max, err = parseCount(key, value)
	case "user", "username":
		h.User = value
	case "binding":
		h.BindTo = value
		_, err = Binding{To: value}.parse()
	default:
		err = fmt.Errorf("%q is none of slots=, max_slots=, user= and binding=; a line has one host", word)
	}
	return err
}
