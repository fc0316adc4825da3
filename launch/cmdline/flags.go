package cmdline

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tutti-mpi/tutti/launch"
)

// A flag is a row of the table, or a heading if it has no names.
type flag struct {
	names string // separated by blanks; each may be written with one dash or two
	value string // what its value is called; empty if it takes none
	env   string // variables that give its default
	help  string // if set is nil, why it is refused
	set   func(p *parser, value string) error
}

func (f flag) name() string {
	name, _, _ := strings.Cut(f.names, " ")
	return name
}

func (f flag) called(name string) bool {
	return strings.Contains(f.names, name) && slices.Contains(strings.Fields(f.names), name)
}

// do adapts an action that cannot fail.
func do(action func(p *parser, value string)) func(*parser, string) error {
	return func(p *parser, value string) error {
		action(p, value)
		return nil
	}
}

// already is the action of a flag that asks for what is always so.
func already(*parser, string) error { return nil }

// flags returns the table from which come the parser, --help and the manual.
func flags() []flag {
	return []flag{
		{help: "For the program that follows"},
		{"n np c", "N", "", "ranks; by default one for every slot, or 1", func(p *parser, v string) error { return count(&p.Ranks, v) }},
		{"soft", "A,B:C,D:E:STEP", "", "the largest of these counts that -n allows", do(func(p *parser, v string) { p.soft = v })},
		{"hosts host hostlist H", "A:N,B", "", "hosts and their slots; for all programs if given once", (*parser).addHosts},
		{"wdir wd", "DIR", "", "working folder; the first program's is the default for the rest", do(func(p *parser, v string) { p.Dir = v })},
		{"path", "DIR:DIR", "", "where to look for the program before PATH", do(func(p *parser, v string) { p.Path = strings.Split(v, ":") })},
		{"env", "NAME VALUE", "", "set a variable; also NAME=VALUE", func(p *parser, v string) error { return p.setEnv(&p.settings, v) }},
		{"name", "NAME", "", "the name by which other ranks find these; by default the program's", func(p *parser, v string) error { return p.add("TUTTI_NAME=" + v) }},
		{"envlist", "A,B", "", "pass on only these variables", do(func(p *parser, v string) { p.limit(v) })},
		{"envnone", "", "", "pass on no variable", do(func(p *parser, _ string) { p.limit("") })},
		{"envall", "", "", "pass on every variable", do(func(p *parser, _ string) { p.passAll() })},

		{help: "Placement"},
		{"f hostfile machinefile", "FILE", "HYDRA_HOST_FILE", "host file, in Hydra's or Open MPI's form", (*parser).readHostFile},
		{"rmk", "NAME", "HYDRA_RMK", "take hosts from slurm, pbs, lsf or sge, or from none: user", do(func(p *parser, v string) { p.manager = v })},
		{"ppn N npernode perhost", "N", "", "ranks on each host, in place of its slots", func(p *parser, v string) error { return count(&p.Job.PerHost, v) }},
		{"pernode", "", "", "the same as -ppn 1", do(func(p *parser, _ string) { p.Job.PerHost = 1 })},
		{"map-by", "WHAT", "HYDRA_MAPPING", "slot, node, ppr:N:OBJECT or OBJECT[:N]; :pe=N adds N cores a rank", (*parser).mapBy},
		{"bind-to binding", "WHAT", "HYDRA_BINDING", "none (the default), OBJECT[:N], rr or user:0+1,2-3", (*parser).bindTo},
		{"rankmap", "(vector,...)", "", "each rank's index in the host list, as PMI writes it", do(func(p *parser, v string) { p.rankMap = v })},
		{"oversubscribe", "", "", "allow more ranks than slots (the default)", do(func(p *parser, _ string) { p.strictSlots = false })},
		{"nooversubscribe", "", "", "refuse more ranks than slots", do(func(p *parser, _ string) { p.strictSlots = true })},

		{help: "Environment"},
		{"genv", "NAME VALUE", "", "set a variable for all programs; also NAME=VALUE", func(p *parser, v string) error { return p.setEnv(&p.global, v) }},
		{"x", "NAME[=VALUE]", "", "set or pass on a variable for all programs", (*parser).export},
		{"genvlist", "A,B", "", "pass on only these variables", do(func(p *parser, v string) { p.global.limit(v) })},
		{"genvnone", "", "", "pass on no variable", do(func(p *parser, _ string) { p.global.limit("") })},
		{"genvall", "", "", "pass on every variable (the default)", do(func(p *parser, _ string) { p.global.passAll() })},
		{"mca gmca", "KEY VALUE", "", "set OMPI_MCA_KEY", (*parser).setMCA},
		{"usize", "N", "MPIEXEC_UNIVERSE_SIZE", "MPI_UNIVERSE_SIZE; SYSTEM for the slots, INFINITE for none", do(func(p *parser, v string) { p.universe = v })},

		{help: "Streams"},
		{"l prepend-rank", "", "MPIEXEC_PREFIX_DEFAULT", "begin each line with [RANK]", do(func(p *parser, _ string) { p.label = "[%r] " })},
		{"tag-output", "", "", "begin each line with [1,RANK]<STREAM>:", do(func(p *parser, _ string) { p.label = "[1,%r]<%s>: " })},
		{"prepend-pattern", "PATTERN", "", "begin each line with this: %r rank, %h host, %p its number, %s stream, %t time", func(p *parser, v string) error { return pattern(&p.label, v) }},
		{"timestamp-output", "", "", "begin each line with the time", do(func(p *parser, _ string) { p.timestamp = "%t " })},
		{"outfile-pattern outfile", "PATTERN", "", "write standard output to these files", func(p *parser, v string) error { return pattern(&p.files.stdout, v) }},
		{"errfile-pattern errfile", "PATTERN", "", "write standard error to these files", func(p *parser, v string) error { return pattern(&p.files.stderr, v) }},
		{"output-filename", "DIR", "", "write both to DIR/1/rank.RANK/STREAM", do((*parser).outputFolder)},
		{"merge-stderr-to-stdout", "", "", "send standard error where standard output goes", do(func(p *parser, _ string) { p.Job.MergeStderr = true })},
		{"stdin s", "RANK", "", "the rank that reads standard input, by default 0; or none", (*parser).setStdin},

		{help: "Other hosts"},
		{"launcher bootstrap", "NAME", "HYDRA_LAUNCHER HYDRA_BOOTSTRAP", "ssh, rsh, slurm, lsf, sge, manual, or fork for this machine", do(func(p *parser, v string) { p.launcher = v })},
		{"launcher-exec bootstrap-exec", "PROGRAM", "HYDRA_LAUNCHER_EXEC HYDRA_BOOTSTRAP_EXEC", "the program to use as that launcher", do(func(p *parser, v string) { p.shell = v })},
		{"launcher-args bootstrap-exec-args", "WORDS", "HYDRA_LAUNCHER_EXTRA_ARGS", "more arguments for it", (*parser).setShellArgs},
		{"enable-x", "", "", "let ssh forward X11", do(func(p *parser, _ string) { p.x11 = true })},
		{"disable-x", "", "", "do not (the default)", do(func(p *parser, _ string) { p.x11 = false })},
		{"iface", "NAME", "HYDRA_IFACE", "the network interface for agents, and for Tutti's ranks", do(func(p *parser, v string) { p.Job.Remote.Interface = v })},
		{"localhost", "NAME", "", "the name or address at which agents call the launcher", do(func(p *parser, v string) { p.Job.Remote.Address = v })},
		{"port-range", "LOW:HIGH", "MPIEXEC_PORT_RANGE MPIEXEC_PORTRANGE", "the ports at which agents call back", (*parser).setPorts},
		{"fanout", "N", "", fmt.Sprintf("the most agents that one process starts; by default %d", launch.DefaultFanout), func(p *parser, v string) error { return count(&p.Job.Remote.Fanout, v) }},
		{"start-timeout", "SECONDS", "", fmt.Sprintf("for an agent to call back; by default %.0f", launch.DefaultStartTimeout.Seconds()), func(p *parser, v string) error { return duration(&p.Job.Remote.StartTimeout, v) }},
		{"host-timeout", "SECONDS", "", fmt.Sprintf("of silence before a host is lost; by default %.0f", launch.DefaultHostTimeout.Seconds()), func(p *parser, v string) error { return duration(&p.Job.Remote.HostTimeout, v) }},

		{help: "The job"},
		{"configfile app", "FILE", "", "read flags and programs from a file, one program a line", (*parser).include},
		{"timeout", "SECONDS", "MPIEXEC_TIMEOUT", "end the job after this long; also as 90s or 2h", func(p *parser, v string) error { return duration(&p.Job.Timeout, v) }},
		{"survive", "", "", "go on when a rank dies or a host is lost, and succeed if any rank does", do(func(p *parser, _ string) { p.Job.Survive = true })},
		{"disable-auto-cleanup", "", "", "let the other ranks run on when one fails", do(func(p *parser, _ string) { p.Job.KeepGoing = true })},
		{"nameserver", "HOST:PORT", "", "the tutti serve at which programs built with Tutti publish names", func(p *parser, v string) error { return p.global.add("TUTTI_NAME_SERVER=" + v) }},
		{"pmi-port", "", "", "give ranks PMI_PORT instead of PMI_FD", do(func(p *parser, _ string) { p.Job.PMIPort = true })},
		{"allow-run-as-root", "", "", "always allowed", already},
		{"dry-run", "", "", "show the placement, and start nothing", do(func(p *parser, _ string) { p.DryRun = true })},
		{"display-map print-rank-map", "", "", "show the placement first", do(func(p *parser, _ string) { p.ShowMap = true })},
		{"report-bindings", "", "", "show each bound rank's CPUs", do(func(p *parser, _ string) { p.Job.Binding.Show = true })},
		{"print-all-exitcodes", "", "", "show every rank's exit code", do(func(p *parser, _ string) { p.ExitCodes = true })},
		{"profile", "FILE", "", "write a profile, for tutti report", (*parser).setProfile},
		{"timing", "", "", "show the job's phases, its PMI requests, and how it broadcast", do(func(p *parser, _ string) { p.Timing = true })},
		{"verbose v", "", "", "the same as -display-map -timing", do(func(p *parser, _ string) { p.ShowMap, p.Timing = true, true })},
		{"version V info", "", "", "show the version", do(func(p *parser, _ string) { p.Version = true })},
		{"help h", "", "", "show this text", do(func(p *parser, _ string) { p.Help = true })},

		{help: "Refused"},
		{names: "arch", help: "hosts are not chosen by architecture; name them with -host"},
		{names: "file", help: "use -configfile"},
		{names: "rankfile rf rank-by", help: "use -hosts, -rankmap, -map-by and -bind-to user:"},
		{names: "membind", help: "memory is not bound; start the program under numactl"},
		{names: "prefix", help: "the agent is found or copied without it; set the ranks' PATH with -x"},
		{names: "ompi-server", help: "use tutti serve and -nameserver"},
		{names: "gpus-per-proc g", help: "GPUs are not assigned; choose one by MPI_LOCALRANKID"},
		{names: "initial-errhandler", help: "set the error handler in the program"},
		{names: "ckpointlib ckpoint-prefix ckpoint-interval ckpoint-num", help: "there is no checkpointing"},
	}
}

