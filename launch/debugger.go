package launch

// A Debugger is told where a job's ranks run. Its functions are called from Run's own
// goroutine, and the job's supervision waits for them.
type Debugger struct {
	// Hold keeps every rank from completing MPI's start until Spawned has returned.
	Hold bool
	// Spawned gets the processes, by rank, once all have been started.
	Spawned func([]Process)
	// Aborting is called before the job is ended for a failure.
	Aborting func(*Error)
}

// A Process is a rank as a debugger needs to know it.
type Process struct {
	Host, Program string // the program's whole path
	Pid           int    // 0 if it has ended already
}

// noStartTimeout spares ranks that are held from giving up.
const noStartTimeout = "TUTTI_START_TIMEOUT=1000000"

type (
	// A roster goes up from each host, ahead of started, if the plan asks for it.
	roster struct {
		Host     int
		Programs []string // their paths there
		Pids     []int    // of its ranks, in their order
	}
	// release comes down to let ranks that are held speak to the PMI server.
	release struct{}
)

func (*roster) kind() kind   { return kindRoster }
func (*release) kind() kind  { return kindRelease }
func (*release) code(*codec) {}

func (m *roster) code(c *codec) {
	c.int(&m.Host)
	codeList(c, &m.Programs, c.string)
	codeList(c, &m.Pids, c.int)
}

// roster lists the host's ranks. The agent's lock is held.
func (s *spawner) roster() *roster {
	m := &roster{Host: s.host, Programs: make([]string, len(s.plan.Programs))}
	for i, c := range s.commands {
		m.Programs[i] = c.path
	}
	for _, p := range s.ranks {
		m.Pids = append(m.Pids, p.pid)
	}
	return m
}

// debugger returns the job's, or nil. Spawned jobs have none.
func (l *launcher) debugger() *Debugger {
	if l.as != nil {
		return nil
	}
	return l.job.Debugger
}

// announceProcesses follows the start of all ranks.
func (l *launcher) announceProcesses() {
	d := l.debugger()
	if d == nil {
		return
	}
	byHost := map[int]*roster{}
	for _, m := range l.rosters {
		byHost[m.Host] = m
	}
	processes := make([]Process, len(l.layout.HostOf))
	for rank, host := range l.layout.HostOf {
		m := byHost[host]
		processes[rank] = Process{l.layout.Hosts[host].Name, m.Programs[l.layout.ProgramOf[rank]], m.Pids[0]}
		m.Pids = m.Pids[1:]
	}
	if d.Spawned(processes); d.Hold {
		l.down(&release{})
	}
}
