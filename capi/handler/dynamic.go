package handler

import (
	"cmp"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tutti-mpi/tutti/capi/bridge"
	"github.com/tutti-mpi/tutti/internal/core/comm"
	"github.com/tutti-mpi/tutti/internal/core/dynamic"
	"github.com/tutti-mpi/tutti/internal/fault"
)

// parent is what MPI_Comm_get_parent gives, until the program frees it.
var parent atomic.Pointer[Comm]

// defineParent follows the process's joining its job.
func defineParent(core *comm.Comm) {
	if core != nil {
		c := &Comm{Comm: core}
		_ = mpiCommSetName(c, "MPI_COMM_PARENT") // it cannot fail
		parent.Store(c)
	}
}

func mpiCommGetParent() (*Comm, error) { return parent.Load(), nil }

// universeSize returns the attribute, or nil if it is not set. Few programs want it, so the
// launcher is asked only then.
var universeSize = sync.OnceValue(func() *int32 {
	if core := process.core.Load(); core != nil {
		worldAttributes.universe = int32(core.Desk.Universe())
	}
	if worldAttributes.universe == 0 {
		return nil
	}
	return &worldAttributes.universe
})

// mpiCommDisconnect waits for the other ranks too, so that none leaves before the
// messages that it sent have been received.
func mpiCommDisconnect(c *Comm) error {
	if err := barrier(c.Comm); err != nil {
		return err
	}
	return mpiCommFree(c)
}

// ports holds the desk of each open port by its name. A port belongs to the process, which
// may accept there on a communicator of any session.
var ports sync.Map

// desk returns that of the port, if it is open here, and else that of the session, which may be nil.
func (s *Session) desk(port string) (*dynamic.Desk, error) {
	if desk, open := ports.Load(port); open {
		return desk.(*dynamic.Desk), nil
	}
	core, err := s.membership()
	if err != nil {
		return nil, err
	}
	return &core.Desk, nil
}

func mpiOpenPort(_ *Info, out address) error {
	if out == 0 {
		return nullPointer("port_name")
	}
	desk, err := (*Session).desk(nil, "")
	if err != nil {
		return err
	}
	name, err := desk.Open()
	if err == nil {
		ports.Store(name, desk)
		_, err = out.setText(name, limit("MPI_MAX_PORT_NAME"), "port_name")
	}
	return err
}

func mpiClosePort(name string) error {
	desk, err := (*Session).desk(nil, name)
	if err != nil {
		return err
	}
	ports.Delete(name)
	return desk.ClosePort(name)
}

// portCall reads the arguments of MPI_Comm_accept or MPI_Comm_connect that count only at the root.
func portCall(name address, in *Info) func() (dynamic.Target, error) {
	return func() (target dynamic.Target, err error) {
		if name == 0 {
			return target, fault.New(fault.Port, "port_name is a null pointer")
		}
		if text, ok := in.hints().Get("timeout"); ok {
			seconds, err := strconv.ParseFloat(text, 32)
			if target.Timeout = time.Duration(seconds * float64(time.Second)); err != nil || target.Timeout <= 0 {
				return target, fault.New(fault.InfoValue, "timeout is %q, and not a positive number of seconds", text)
			}
		}
		target.Port = name.text()
		return target, nil
	}
}

func mpiCommAccept(name address, in *Info, root int, c *Comm) (*Comm, error) {
	var port string
	if c.Rank() == root && name != 0 {
		port = name.text()
	}
	desk, err := c.session.desk(port)
	if err != nil {
		return nil, err
	}
	return c.made(desk.Accept(forever, c.Comm, root, portCall(name, in)))
}

func mpiCommConnect(name address, in *Info, root int, c *Comm) (*Comm, error) {
	desk, err := c.session.desk("")
	if err != nil {
		return nil, err
	}
	return c.made(desk.Connect(forever, c.Comm, root, portCall(name, in)))
}

func mpiCommJoin(fd int) (*Comm, error) {
	core, err := coreSession()
	if err != nil {
		return nil, err
	}
	joined, err := dynamic.Join(forever, core.Self, fd)
	if self := comms.find(commConstants.out(stdCommSelf)); self != nil {
		return self.made(joined, err)
	}
	made, _ := newComm(nil, joined, nil, nil) // it fails only for a handler
	return made, err
}

// programOf describes one program of a spawn. Its arguments end with a null pointer.
func programOf(command, arguments address, ranks int, in *Info) (dynamic.Program, error) {
	if command == 0 {
		return dynamic.Program{}, nullPointer("command")
	}
	hint := func(key string) string {
		value, _ := in.hints().Get(key)
		return value
	}
	p := dynamic.Program{
		Args: []string{command.text()}, Ranks: ranks, Dir: hint("wdir"), Path: filepath.SplitList(hint("path")),
		Hosts: cmp.Or(hint("hosts"), hint("host")), HostFile: hint("hostfile"),
	}
	for i := 0; arguments != 0 && arguments.pointerAt(i) != 0; i++ {
		p.Args = append(p.Args, arguments.pointerAt(i).text())
	}
	return p, nil
}

// pointerAt reads an element of an array of pointers.
func (a address) pointerAt(i int) address { return address((a + address(8*i)).get(8)) }

func mpiCommSpawn(command, arguments address, ranks int, in *Info, root int, c *Comm, codes array) (*Comm, error) {
	return c.spawn(root, codes, func() ([]dynamic.Program, error) {
		p, err := programOf(command, arguments, ranks, in)
		return []dynamic.Program{p}, err
	})
}

func mpiCommSpawnMultiple(count int, commands, arguments address, ranks, hints array, root int, c *Comm, codes array) (*Comm, error) {
	return c.spawn(root, codes, func() (programs []dynamic.Program, err error) {
		if err := cmp.Or(ranks.check(count), hints.check(count), array{start: commands, name: "commands"}.check(count)); err != nil {
			return nil, err
		}
		for i := range count {
			var own address
			if arguments != 0 {
				own = arguments.pointerAt(i)
			}
			in, errInfo := infos.getOrNull(hints.get(i), hints.element(i))
			p, err := programOf(commands.pointerAt(i), own, ranks.get(i), in)
			if err := cmp.Or(errInfo, err); err != nil {
				return nil, err
			}
			programs = append(programs, p)
		}
		return programs, nil
	})
}

// spawn starts all the processes or none. After a failure only the root knows how many
// codes there are to store.
func (c *Comm) spawn(root int, codes array, programs func() ([]dynamic.Program, error)) (*Comm, error) {
	desk, err := c.session.desk("")
	if err != nil {
		return nil, err
	}
	asked, code := 0, stdSuccess
	command := filepath.Join(filepath.Dir(bridge.Path()), "..", "bin", "tutti")
	core, err := desk.Spawn(forever, c.Comm, root, command, func() ([]dynamic.Program, error) {
		list, err := programs()
		for _, p := range list {
			asked += max(p.Ranks, 0)
		}
		return list, err
	})
	if err == nil {
		asked = core.Peers()
	} else {
		code = classConstants.out(stdErrSpawn)
	}
	for i := 0; i < asked && codes.start != 0; i++ {
		codes.set(i, code)
	}
	return c.made(core, err)
}
