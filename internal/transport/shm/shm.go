// Package shm connects the processes of a host through one nameless file, which holds
// the lanes of package ring and every other block that they share. A block's id is its
// offset. The file has no name, so nothing outlives the last process that holds it.
package shm

import (
	"context"
	"fmt"
	"math/bits"
	"os"
	"strconv"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/group"
	"github.com/tutti-mpi/tutti/internal/sys"
	"github.com/tutti-mpi/tutti/internal/transport"
	"github.com/tutti-mpi/tutti/internal/transport/ring"
)

// version covers this layout, ring's, and the engine's frames and boards.
const version = 1

// preface starts the file, and the seats follow it.
type preface struct {
	version    uint32
	quota      uint32 // the processors that the creator's cgroups allow
	departures atomic.Uint32
	attached   atomic.Uint32
	_          [112]byte
	end        atomic.Uint64 // of the part of the file that has been handed out
	_          [120]byte
	processors [len(unix.CPUSet{})]atomic.Uint64 // the union of the members' affinity masks
}

func rosterBytes(members int) int {
	return int(unsafe.Sizeof(preface{})) + members*int(unsafe.Sizeof(ring.Seat{}))
}

// Create makes the file for a host with the given number of members.
func Create(members int) (*os.File, error) {
	fd, err := unix.MemfdCreate("tutti", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, fault.New(fault.NoMem, "creating shared memory: %w", err)
	}
	h := &host{file: os.NewFile(uintptr(fd), "shared memory")}
	block, err := h.reserve(0, rosterBytes(members))
	if err != nil {
		h.file.Close()
		return nil, err
	}
	defer h.Unmap(block)
	p := (*preface)(unsafe.Pointer(&block.Bytes[0]))
	p.version, p.quota = version, uint32(sys.CPUQuota())
	p.end.Store(wholePages(len(block.Bytes)))
	return h.file, nil
}

// Transport is a member's view of the host.
type Transport struct {
	*ring.Transport
	host    *host
	preface *preface
}

// Attach takes over the file and joins the host as the member of index self.
func Attach(file *os.File, members *group.Group, self int) (transport.Transport, error) {
	// A lock belongs to an open file description. The one that came over the socket is
	// shared by all members, so each opens its own.
	own, err := os.OpenFile("/proc/self/fd/"+strconv.Itoa(int(file.Fd())), os.O_RDWR, 0)
	if err != nil {
		file.Close()
		return nil, fault.New(fault.Other, "reopening shared memory: %w", err)
	}
	h := &host{file: file, presence: own, seat: self, seats: members.Size()}
	if err := h.attach(members.Size(), self); err != nil {
		_ = h.Release()
		return nil, err
	}
	roster := ring.Roster{
		Departures: &h.preface.departures,
		Seats:      unsafe.Slice((*ring.Seat)(unsafe.Pointer(&h.roster.Bytes[unsafe.Sizeof(preface{})])), members.Size()),
	}
	t := &Transport{ring.New(h, roster, members, self), h, h.preface}
	if int(h.preface.attached.Add(1)) == members.Size() {
		sys.WakeAll(&h.preface.attached)
	}
	return t, nil
}

// Processors waits until every member has attached, and returns how many processors they
// may use together. All members get the same answer.
func (t *Transport) Processors(ctx context.Context) (int, error) {
	for {
		attached := t.preface.attached.Load()
		if int(attached) == t.Members() {
			break
		}
		if ctx.Err() != nil {
			return 0, fault.New(fault.Other, "only %d of this host's %d ranks came: %w", attached, t.Members(), context.Cause(ctx))
		}
		sys.SleepWhile(&t.preface.attached, attached, 100*time.Millisecond)
	}
	count := 0
	for i := range t.preface.processors {
		count += bits.OnesCount64(t.preface.processors[i].Load())
	}
	t.host.spread.Store(t.Members() >= 2*count)
	return min(count, int(t.preface.quota)), nil
}

// host implements ring.Host.
type host struct {
	file        *os.File
	presence    *os.File // locks this member's byte, which the kernel unlocks when it dies
	seat, seats int
	spread      atomic.Bool
	yields      atomic.Uint32
	roster      transport.Block
	preface     *preface
}

func (h *host) attach(members, self int) (err error) {
	if h.roster, err = h.Map(0, rosterBytes(members)); err != nil {
		return err
	}
	h.preface = (*preface)(unsafe.Pointer(&h.roster.Bytes[0]))
	if h.preface.version != version {
		return fault.New(fault.Other, "the host's first rank uses shared-memory format %d, and this one %d: use one release of Tutti", h.preface.version, version)
	}
	if err := unix.FcntlFlock(h.presence.Fd(), unix.F_OFD_SETLK, byteOf(self)); err != nil {
		return fault.New(fault.Other, "taking seat %d in shared memory: %w", self, err)
	}
	var allowed unix.CPUSet
	if unix.SchedGetaffinity(0, &allowed) != nil {
		allowed.Fill() // the machine has more processors than a CPUSet holds
	}
	for i, word := range allowed {
		h.preface.processors[i].Or(uint64(word))
	}
	return nil
}

func byteOf(member int) *unix.Flock_t {
	return &unix.Flock_t{Type: unix.F_WRLCK, Start: int64(member), Len: 1}
}

func (h *host) Alive(member int) bool {
	lock := byteOf(member)
	return unix.FcntlFlock(h.file.Fd(), unix.F_OFD_GETLK, lock) != nil || lock.Type != unix.F_UNLCK
}

func (h *host) Release() error {
	h.Unmap(h.roster)
	h.presence.Close()
	if err := h.file.Close(); err != nil {
		return fmt.Errorf("closing shared memory: %w", err)
	}
	return nil
}

func (*host) Name() string                      { return "shm" }
func (*host) Sleep(armed *atomic.Uint32)        { sys.SleepWhile(armed, 1, 0) }
func (*host) Rouse(_ int, armed *atomic.Uint32) { sys.WakeAll(armed) }

// Yield also keeps the members spread evenly when they take turns on the processors. The
// slowest processor sets the pace, and the kernel is slow to move threads that only yield.
func (h *host) Yield() {
	const checkEvery = 256
	if h.spread.Load() && h.yields.Add(1)%checkEvery == 0 {
		sys.GoHome(h.seat, h.seats)
	}
	sys.Yield()
}
