package tool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/tutti-mpi/tutti/internal/core/comm"
	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/engine"
	"github.com/tutti-mpi/tutti/internal/fault"
)

const (
	mostFindings = 20
	mostPending  = 256   // further requests are not watched, since every call looks at each
	mostUses     = 16384 // further combinations of peer, tag and type are not compared
	shadow       = 0x636865636b
)

// A use is a kind of element that was sent or received. The sender tells the receiver of each.
type use struct {
	envelope
	kind datatype.Kind
}

type envelope struct {
	comm      comm.ID
	peer, tag int // the peer is a rank of the world
}

type pending struct {
	handle engine.Handle
	buffer datatype.Buffer
	sends  bool
	sum    uint64
	name   string
	site   uintptr
}

type checker struct {
	*Rank
	sync.Mutex
	notices  engine.Channel
	seed     maphash.Seed
	findings []string
	pending  []pending
	told     map[use]bool
	heard    map[envelope][]datatype.Kind
	received map[use]string // with a description of the first such receive
}

// Check looks for misuse of MPI, and must run on every rank. A blocking collective that
// differs from the previous rank's fails at once. The other findings are the error of closing.
func Check(r *Rank, next Handler) Handler {
	k := &checker{Rank: r, seed: maphash.MakeSeed(), told: map[use]bool{}, heard: map[envelope][]datatype.Kind{}, received: map[use]string{}}
	k.notices = engine.Channel{ID: uint64(comm.ID(0).With(shadow)), Peers: r.core.World.Local, Rank: r.Rank(), Name: "check", Incidental: true}
	r.OnClose(k.close)
	return func(c Call) error {
		if err := k.compareCollective(c); err != nil {
			return err
		}
		k.before(c)
		err := next(c)
		if err == nil {
			k.after(c)
		}
		return err
	}
}

func (k *checker) report(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); len(k.findings) < mostFindings && !slices.Contains(k.findings, text) {
		k.findings = append(k.findings, text)
	}
}

// kindOf is Opaque for data that may match any type: bytes, packed data and mixed types.
func kindOf(b datatype.Buffer) datatype.Kind {
	if b.Len() == 0 || b.Type.Kind() == datatype.KindByte || b.Type.Kind() > datatype.KindComplex256 {
		return datatype.Opaque
	}
	return b.Type.Kind()
}

func differ(a, b datatype.Kind) bool { return a != b && a != datatype.Opaque && b != datatype.Opaque }

// compareCollective passes a description of the call round a ring. Any blocking collective
// may wait for the other ranks, so a correct program cannot tell.
func (k *checker) compareCollective(c Call) error {
	f, on := c.f, c.f.Comm
	if f.Collective == "" || on == nil || on.Remote != nil || on.Check() != nil {
		return nil
	}
	own := f.Collective
	if f.Root >= 0 {
		own += fmt.Sprintf(" with root %d", f.Root)
	}
	if f.Uniform {
		own += fmt.Sprintf(" of %d bytes", f.Buffer.Len())
	}
	kind, room := datatype.Opaque, make([]byte, 256)
	if f.Uniform {
		kind = kindOf(f.Buffer)
	}
	left := (on.Rank() + on.Size() - 1) % on.Size()
	ch := &engine.Channel{ID: uint64(on.ID().With(shadow)) &^ 1, Peers: on.Local, Rank: on.Rank(), Name: on.Name(), Whole: &on.Collectives}
	status, err := on.Engine.Sendrecv(cmp.Or(f.Context, context.Background()), ch, &engine.Exchange{
		Send: datatype.Bytes(append([]byte{byte(kind)}, own...)), To: (on.Rank() + 1) % on.Size(), Recv: datatype.Bytes(room), From: left,
	})
	switch theirs := string(room[1:max(status.Bytes, 1)]); {
	case err != nil:
		return err
	case theirs != own:
		return fault.New(fault.Other, "check: this rank calls %s at %s, and rank %d calls %s", own, k.Where(k.Site(c)), left, theirs)
	case differ(kind, datatype.Kind(room[0])):
		return fault.New(fault.Type, "check: this rank calls %s with %v at %s, and rank %d has another type", own, f.Buffer.Type, k.Where(k.Site(c)), left)
	}
	return nil
}

