package naming

import (
	"context"
	"errors"
	"hash/fnv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tutti-mpi/tutti/internal/core/comm"
	"github.com/tutti-mpi/tutti/internal/datatype"
	"github.com/tutti-mpi/tutti/internal/engine"
	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/rendezvous"
)

// The tag of a request says which of a rank's tables it is for. A reply's tag is the ID of
// its request, and is never 0.
const (
	homeTable = iota
	ownTable
)

// canvassPause spaces out the rounds of a wait for a name whose home has left.
const canvassPause = 20 * time.Millisecond

// A job is the table of names that the ranks of a world keep between them.
type job struct {
	engine            *engine.Engine
	requests, replies engine.Channel
	lastID            atomic.Uint32

	rings     atomic.Int32 // since the answering goroutine last looked; 0 if there is none
	answering sync.WaitGroup

	mu     sync.Mutex
	tables [2]rendezvous.Names
}

func (j *job) start(e *engine.Engine, ch engine.Channel) {
	j.engine, j.requests, j.replies = e, ch, ch
	j.replies.ID |= 1
	e.OnArrival(&j.requests, func() {
		if j.rings.Add(1) == 1 {
			j.answering.Go(j.answer)
		}
	})
}

func (j *job) size() int { return j.requests.Peers.Size() }

// ask carries out a request.
func (j *job) ask(ctx context.Context, q rendezvous.NameRequest) (rendezvous.NameReply, error) {
	hash := fnv.New32a()
	hash.Write([]byte(q.Name))
	reply, err := j.call(ctx, int(hash.Sum32()%uint32(j.size())), homeTable, q)
	if errors.Is(err, fault.ProcFailed) {
		return j.askOwners(ctx, q)
	}
	if err == nil && q.Op != rendezvous.Lookup && reply.Outcome == rendezvous.Done {
		j.note(q)
	}
	return reply, err
}

// note applies a change to this rank's record of its own names.
func (j *job) note(q rendezvous.NameRequest) rendezvous.NameReply {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.tables[ownTable].Apply(rendezvous.Client(j.requests.Rank), q)[0].Message.(rendezvous.NameReply)
}

// askOwners does without the name's home, at the cost of a message to every rank.
func (j *job) askOwners(ctx context.Context, q rendezvous.NameRequest) (rendezvous.NameReply, error) {
	if q.Op != rendezvous.Lookup {
		// Claiming first lets two who publish at once both fail, but never both succeed.
		reply := j.note(q)
		if q.Op != rendezvous.Publish || reply.Outcome != rendezvous.Done {
			return reply, nil
		}
		entries, _, err := j.canvass(ctx, q.Name)
		if err != nil || len(entries) > 1 {
			j.note(rendezvous.NameRequest{Op: rendezvous.Unpublish, Name: q.Name})
			reply.Outcome = rendezvous.Taken
		}
		return reply, err
	}
	for {
		entries, left, err := j.canvass(ctx, q.Name)
		if err != nil || len(entries) >= q.Least {
			return rendezvous.NameReply{Entries: entries}, err
		}
		if left < max(q.Least, 2) {
			return rendezvous.NameReply{}, fault.New(fault.ProcFailed, "too few ranks are left for %q to appear", q.Name[1:])
		}
		select {
		case <-ctx.Done():
			return rendezvous.NameReply{}, canceled(ctx)
		case <-time.After(canvassPause):
		}
	}
}

// canvass asks every rank whether it holds a name, and counts those that are left.
func (j *job) canvass(ctx context.Context, name string) (entries []rendezvous.Entry, left int, err error) {
	for rank := range j.size() {
		reply, err := j.call(ctx, rank, ownTable, rendezvous.NameRequest{Op: rendezvous.Lookup, Name: name})
		if err == nil {
			entries, left = append(entries, reply.Entries...), left+1
		} else if !errors.Is(err, fault.ProcFailed) {
			return nil, 0, err
		}
	}
	return entries, left, nil
}

// call puts a request to one rank.
func (j *job) call(ctx context.Context, rank, table int, q rendezvous.NameRequest) (rendezvous.NameReply, error) {
	q.ID = 1 + int(j.lastID.Add(1)%comm.MaxTag)
	j.post(&j.requests, rank, table, q)
	match, _, err := j.engine.Probe(ctx, &j.replies, rank, q.ID, true, true)
	if err != nil {
		if q.Least > 0 {
			j.post(&j.requests, rank, table, rendezvous.NameRequest{ID: q.ID, Op: rendezvous.Cancel, Name: q.Name})
		}
		return rendezvous.NameReply{}, err
	}
	return take[rendezvous.NameReply](j.engine, match)
}

// post sends a message without waiting. If that fails, the rank has gone.
func (j *job) post(ch *engine.Channel, rank, tag int, m rendezvous.Message) {
	sent := j.engine.Isend(ch, datatype.Bytes(rendezvous.Encode(m)), rank, tag, engine.Standard)
	_ = sent.Free()
}

// take receives a message that a probe has found.
func take[M rendezvous.Message](e *engine.Engine, match engine.Match) (m M, err error) {
	data := make([]byte, match.Bytes)
	received := e.Imrecv(match, datatype.Bytes(data))
	if _, err := received.Wait(context.Background()); err != nil {
		return m, err
	}
	message, _ := rendezvous.Decode(data)
	m, ok := message.(M)
	if !ok {
		return m, fault.New(fault.Other, "rank %d sent a malformed message about names", match.Source)
	}
	return m, nil
}

// answer serves the requests that have come, and returns.
func (j *job) answer() {
	defer j.engine.Rest()
	for rings := j.rings.Load(); rings > 0; rings = j.rings.Add(-rings) {
		for {
			match, found, _ := j.engine.Probe(context.Background(), &j.requests, engine.AnySource, engine.AnyTag, false, true)
			if !found {
				break
			}
			if q, err := take[rendezvous.NameRequest](j.engine, match); err == nil && match.Tag <= ownTable {
				j.apply(&j.tables[match.Tag], match.Source, q)
			}
		}
	}
}

func (j *job) apply(table *rendezvous.Names, from int, q rendezvous.NameRequest) {
	j.mu.Lock()
	// Sharing checks nobody, or a name that all ranks take would cost the square of the job.
	if q.Op == rendezvous.Lookup || q.Op == rendezvous.Publish {
		for _, owner := range table.Owners(q.Name) {
			if j.hasLeft(int(owner)) {
				table.Drop(owner)
			}
		}
	}
	sends := table.Apply(rendezvous.Client(from), q)
	j.mu.Unlock()
	for _, send := range sends {
		j.post(&j.replies, int(send.To), send.Message.(rendezvous.NameReply).ID, send.Message)
	}
}

// hasLeft looks for a reply that never comes, which is an error only if the rank has gone.
func (j *job) hasLeft(rank int) bool {
	_, _, err := j.engine.Probe(context.Background(), &j.replies, rank, 0, false, false)
	return err != nil
}
