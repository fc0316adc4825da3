package mpi

import (
	"cmp"
	"context"
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/core/session"
	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/engine"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/setting"
	"github.com/tutti-mpi/tutti/tool"
)

// Config changes how a session starts. Its zero value takes everything from the environment.
type Config struct {
	// Getenv supplies the TUTTI_ settings and the launcher's variables. Nil means [os.Getenv].
	Getenv func(name string) string
	// BsendLimit bounds the bytes of buffered messages that are waiting to go, counting 96
	// for each beside its data. Zero means 1 GiB.
	BsendLimit int
	// Tools wrap the session's calls, outermost first, and lie inside those of TUTTI_TOOLS.
	Tools []tool.Tool

	// Join is a ticket, or the "host:port" at which the members of a world meet without a
	// launcher. An address also needs Size and Secret. This field and the next seven take the
	// place of the variables TUTTI_JOIN, TUTTI_WORLD and so on, unless they are zero.
	Join string
	// World tells apart the worlds that meet at one address.
	World string
	// Size is the number of members.
	Size int
	// Rank is the rank to ask for, as in new(3). Without one, ranks are handed out so that
	// those of a host are adjacent.
	Rank *int
	// Attempt counts the restarts of the world. Members of different attempts never meet.
	Attempt int
	// Secret has at least 16 bytes, and serves Join and NameServer.
	Secret string
	// Name is how other ranks find this one; see [Session.RankOf].
	Name string
	// NameServer is the "host:port" of a server that shares published names between jobs.
	NameServer string

	// AllGather, if set, forms the world through the framework that hosts its members. It
	// must give own, a short printable text with no secret in it, to every member, and return
	// the texts of all in one order, which becomes that of the ranks. Init calls it twice.
	AllGather func(ctx context.Context, own string) ([]string, error)
}

const defaultBsendLimit = 1 << 30

// A Session is one rank of one world. It is safe for use from any goroutine.
type Session struct {
	core        *session.Session
	world, self Comm
	buffered    engine.Pool
	tools       *tool.Chain // or nil
}

// Init joins the world that the configuration or TUTTI_JOIN describes, or else the job of the
// launcher that started this process, or else a world of one. The configuration may be nil.
// The context bounds the start only.
func Init(ctx context.Context, cfg *Config) (*Session, error) {
	var c Config
	if cfg != nil {
		c = *cfg
	}
	if c.BsendLimit < 0 {
		return nil, fault.In("Init", "", fault.New(fault.Arg, "BsendLimit is %d", c.BsendLimit))
	}
	env := c.environment()
	listed, err := tool.Choose(setting.Tools{
		ToolNames: setting.ToolList(env("TUTTI_TOOLS")), ProfileFile: env("TUTTI_PROFILE"), TraceFile: env("TUTTI_TRACE"),
	}, nil)
	if err != nil {
		return nil, fault.In("Init", "", err)
	}
	core, err := c.open(ctx)
	if err != nil {
		return nil, fault.In("Init", "", err)
	}
	s := &Session{core: core, buffered: engine.Pool{Limit: c.BsendLimit}}
	if c.BsendLimit == 0 {
		s.buffered.Limit = defaultBsendLimit
	}
	s.world, s.self = Comm{core.World, s}, Comm{core.Self, s}
	s.tools = tool.NewChain(core, append(listed, c.Tools...), nil)
	core.Engine.Tools = unsafe.Pointer(s.tools)
	return s, nil
}

// World returns the communicator of all the ranks.
func (s *Session) World() *Comm { return &s.world }

// Self returns the communicator of this rank alone.
func (s *Session) Self() *Comm { return &s.self }

// AppNum returns which part of a launcher's command line, counting from 0 between its
// colons, started this rank, or -1 if the launcher does not say.
func (s *Session) AppNum() int { return s.core.AppNum }

// Abort asks the launcher to end the whole job with an exit code. It returns, since this
// package never ends a process; without a launcher it does nothing.
func (s *Session) Abort(code int) { s.core.Abort(code, "") }

// Close leaves the world. It waits for buffered and freed sends to go, and for nothing
// else; calls still pending fail with [ErrSession]. To the launcher and the other ranks,
// a process that exits without Close has failed.
func (s *Session) Close() error {
	failed := s.tools.Close()
	return fault.In("Close", "", cmp.Or(s.core.Close(), failed))
}

// Alloc returns n zeroed elements in memory that the ranks on this host can reach directly,
// so that a large message to or from it is copied once instead of twice. The garbage
// collector does not manage this memory: it stays valid until [Free], even after Close.
func Alloc[T any](s *Session, n int) ([]T, error) {
	t, err := allocatable[T](n)
	if err != nil {
		return nil, fault.In("Alloc", "", err)
	}
	bytes, err := s.core.Engine.Alloc(n * t.Size())
	if err != nil {
		return nil, fault.In("Alloc", "", err)
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(bytes))), n), nil
}

// allocatable returns the datatype of T, if there can be n of it.
func allocatable[T any](n int) (*datatype.Type, error) {
	t, err := datatype.Of[T]()
	if err == nil && (n < 0 || n > (1<<62)/max(t.Size(), 1)) {
		err = fault.New(fault.Count, "%d elements cannot be allocated", n)
	}
	return t, err
}

// Free releases a slice from [Alloc]. Using it afterwards crashes the program.
func Free[T any](s *Session, buf []T) error {
	return fault.In("Free", "", s.core.Engine.Free(unsafe.Pointer(unsafe.SliceData(buf))))
}
