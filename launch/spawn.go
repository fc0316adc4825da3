package launch

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tutti-mpi/tutti/pmi"
)

// pmiFD is a rank's PMI_FD. Shell scripts redirect the descriptors below 10.
const pmiFD = 10

// filesPerRank is the number of descriptors that an agent holds for a rank:
// two pipes and a socket. spareFiles covers its own.
const (
	filesPerRank = 3
	spareFiles   = 48
)

// With packedRanks or more for each CPU, ranks' timers may fire packedSlack late,
// which is less than they wait for a CPU anyway. Otherwise the 20 µs naps of Go's
// runtime take a fifth of such a start (the start/256 benchmark).
const (
	packedRanks = 32
	packedSlack = 2 * time.Millisecond
	// The slack grows by this for each rank on a CPU, so that all their naps together keep one rate.
	slackShare = 50 * time.Microsecond
)

// spawners is the number of threads that start ranks. Each waits in the kernel
// until its child has called exec, so there are more of them than CPUs.
func spawners() int { return min(2*runtime.NumCPU(), 32) }

// A command is a program, ready to start on this host.
type command struct {
	path, dir string
	args, env []string
}

// A spawner starts a host's ranks.
type spawner struct {
	*agent
	commands map[int]*command // by program
	cpus     [][]int          // by local rank; nil if ranks are not bound
	unbound  unix.CPUSet
	null     int
	next     atomic.Int64
}

// startRanks starts the host's ranks in the background. After an error none is started.
func (a *agent) startRanks() error {
	s := &spawner{agent: a, commands: map[int]*command{}}
	a.byRank, a.byPid, a.early = map[int]*process{}, map[int]*process{}, map[int]unix.WaitStatus{}
	for rank, host := range a.layout.HostOf {
		if host == a.host {
			p := &process{rank: rank, code: -1}
			a.ranks, a.byRank[rank] = append(a.ranks, p), p
		}
	}
	if err := s.prepare(); err != nil {
		return err
	}
	a.running = len(a.ranks)
	// Spawners, pollers and the reaper sit in system calls that the scheduler is slow to notice, or cannot.
	runtime.GOMAXPROCS(min(spawners(), len(a.ranks)) + 4)
	spawned := make(chan struct{}, 1)
	var busy sync.WaitGroup
	for range min(spawners(), len(a.ranks)) {
		busy.Go(func() { s.work(spawned) })
	}
	if !a.plan.Hold {
		go a.service.run()
	}
	go a.reapRanks(spawned)
	go func() {
		busy.Wait()
		a.mu.Lock()
		a.early = nil
		if a.plan.Rosters {
			a.report(s.roster())
		}
		a.report(&started{})
		a.mu.Unlock()
	}()
	go func() {
		a.collector.run()
		busy.Wait()
		a.reportResults()
	}()
	return nil
}

func (s *spawner) prepare() (err error) {
	var limit unix.Rlimit
	need := filesPerRank*len(s.ranks) + filesPerRank*(len(s.children)+2*min(spawners(), len(s.ranks))) + spareFiles
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) == nil && uint64(need) > limit.Max {
		return fmt.Errorf("%d ranks need %d open files, but the hard limit (ulimit -Hn) is %d", len(s.ranks), need, limit.Max)
	}
	if s.cpus, err = s.plan.Binding.CPUs(s.plan.Hosts[s.host], len(s.ranks)); err != nil {
		return err
	}
	if s.cpus != nil {
		if err := unix.SchedGetaffinity(0, &s.unbound); err != nil {
			return os.NewSyscallError("sched_getaffinity", err)
		}
	}
	if s.null, err = unix.Open(os.DevNull, unix.O_RDONLY|unix.O_CLOEXEC, 0); err != nil {
		return &fs.PathError{Op: "open", Path: os.DevNull, Err: err}
	}
	// Growing the descriptor table of a threaded process takes milliseconds each time, so do it once.
	if need > 128 {
		if fd, err := unix.FcntlInt(uintptr(s.null), unix.F_DUPFD_CLOEXEC, need-2); err == nil {
			unix.Close(fd)
		}
	}
	if s.collector, err = newCollector(s.emit); err != nil {
		return err
	}
	if s.console != nil {
		s.collector.bypass = s.console.splice
	}
	common, err := s.serve()
	if err != nil {
		return err
	}
	for _, p := range s.ranks {
		if i := s.layout.ProgramOf[p.rank]; s.commands[i] == nil {
			if s.commands[i], err = s.newCommand(s.plan.Programs[i], common); err != nil {
				return err
			}
		}
	}
	return nil
}

