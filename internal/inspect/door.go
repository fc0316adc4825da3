package inspect

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tutti-mpi/tutti/internal/wire"
)

// Launcher is the rank of a launcher's door.
const Launcher = -1

const (
	maxRequest = 32 << 20
	maxAnswer  = 1 << 30
	// MaxPatience bounds a visit, whatever it asks for.
	MaxPatience = time.Minute
)

// A Request asks a door for the states of ranks.
type Request struct {
	Job      string
	Ranks    []int // none: the door's own rank
	Patience time.Duration
	Brief    bool // only the Waits matter, without their sites
}

// A Handler answers requests, several at once, and returns soon after ctx ends.
type Handler func(context.Context, Request) []Rank

// JobID returns the public name of a job, given a text that its processes share. It is all
// letters, and so never a pid.
func JobID(seed string) string {
	const letters = "bcdfghjkmnpqrstvwxz"
	sum := sha256.Sum256([]byte("tutti job " + seed))
	id := sum[:10]
	for i, b := range id {
		id[i] = letters[int(b)%len(letters)]
	}
	return string(id)
}

// An Address is a door on this host. The name of its socket says all this, so that a
// stopped process can be listed too.
type Address struct {
	Job             string
	Rank, Size, Pid int
	Opened          time.Time
	socket          string
}

func doorPrefix() string { return "tutti-job/" + strconv.Itoa(os.Geteuid()) + "/" }

// A Door is a local socket through which this process's user can inspect it. Until
// somebody does, it costs a descriptor and a parked goroutine.
type Door struct {
	listener *wire.Socket
	ctx      context.Context
	cancel   context.CancelFunc
	running  sync.WaitGroup
}

// Open opens a door. A job runs without one if the kernel refuses.
func Open(job string, rank, size int, answer Handler) *Door {
	d := new(Door)
	d.ctx, d.cancel = context.WithCancel(context.Background())
	// The last part keeps another user from taking the name first.
	name := fmt.Sprintf("%s%s/%d/%d/%d/%d/%x", doorPrefix(), job, rank, size, os.Getpid(), time.Now().UnixMicro(), rand.Uint64())
	var err error
	if d.listener, err = wire.ListenLocal(name); err != nil {
		return d
	}
	d.running.Go(func() {
		for backoff := new(wire.Backoff); ; {
			if s, err := d.listener.AcceptLocal(); err == nil {
				d.running.Go(func() { d.serve(s, local{s}, answer) })
			} else if d.ctx.Err() != nil || !backoff.Pause(d.ctx) {
				return
			}
		}
	})
	return d
}

// Visit answers a rank of another host, which has proved that it is of this world, for the
// ranks of this one.
func (d *Door) Visit(conn *wire.Conn) {
	if conn.In == nil {
		conn.Close()
		return
	}
	d.running.Go(func() { d.serve(conn.Socket, conn, Here) })
}

// A line carries whole messages.
type line interface {
	SendMessage([]byte) error
	ReceiveMessage(limit int) ([]byte, error)
}

type local struct{ *wire.Socket }

func (l local) SendMessage(message []byte) error { return l.SendLocal(message, nil) }

func (l local) ReceiveMessage(limit int) ([]byte, error) {
	message, file, err := l.ReceiveLocal(limit)
	file.Close()
	return message, err
}

func (d *Door) serve(s *wire.Socket, l line, answer Handler) {
	defer s.Close()
	ctx, cancel := context.WithTimeout(d.ctx, 2*MaxPatience)
	defer cancel()
	defer s.Until(ctx)()
	message, err := l.ReceiveMessage(maxRequest)
	if err != nil {
		return
	}
	var ranks []Rank
	if request, err := Decode[Request](message); err == nil {
		request.Patience = min(request.Patience, MaxPatience)
		ranks = answer(ctx, request)
	}
	_ = l.SendMessage(Encode(ranks)) // the visitor may have given up
}

func converse(ctx context.Context, s *wire.Socket, l line, request Request) ([]Rank, error) {
	defer s.Close()
	defer s.Until(ctx)()
	if err := l.SendMessage(Encode(request)); err != nil {
		return nil, err
	}
	message, err := l.ReceiveMessage(maxAnswer)
	if err != nil {
		return nil, err
	}
	return Decode[[]Rank](message)
}

// Close closes the door, and ends the visits.
func (d *Door) Close() {
	if d.cancel(); d.listener != nil {
		d.listener.Close()
	}
	d.running.Wait()
}

// Doors lists this user's doors in this network namespace, oldest first. It disturbs no process.
func Doors() ([]Address, error) {
	table, err := os.ReadFile("/proc/net/unix")
	return parseDoors(string(table), doorPrefix()), err
}

func parseDoors(table, prefix string) (doors []Address) {
	const listening = " 00010000 " // __SO_ACCEPTCON, in the flags
	for row := range strings.Lines(table) {
		head, name, _ := strings.Cut(strings.TrimSuffix(row, "\n"), " @"+prefix)
		parts := strings.Split(name, "/")
		if len(parts) != 6 || !strings.Contains(head, listening) {
			continue
		}
		var n [4]int
		var failed error
		for i := range n {
			var err error
			n[i], err = strconv.Atoi(parts[i+1])
			failed = cmp.Or(failed, err)
		}
		if failed == nil && n[0] >= Launcher && n[0] < n[1] && n[1] > 0 && n[1] <= maxRanks {
			doors = append(doors, Address{parts[0], n[0], n[1], n[2], time.UnixMicro(int64(n[3])), prefix + name})
		}
	}
	slices.SortFunc(doors, func(a, b Address) int { return cmp.Or(a.Opened.Compare(b.Opened), strings.Compare(a.socket, b.socket)) })
	doors = slices.Compact(doors)
	// A process that holds several worlds of one launch has a door for each.
	seen := map[Address]int{}
	for i, d := range doors {
		key := Address{Job: d.Job, Rank: d.Rank}
		if seen[key]++; seen[key] > 1 {
			doors[i].Job += "." + strconv.Itoa(seen[key])
		}
	}
	return doors
}

const maxRanks = 1 << 22