func (k *checker) sum(b datatype.Buffer) uint64 {
	data, dense := b.Contiguous()
	if !dense {
		data = make([]byte, b.Len())
		b.Pack(data, 0)
	}
	return maphash.Bytes(k.seed, data)
}

func overlap(a, b datatype.Buffer) bool {
	x, _ := a.Contiguous()
	y, _ := b.Contiguous()
	p, q := uintptr(unsafe.Pointer(unsafe.SliceData(x))), uintptr(unsafe.Pointer(unsafe.SliceData(y)))
	return max(p, q) < min(p+uintptr(len(x)), q+uintptr(len(y)))
}

func (k *checker) forgetEnded() {
	k.pending = slices.DeleteFunc(k.pending, func(p pending) bool { return p.handle.Ended() })
}

func (k *checker) before(c Call) {
	k.Lock()
	defer k.Unlock()
	k.forgetEnded()
	f, waits := c.f, strings.Contains(c.f.Name, "Wait")
	for _, p := range k.pending {
		switch {
		case waits && p.sends && k.sum(p.buffer) != p.sum:
			k.report("the buffer of the %s at %s changed before it was complete", p.name, k.Where(p.site))
		case (!p.sends || !f.Sends) && c.Peer() >= 0 && overlap(p.buffer, f.Buffer):
			k.report("the %s at %s uses the buffer of the pending %s at %s", f.Name, k.Where(k.Site(c)), p.name, k.Where(p.site))
		}
	}
	if !f.Sends || c.Peer() < 0 {
		return
	}
	if u := (use{envelope{f.Comm.ID(), c.Peer(), f.Tag}, kindOf(f.Buffer)}); !k.told[u] {
		if len(k.told) < mostUses {
			k.told[u] = true
		}
		notice := []use{u}
		h := k.core.Engine.Isend(&k.notices, bytesOf(notice), u.peer, 0, engine.Standard)
		_ = h.Free() // the message itself reports a peer that is gone
	}
}

func bytesOf(one []use) datatype.Buffer {
	return datatype.Bytes(unsafe.Slice((*byte)(unsafe.Pointer(&one[0])), unsafe.Sizeof(one[0])))
}

func (k *checker) after(c Call) {
	k.Lock()
	defer k.Unlock()
	f := c.f
	if f.Request.Engine() != nil && len(k.pending) < mostPending {
		p := pending{handle: f.Request, buffer: f.Buffer, sends: f.Sends, name: f.Name, site: k.Site(c)}
		if p.sends {
			p.sum = k.sum(p.buffer)
		}
		k.pending = append(k.pending, p)
	}
	if !f.Sends && c.Peer() >= 0 && f.Tag >= 0 && f.Buffer.Count > 0 {
		if u := (use{envelope{f.Comm.ID(), c.Peer(), f.Tag}, kindOf(f.Buffer)}); k.received[u] == "" && len(k.received) < mostUses {
			k.received[u] = fmt.Sprintf("the %s at %s takes %v", f.Name, k.Where(k.Site(c)), f.Buffer.Type)
		}
		k.hear()
	}
}

// hear takes the notices that have come. Each is ahead of its message.
func (k *checker) hear() {
	for e, ctx := k.core.Engine, context.Background(); ; {
		match, found, _ := e.Probe(ctx, &k.notices, engine.AnySource, 0, false, true)
		if !found {
			return
		}
		notice := make([]use, 1)
		h := e.Imrecv(match, bytesOf(notice))
		_, err := h.Wait(ctx)
		u := notice[0]
		u.peer = match.Source
		if kinds := k.heard[u.envelope]; err == nil && !slices.Contains(kinds, u.kind) && (kinds != nil || len(k.heard) < mostUses) {
			k.heard[u.envelope] = append(kinds, u.kind)
		}
	}
}

func (k *checker) close() error {
	k.Lock()
	defer k.Unlock()
	k.hear()
	for u, receive := range k.received {
		if sent := k.heard[u.envelope]; sent != nil && !slices.ContainsFunc(sent, func(kind datatype.Kind) bool { return !differ(kind, u.kind) }) {
			k.report("%s, but rank %d sent only other types with tag %d", receive, u.peer, u.tag)
		}
	}
	k.forgetEnded()
	for _, p := range k.pending {
		k.report("the request of the %s at %s was never completed or freed", p.name, k.Where(p.site))
	}
	if k.findings == nil {
		return nil
	}
	return errors.New("check: " + strings.Join(k.findings, "; "))
}