// serve sets up the host's PMI server, and returns the settings that lead ranks to it.
func (s *spawner) serve() ([]string, error) {
	// Other users can read this name, so it is not the job's.
	name := pmi.JobNamePrefix + randomName()
	s.leftovers.scratch = filepath.Join(os.TempDir(), name)
	job := pmi.Job{
		Name: s.plan.Name, Hosts: s.layout.HostOf, AppNums: s.layout.ProgramOf, Host: s.host, Universe: s.plan.Universe,
		Preput: s.plan.Preput, Spawned: s.plan.Spawned,
		Crowded: len(s.ranks) > runtime.NumCPU(), TempDir: s.leftovers.scratch,
		Alive: func(pid int) bool { return !errors.Is(unix.Kill(pid, 0), unix.ESRCH) },
	}
	for _, host := range s.plan.Hosts {
		job.HostNames = append(job.HostNames, host.Name)
	}
	service := &service{server: pmi.NewServer(job), lock: &s.mu, event: s.pmiEvent, cut: s.sessionCut}
	if err := service.listen("@" + name); err != nil {
		return nil, err
	}
	s.service = service
	settings := hostSettings(job, service, len(s.ranks))
	if s.plan.Remote.Method == Fork { // Open MPI 4 names its shared memory after the real host
		settings = append(settings, "OMPI_MCA_btl_vader_backing_directory="+job.TempDir)
	}
	if s.plan.Spawned {
		settings = append(settings, "PMI_SPAWNED=1")
	}
	if s.plan.Hold {
		settings = append(settings, noStartTimeout)
	}
	if s.plan.PMIPort {
		return append(settings, "PMI_PORT=127.0.0.1:"+strconv.Itoa(service.port)), nil
	}
	return append(settings, "PMI_FD="+strconv.Itoa(pmiFD)), nil
}

// hostSettings returns what is the same for the given number of ranks on the job's host.
func hostSettings(job pmi.Job, service *service, ranks int) []string {
	size, local := strconv.Itoa(len(job.Hosts)), strconv.Itoa(ranks)
	return append(job.Environ(service.port), "PMI_SIZE="+size, "MPI_LOCALNRANKS="+local, "PMI_HOSTNAME="+job.HostNames[job.Host],
		"OMPI_COMM_WORLD_SIZE="+size, "OMPI_COMM_WORLD_LOCAL_SIZE="+local, pmi.SocketVariable+"="+service.path)
}

// rankSettings returns what says who a rank is, in the world and on its host.
func rankSettings(rank, local int) []string {
	world, here := strconv.Itoa(rank), strconv.Itoa(local)
	return []string{"PMI_RANK=" + world, "PMIX_RANK=" + world, "OMPI_COMM_WORLD_RANK=" + world,
		"MPI_LOCALRANKID=" + here, "OMPI_COMM_WORLD_LOCAL_RANK=" + here, "OMPI_COMM_WORLD_NODE_RANK=" + here}
}

func (s *spawner) newCommand(p Program, common []string) (*command, error) {
	if info, err := os.Stat(p.Dir); err != nil || !info.IsDir() {
		return nil, fmt.Errorf("the working folder %s does not exist or cannot be entered", p.Dir)
	}
	env := s.inherit(p)
	env.set(common...)
	env.set(p.Env...)
	search, ok := env.lookup("PATH")
	if !ok {
		search = os.Getenv("PATH")
	}
	path, err := findProgram(p.Args[0], p.Dir, slices.Concat(p.Path, filepath.SplitList(search), []string{"."}))
	return &command{path, p.Dir, p.Args, env.list}, err
}

// findProgram looks for a program as a shell in dir would, with folders as its PATH.
func findProgram(name, dir string, folders []string) (string, error) {
	if strings.Contains(name, "/") {
		folders = []string{"."}
	}
	problem := error(unix.ENOENT)
	for _, folder := range folders {
		path := name
		if !filepath.IsAbs(path) {
			path = folder + "/" + path
		}
		if !filepath.IsAbs(path) {
			path = dir + "/" + path // not Join, which would resolve ".." without regard to links
		}
		info, err := os.Stat(path)
		switch {
		case err == nil && info.IsDir():
			problem = unix.EISDIR
		case err == nil && unix.Access(path, unix.X_OK) == nil:
			return path, nil
		case err == nil || len(folders) == 1 && errors.Is(err, fs.ErrPermission):
			problem = unix.EACCES
		}
	}
	return "", cannotRun(name, problem)
}

