package wireup

import (
	"errors"
	"fmt"
	"net/netip"

	"github.com/tutti-mpi/tutti/internal/fault"
	"github.com/tutti-mpi/tutti/internal/wire"
)

// The talk between a host's first rank and each of its others:
//
//	member > its rank
//	first  > order, with the shared memory
//	member > report
//	first  > order to do without shared memory, if that failed anywhere
//	member > report
//	first  > last order, with the directory and the secret, or with the failure
//
// The card has carried the version.

// maxLocalMessage bounds the messages of that talk.
const maxLocalMessage = 64 << 10

// A failure is an error that can be sent, so that all ranks of a host return the same one.
type failure struct {
	class fault.Class
	text  string
}

func (f *failure) Error() string { return f.text }

// asFailure returns nil for nil.
func asFailure(err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return &failure{f.class, err.Error()}
	}
	if e, ok := errors.AsType[*fault.Error](err); ok && e.Err != nil {
		return &failure{e.Class, e.Err.Error()}
	}
	if err == nil {
		return nil
	}
	return &failure{fault.Other, err.Error()}
}

// blame says whose failure f is.
func (f *failure) blame(rank int) *failure {
	return &failure{f.class, fmt.Sprintf("rank %d: %s", rank, f.text)}
}

func (f *failure) append(b []byte) []byte {
	if f == nil {
		return wire.AppendNumber(b, int(fault.Success))
	}
	return wire.AppendBytes(wire.AppendNumber(b, int(f.class)), []byte(f.text[:min(len(f.text), maxLocalMessage/4)]))
}

func decodeFailure(d *wire.Decoder) *failure {
	if class := fault.Class(d.Number()); class != fault.Success {
		return &failure{class, string(d.Bytes())}
	}
	return nil
}

type step int

const (
	useMemory step = iota // attach to the file that comes with the order
	avoidMemory
	finish // the file, if any, is the directory
)

// An order tells a rank what to prepare.
type order struct {
	step    step
	listen  netip.Addr // where to open a TCP port, if valid
	secret  []byte
	failure *failure
	names   []byte // the world's roster
}

func (o order) encode() []byte {
	b := wire.AppendBytes(wire.AppendNumber(nil, int(o.step)), o.listen.AsSlice())
	return wire.AppendBytes(o.failure.append(wire.AppendBytes(b, o.secret)), o.names)
}

func decodeOrder(message []byte) (o order, err error) {
	d := wire.Decode(message)
	o.step = step(d.Number())
	d.Require(o.step <= finish)
	o.listen, _ = netip.AddrFromSlice(d.Bytes())
	o.secret, o.failure, o.names = d.Bytes(), decodeFailure(d), d.Bytes()
	return o, d.Finish()
}

// A report is the outcome of an order.
type report struct {
	port       uint16
	neighbours neighbours
	noMemory   *failure // TCP can make up for it
	failure    *failure
	name       string
}

func (r report) encode() []byte {
	b := wire.AppendNumber(nil, int(r.port))
	b = wire.AppendBytes(wire.AppendBytes(b, []byte(r.neighbours.left)), []byte(r.neighbours.right))
	return wire.AppendBytes(r.failure.append(r.noMemory.append(b)), []byte(r.name))
}

func decodeReport(message []byte) (report, error) {
	d := wire.Decode(message)
	r := report{decodePort(d), neighbours{string(d.Bytes()), string(d.Bytes())}, decodeFailure(d), decodeFailure(d), string(d.Bytes())}
	return r, d.Finish()
}
