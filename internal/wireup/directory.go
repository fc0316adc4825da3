package wireup

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/tutti-mpi/tutti/internal/transport/tcp"
	"github.com/tutti-mpi/tutti/internal/wire"
)

// keySize is the size of the key in a record.
const keySize = 32

// A record is what one host tells all the others, encrypted.
type record struct {
	endpoint
	// key admits other hosts to the endpoint. The world's secret is derived from that of
	// rank 0's host.
	key   []byte
	ports []byte // of the host's ranks, in their order
	names []byte // their roster
}

func (r *record) addPort(port uint16) { r.ports = binary.LittleEndian.AppendUint16(r.ports, port) }

func (r record) encode() []byte {
	return wire.AppendBytes(wire.AppendBytes(wire.AppendBytes(r.append(nil), r.key), r.ports), r.names)
}

func decodeRecord(message []byte) (record, error) {
	d := wire.Decode(message)
	r := record{decodeEndpoint(d), d.Bytes(), d.Bytes(), d.Bytes()}
	d.Require(len(r.key) == keySize)
	return r, d.Finish()
}

// A directory says where every rank listens. It is a nameless file, one a host, that a rank
// reads only when it dials. For each rank it has an entry, which is the offset of its host's
// routes and its port, and then come the routes.
type directory struct{ file *os.File }

const entrySize = 4 + 2

// compile returns a directory's contents and the world's secret. The first record is this
// host's.
func compile(records []record, l layout) (table, secret []byte, err error) {
	type host struct {
		offset uint32
		ports  []byte
	}
	hosts := make(map[int]*host, len(records))
	table = make([]byte, l.size*entrySize)
	for _, r := range records {
		if r.first >= l.size || hosts[l.host(r.first)] != nil {
			return nil, nil, fmt.Errorf("the launcher's ring and its process mapping disagree on the host of rank %d", r.first)
		}
		if r.first == 0 {
			secret = wire.Derive(r.key, "world")
		}
		hosts[l.host(r.first)] = &host{uint32(len(table)), r.ports}
		table = wire.Site(records[0].site.Routes(r.site)).Append(table)
	}
	for rank := range l.size {
		h := hosts[l.host(rank)]
		if h == nil || len(h.ports) < 2 || secret == nil {
			return nil, nil, fmt.Errorf("no host has told the port of rank %d", rank)
		}
		entry := table[rank*entrySize:]
		binary.LittleEndian.PutUint32(entry, h.offset)
		h.ports = h.ports[copy(entry[4:entrySize], h.ports):]
	}
	return table, secret, nil
}

func newDirectory(table []byte) (*directory, error) {
	fd, err := unix.MemfdCreate("tutti-directory", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	d := &directory{os.NewFile(uintptr(fd), "the directory of ranks")}
	if _, err := d.file.Write(table); err != nil {
		d.close()
		return nil, err
	}
	return d, nil
}

func (d *directory) locate(rank int) (tcp.Address, error) {
	var entry [entrySize]byte
	if _, err := d.file.ReadAt(entry[:], int64(rank)*entrySize); err != nil {
		return tcp.Address{}, err
	}
	offset := binary.LittleEndian.Uint32(entry[:])
	var routes [1 + wire.MaxAddresses*(1+16)]byte
	if _, err := d.file.ReadAt(routes[:], int64(offset)); err != nil && !errors.Is(err, io.EOF) {
		return tcp.Address{}, err
	}
	return tcp.Address{Host: int(offset), Routes: wire.Decode(routes[:]).Site(), Port: binary.LittleEndian.Uint16(entry[4:])}, nil
}

func (d *directory) close() {
	if d != nil {
		d.file.Close()
	}
}