// cannotRun gives a failure of exec the code that a shell would.
func cannotRun(name string, err error) error {
	code := CodeNotExecutable
	switch {
	case errors.Is(err, unix.ENOENT):
		code = CodeNotFound
	case errors.Is(err, unix.EAGAIN), errors.Is(err, unix.ENOMEM), errors.Is(err, unix.EMFILE):
		code = CodeFailure
	}
	return &Error{Code: code, Rank: -1, Reason: fmt.Sprintf("cannot run %s: %v", name, err)}
}

// work starts ranks until none is left.
func (s *spawner) work(spawned chan<- struct{}) {
	for {
		local := int(s.next.Add(1)) - 1
		if local >= len(s.ranks) {
			return
		}
		pid, err := 0, error(nil)
		if s.ctx.Err() == nil {
			pid, err = s.spawn(local)
		}
		s.mu.Lock()
		s.recordStart(s.ranks[local], pid, err)
		s.mu.Unlock()
		select {
		case spawned <- struct{}{}:
		default:
		}
	}
}

func (s *spawner) spawn(local int) (int, error) {
	rank := s.ranks[local].rank
	c := s.commands[s.layout.ProgramOf[rank]]
	files, err := s.openFiles(rank)
	defer func() {
		for i, fd := range files {
			if fd > 0 && fd != s.null && !slices.Contains(files[:i], fd) {
				unix.Close(fd)
			}
		}
	}()
	if packed := len(s.ranks) >= packedRanks*runtime.NumCPU(); packed || s.cpus != nil {
		// A child inherits these from its thread, which must live on, or the kernel would kill the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		if packed {
			slack := max(packedSlack, time.Duration(len(s.ranks)/runtime.NumCPU())*slackShare)
			_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(slack), 0, 0, 0) // only speed depends on it
		}
		if err == nil && s.cpus != nil {
			defer unix.SchedSetaffinity(0, &s.unbound) //nolint:errcheck // it had these CPUs before
			err = s.bind(rank, s.cpus[local])
		}
	}
	if err != nil {
		return 0, fmt.Errorf("starting rank %d: %w", rank, err)
	}
	attr := syscall.ProcAttr{
		Dir: c.dir,
		Env: append(slices.Clip(c.env), rankSettings(rank, local)...),
		// A group but no session of its own: ranks that yield to each other must share a scheduler autogroup.
		Sys: &syscall.SysProcAttr{Setpgid: true, Pdeathsig: unix.SIGKILL},
	}
	if s.plan.PMIPort {
		attr.Env = append(attr.Env, "PMI_ID="+strconv.Itoa(rank))
	}
	for _, fd := range files {
		attr.Files = append(attr.Files, uintptr(fd))
	}
	pid, err := syscall.ForkExec(c.path, c.args, &attr)
	if errors.Is(err, unix.ENOENT) {
		err = fmt.Errorf("its interpreter: %w", err)
	}
	if err != nil {
		return 0, cannotRun(c.args[0], err)
	}
	return pid, nil
}

// openFiles returns a rank's descriptors by number, with -1 for those to be closed.
func (s *spawner) openFiles(rank int) (files []int, err error) {
	files = slices.Repeat([]int{-1}, pmiFD+1)
	switch {
	case rank != s.plan.StdinRank:
		files[0] = s.null
	case s.plan.StdinInherited:
		files[0] = 0
	default:
		var ends [2]int
		if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
			return files, os.NewSyscallError("pipe2", err)
		}
		files[0] = ends[0]
		go s.writeInput(os.NewFile(uintptr(ends[1]), "stdin"))
	}
	if files[1], err = s.collector.open(rank, Stdout, s.plan.Terminal); err != nil {
		return files, err
	}
	if files[2] = files[1]; !s.plan.MergeStderr {
		files[2], err = s.collector.open(rank, Stderr, false)
	}
	if err == nil && !s.plan.PMIPort {
		files[pmiFD], err = s.service.open(rank)
	}
	return files, err
}

// bind binds the calling thread, whose next child inherits that.
func (s *spawner) bind(rank int, cpus []int) error {
	var set unix.CPUSet
	for _, cpu := range cpus {
		set.Set(cpu)
	}
	if s.plan.Binding.Show {
		line := fmt.Appendf(nil, "rank %d on %s is bound to CPUs %s\n", rank, s.plan.Hosts[s.host].Name, FormatList(cpus))
		s.emit(&output{Rank: rank, Stream: Stderr, Data: line})
	}
	return os.NewSyscallError("sched_setaffinity", unix.SchedSetaffinity(0, &set))
}
