package dynamic

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tutti-mpi/tutti/internal/core/coll"
	"github.com/tutti-mpi/tutti/internal/core/comm"
	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/plan"
	"github.com/tutti-mpi/tutti/internal/wire"
	"github.com/tutti-mpi/tutti/pmi"
)

// A Launcher is the PMI server that started this process, such as a *pmi.Client.
type Launcher interface {
	Spawn(ctx context.Context, request pmi.Spawn) error
	Universe(ctx context.Context) int
	Get(ctx context.Context, key string) (string, error)
	Put(ctx context.Context, key, value string) error
}

// The keys in a spawned job's store.
const (
	parentKey = "tutti-parent" // the port at which its parents wait
	metKey    = "tutti-parent-met"
)

// A Program is one part of a spawned world.
type Program struct {
	Args     []string // the program and its arguments
	Ranks    int
	Dir      string   // the working folder; by default the root's
	Path     []string // folders to search before those in PATH
	Hosts    string   // as for mpiexec -hosts
	HostFile string   // as for mpiexec -f
}

func (p Program) request() (pmi.SpawnProgram, error) {
	switch {
	case len(p.Args) == 0 || p.Args[0] == "":
		return pmi.SpawnProgram{}, fault.New(fault.Arg, "a program has no name")
	case p.Ranks < 1:
		return pmi.SpawnProgram{}, fault.New(fault.Arg, "%d ranks of %s cannot be started", p.Ranks, p.Args[0])
	}
	// The launcher has another working folder.
	here, err := os.Getwd()
	absolute := func(path string) string {
		if path == "" || filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(here, path)
	}
	path := slices.Clone(p.Path)
	for i := range path {
		path[i] = absolute(path[i])
	}
	if p.Dir == "" {
		p.Dir = here
	}
	info := []pmi.Entry{
		{Key: "wdir", Value: absolute(p.Dir)}, {Key: "path", Value: strings.Join(path, ":")},
		{Key: "hosts", Value: p.Hosts}, {Key: "hostfile", Value: absolute(p.HostFile)},
	}
	return pmi.SpawnProgram{Args: p.Args, Ranks: p.Ranks, Info: slices.DeleteFunc(info, func(e pmi.Entry) bool { return e.Value == "" })}, err
}

// Spawn starts a new world and returns an intercommunicator to it. Only the root calls
// programs. Without a launcher it runs command, the tutti program, as one.
func (d *Desk) Spawn(ctx context.Context, c *comm.Comm, root int, command string, programs func() ([]Program, error)) (*comm.Comm, error) {
	return meet(ctx, c, root, true, func() (*wire.Conn, error) {
		request, elsewhere, err := newRequest(programs)
		if err != nil {
			return nil, err
		}
		timeout := d.Guests.Settings.StartTimeout
		ctx, cancel := within(ctx, timeout, fault.New(fault.Spawn, "the new processes have not all initialized in %v (TUTTI_START_TIMEOUT)", timeout))
		defer cancel()
		ctx, fail := context.WithCancelCause(ctx)
		defer fail(nil)
		name, err := d.open(elsewhere || d.Guests.Wide() || d.roams(ctx))
		if err != nil {
			return nil, err
		}
		defer d.ClosePort(name) //nolint:errcheck // only the session's end can have closed it
		request.Preput = []pmi.Entry{{Key: parentKey, Value: name}}
		go func() {
			var err error
			if d.Launcher != nil {
				err = d.Launcher.Spawn(context.WithoutCancel(ctx), request) // to cancel would break the client
			} else {
				err = d.launch(command, request)
			}
			if err != nil {
				fail(fault.New(fault.Spawn, "%w", err))
			}
		}()
		return d.answer(ctx, name)
	})
}

// Universe returns how many processes the launcher has room for, or 0 if that is unknown.
func (d *Desk) Universe() int {
	if d.Launcher == nil {
		return 0
	}
	return d.Launcher.Universe(context.Background())
}

// newRequest also reports whether any program names hosts.
func newRequest(programs func() ([]Program, error)) (request pmi.Spawn, elsewhere bool, err error) {
	list, err := programs()
	if err == nil && len(list) == 0 {
		err = fault.New(fault.Arg, "there is no program to start")
	}
	for i := 0; i < len(list) && err == nil; i++ {
		var p pmi.SpawnProgram
		p, err = list[i].request()
		request.Programs, elsewhere = append(request.Programs, p), elsewhere || list[i].Hosts+list[i].HostFile != ""
	}
	return request, elsewhere, err
}

// roams reports whether the launcher may put new processes on other hosts. Only Tutti's can deny it.
func (d *Desk) roams(ctx context.Context) bool {
	if d.Launcher == nil {
		return false
	}
	_, err := d.Launcher.Get(context.WithoutCancel(ctx), pmi.OneHostKey)
	return err != nil
}

// Parent connects a spawned world to the group that started it. It returns nil in any
// further world that the same processes form, and if another MPI has started them.
func (d *Desk) Parent(ctx context.Context, world *comm.Comm) (*comm.Comm, error) {
	var name string
	var err error
	awaited := []byte{0}
	if world.Rank() == 0 {
		if name, err = d.parentPort(ctx); !errors.Is(err, pmi.ErrNotFound) {
			awaited[0] = 1
		}
	}
	if err := coll.Do(ctx, world, &coll.Call{Kind: plan.Bcast, Recv: datatype.Bytes(awaited)}); err != nil || awaited[0] == 0 {
		return nil, err
	}
	parent, err := d.Connect(ctx, world, 0, func() (Target, error) { return Target{Port: name}, err })
	if err != nil {
		return nil, fault.New(fault.Spawn, "this process was spawned, and cannot reach its parents: %w", err)
	}
	parent.SetName("parent")
	return parent, nil
}

func (d *Desk) parentPort(ctx context.Context) (string, error) {
	if _, err := d.Launcher.Get(ctx, metKey); err == nil {
		return "", pmi.ErrNotFound
	}
	name, err := d.Launcher.Get(ctx, parentKey)
	if err != nil {
		return "", err
	}
	return name, d.Launcher.Put(ctx, metKey, "yes")
}
