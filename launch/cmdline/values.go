package cmdline

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tutti-mpi/tutti/launch"
)

func count(target *int, text string) error {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > launch.MaxRanks {
		return fmt.Errorf("not a number from 1 to %d", launch.MaxRanks)
	}
	*target = n
	return nil
}

func duration(target *time.Duration, text string) error {
	d, err := time.ParseDuration(text)
	if strings.Trim(text, "0123456789.") == "" {
		d, err = time.ParseDuration(text + "s")
	}
	if err != nil || d < 0 {
		return errors.New("not a number of seconds, or a time such as 90s or 2h")
	}
	*target = d
	return nil
}

func (p *parser) addHosts(list string) error {
	hosts, err := launch.ParseHosts(list)
	p.Hosts = append(p.Hosts, hosts...)
	return err
}

func (p *parser) readHostFile(path string) error {
	hosts, err := launch.ReadHostFile(path)
	p.hostFile = append(p.hostFile, hosts...)
	return err
}

// second returns the second value of a flag that takes two.
func (p *parser) second() (string, error) {
	if len(p.tokens) == 0 || p.tokens[0].soft {
		return "", errors.New("a value must follow")
	}
	return p.next().text, nil
}

func (s *settings) add(setting string) error {
	if strings.IndexByte(setting, '=') < 1 {
		return errors.New("a variable needs a name")
	}
	s.env = append(s.env, setting)
	return nil
}

func (p *parser) setEnv(s *settings, setting string) error {
	if strings.Contains(setting, "=") {
		return s.add(setting)
	}
	value, err := p.second()
	if err != nil {
		return err
	}
	return s.add(setting + "=" + value)
}

func (p *parser) export(setting string) error {
	if value, ok := p.lookupEnv(setting); ok {
		setting += "=" + value
	} else if setting != "" && !strings.Contains(setting, "=") {
		return nil // scripts name variables that may be unset, and Open MPI carries on
	}
	return p.global.add(setting)
}

func (s *settings) limit(names string) {
	s.limited, s.decided, s.inherit = true, true, append(s.inherit, strings.Split(names, ",")...)
}

func (s *settings) passAll() { s.limited, s.decided, s.inherit = false, true, nil }

// setMCA passes a parameter to Open MPI's library. Those meant for its launcher are honoured or refused here.
func (p *parser) setMCA(key string) error {
	value, err := p.second()
	if err != nil {
		return err
	}
	switch framework, _, _ := strings.Cut(key, "_"); {
	case key == "plm_rsh_agent" || key == "plm_ssh_agent" || key == "orte_rsh_agent":
		p.launcher, p.seen["launcher"], p.seen["launcher-exec"] = "rsh", true, true
		if err := p.setShellArgs(value); err != nil || len(p.shellArgs) == 0 {
			return errors.Join(err, errors.New("no program is named"))
		}
		p.shell, p.shellArgs = p.shellArgs[0], p.shellArgs[1:]
		return nil
	case key == "plm_rsh_args" || key == "plm_ssh_args":
		return p.setShellArgs(value)
	case key == "rmaps_base_oversubscribe":
		p.strictSlots = value == "0" || value == "false"
		return nil
	case slices.Contains([]string{"plm", "ras", "rmaps", "oob", "orte", "prte", "routed", "hwloc"}, framework):
		return errors.New("this is a parameter of Open MPI's own launcher, and is not supported")
	}
	return p.global.add("OMPI_MCA_" + key + "=" + value)
}

func (p *parser) setShellArgs(text string) error {
	words, _, err := splitWords(text)
	for _, word := range words {
		p.shellArgs = append(p.shellArgs, word.text)
	}
	return err
}

func (p *parser) setStdin(text string) error {
	if p.NoStdin = text == "none"; p.NoStdin {
		return nil
	}
	rank, err := strconv.ParseUint(text, 10, 30)
	if err != nil {
		return errors.New(`not one rank, or "none"`)
	}
	p.Job.StdinRank = int(rank)
	return nil
}

func (p *parser) setPorts(text string) error {
	low, high, _ := strings.Cut(text, ":")
	first, errLow := strconv.ParseUint(low, 10, 16)
	last, errHigh := strconv.ParseUint(high, 10, 16)
	if errLow != nil || errHigh != nil || first > last {
		return errors.New("not a range of ports, such as 50000:50100")
	}
	p.Job.Remote.Ports = [2]int{int(first), int(last)}
	return nil
}

func (p *parser) bindTo(text string) error {
	// Open MPI's modifier asks for what is always so.
	p.Job.Binding.To = strings.TrimSuffix(strings.ToLower(text), ":overload-allowed")
	return nil
}

// mapBy reads Hydra's OBJECT[:N], and Open MPI's forms with their modifiers.
func (p *parser) mapBy(text string) error {
	var words []string
	for _, word := range strings.Split(strings.ReplaceAll(strings.ToLower(text), ",", ":"), ":") {
		if cores, ok := strings.CutPrefix(word, "pe="); ok {
			p.perRank = cores
		} else if word == "oversubscribe" || word == "nooversubscribe" {
			p.strictSlots = word != "oversubscribe"
		} else if word != "" {
			words = append(words, word)
		}
	}
	switch what := strings.Join(words, ":"); {
	case what == "" || what == "slot" || what == "none":
	case what == "node":
		p.Job.Cyclic = true
	case words[0] != "ppr":
		p.Job.Binding.By = what
	case len(words) != 3:
		return errors.New("the form is ppr:N:OBJECT")
	case words[2] == "node":
		return count(&p.Job.PerHost, words[1])
	default:
		objects, err := launch.CountObjects(words[2])
		if err == nil {
			err = count(&p.Job.PerHost, words[1])
		}
		p.Job.PerHost, p.Job.Binding.By = p.Job.PerHost*objects, words[2]
		return err
	}
	return nil
}

// softCount returns the largest count, up to most, in a list of Fortran triplets.
func softCount(list string, most int) (best int, err error) {
	for item := range strings.SplitSeq(list, ",") {
		var numbers []int
		for text := range strings.SplitSeq(item, ":") {
			n, err := strconv.ParseInt(text, 10, 30)
			if numbers = append(numbers, int(n)); err != nil || len(numbers) > 3 || len(numbers) == 3 && n == 0 {
				return 0, fmt.Errorf("%q is not A, A:B or A:B:STEP", item)
			}
		}
		first, last, step := numbers[0], numbers[min(1, len(numbers)-1)], 1
		if len(numbers) == 3 {
			step = numbers[2]
		}
		if step < 0 && first >= last {
			first, last, step = last+(first-last)%-step, first, -step
		}
		if last = min(last, most); step > 0 && first <= last {
			best = max(best, last-(last-first)%step)
		}
	}
	if best == 0 {
		return 0, fmt.Errorf("no count from 1 to %d is allowed", most)
	}
	return best, nil
}