// setProfile makes the path absolute, since ranks may work in other folders.
func (p *parser) setProfile(file string) error {
	path, err := filepath.Abs(file)
	p.global.env = append(p.global.env, "TUTTI_PROFILE="+path)
	return err
}

// Help returns the text of --help, for a command called by the given name.
func Help(name string) string {
	text := fmt.Appendf(nil, `Usage: %s [flags] PROGRAM [args] [: [flags] PROGRAM [args]]...

Runs the programs as one MPI job. A folder that holds a Go package is built first.
Flags take one dash or two, and a value after a blank or "=". An OBJECT is hwthread,
core, l1cache, l2cache, l3cache, numa, socket or board.
`, name)
	for _, f := range flags() {
		if f.names == "" {
			text = fmt.Appendf(text, "\n%s:\n", f.help)
			continue
		}
		const width = 30
		usage := strings.TrimSpace("-" + strings.ReplaceAll(f.names, " ", ", -") + " " + f.value)
		if len(usage) > width {
			usage += "\n" + strings.Repeat(" ", width+2)
		}
		text = fmt.Appendf(text, "  %-*s %s\n", width, usage, f.help)
		if f.env != "" {
			text = fmt.Appendf(text, "  %-*s default: $%s\n", width, "", strings.ReplaceAll(f.env, " ", ", $"))
		}
	}
	return string(text)
}
