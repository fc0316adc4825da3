package pmi

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"
)

// PMIx commands.
const (
	pmixJobInfo    = 0
	pmixAbort      = 1
	pmixCommit     = 2
	pmixFence      = 3
	pmixGet        = 4
	pmixFinalize   = 5
	pmixPublish    = 6
	pmixLookup     = 7
	pmixUnpublish  = 8
	pmixRegister   = 13
	pmixDeregister = 14
	pmixJobControl = 18
	pmixConstruct  = 24
	pmixDestruct   = 28
)

// PMIx status codes.
const (
	pmixOK           = 0
	pmixExists       = -11
	pmixUnreachable  = -25
	pmixNotFound     = -46
	pmixNotSupported = -47
)

// Scopes of committed data.
const (
	scopeLocal  = 1
	scopeRemote = 2
	scopeGlobal = 3
)

const (
	pmixAllRanks   = -2
	maxPMIxHello   = 4 << 10
	maxPMIxMessage = 64 << 20
)

// pmixCommits holds a rank's committed pairs by scope, still encoded.
type pmixCommits struct {
	done    bool
	byScope [scopeGlobal + 1][]byte
}

type pmixState struct {
	jobInfo []byte // built for the first client
	gets    []pendingGet
}

// A pendingGet waits for a local rank's commit, or for the fence that brings a remote one's.
type pendingGet struct {
	exchangeX
	rank int
}

// An exchangeX is a PMIx request that awaits its reply.
type exchangeX struct {
	server *Server
	conn   *Conn
	tag    int
}

func (x exchangeX) send(body packer) {
	header := packer(nil).u32(0).u32(x.tag).u32(len(body)).u32(0)
	if len(body) < 4<<10 {
		x.server.emit(Reply{x.conn, append(header, body...)})
		return
	}
	x.server.emit(Reply{x.conn, header})
	x.server.emit(Reply{x.conn, body}) // all clients share the job's description
}

func statusBody(status int) packer    { return packer(nil).item().u32(status) }
func (x exchangeX) status(status int) { x.send(statusBody(status)) }

// Environ returns the variables that lead every PMIx client on the host to a
// server listening on the given port of 127.0.0.1. Each also needs PMIX_RANK.
func (j Job) Environ(port int) []string {
	environ := []string{
		"PMIX_NAMESPACE=" + j.Name,
		"PMIX_SERVER_URI3=tutti.0;tcp4://127.0.0.1:" + strconv.Itoa(port),
		"PMIX_HOSTNAME=" + j.HostNames[j.Host],
		"PMIX_SECURITY_MODE=native",
		"PMIX_GDS_MODULE=hash",
		"PMIX_BFROP_BUFFER_TYPE=PMIX_BFROP_BUFFER_NON_DESC",
		"OMPI_MCA_schizo=ompi", // Open MPI 4 ignores the server without it
	}
	if j.Crowded {
		environ = append(environ, "OMPI_MCA_mpi_oversubscribe=1")
	}
	return environ
}

// serveX handles one PMIx message.
func (s *Server) serveX(c *Conn, data []byte) (int, error) {
	if len(data) < pmixHeaderSize {
		return 0, nil
	}
	order, limit := binary.ByteOrder(binary.BigEndian), uint32(maxPMIxMessage)
	if c.member == nil {
		order, limit = binary.NativeEndian, maxPMIxHello
	}
	length := order.Uint32(data[8:])
	if length > limit {
		return 0, protocolError("a PMIx message of %d bytes exceeds the limit of %d", length, limit)
	}
	end := pmixHeaderSize + int(length)
	if len(data) < end {
		return 0, nil
	}
	body := &unpacker{data: data[pmixHeaderSize:end]}
	if c.member == nil {
		return end, s.hello(c, body)
	}
	return end, s.sessionX(exchangeX{s, c, int(order.Uint32(data[4:]))}, body)
}

func (s *Server) hello(c *Conn, u *unpacker) error {
	u.terminated()  // security mode
	u.take(u.i32()) // a credential that the client merely asserts
	kind := u.uint(1)
	name, rank := u.terminated(), u.i32()
	u.terminated() // library version
	encoding := u.terminated()
	m := s.byRank[rank]
	if u.bad || kind != 0 || name != s.job.Name || m == nil || encoding != "v3" {
		return protocolError("not the PMIx hello of a rank on this host")
	}
	if c.member = m; !s.begin(c) {
		s.emit(Reply{c, packer(nil).u32(pmixUnreachable)})
		return nil
	}
	s.emit(Scratch{})
	s.emit(Reply{c, packer(nil).u32(pmixOK).u32(rank)})
	return nil
}

func (s *Server) sessionX(x exchangeX, u *unpacker) (err error) {
	m := x.conn.member
	command := u.item().uint(1)
	if u.bad || !x.conn.inSession() {
		return protocolError("a PMIx message has no command, or no session")
	}
	name := "other"
	switch command {
	case pmixJobInfo:
		name = "job-info"
		x.send(s.jobInfo())
	case pmixCommit:
		name, err = "commit", s.commit(x, u)
	case pmixFence:
		name, err = "fence", s.fenceX(x, u)
	case pmixGet:
		name, err = "get", s.getX(x, u)
	case pmixAbort:
		name = "abort"
		code := u.item().i32()
		s.emit(Abort{m.rank, code, u.item().str()})
		x.status(pmixOK)
	case pmixFinalize:
		name = "finalize"
		s.end(x.conn)
		x.status(pmixOK)
	case pmixJobControl:
		s.jobControl(x, u)
	case pmixPublish:
		s.nameX(x, u, Publish)
	case pmixLookup:
		s.nameX(x, u, Lookup)
	case pmixUnpublish:
		s.nameX(x, u, Unpublish)
	case pmixConstruct:
		s.constructGroup(x, u)
	case pmixRegister, pmixDestruct:
		x.status(pmixOK)
	case pmixDeregister: // has no reply
	default:
		x.status(pmixNotSupported)
	}
	s.requests["pmix-"+name]++
	return err
}

// jobInfo describes the job and every rank in it.
func (s *Server) jobInfo() packer {
	if s.pmix.jobInfo != nil {
		return s.pmix.jobInfo
	}
	job, size := s.job, len(s.job.Hosts)
	peers := make([]string, len(s.members))
	for i, m := range s.members {
		peers[i] = strconv.Itoa(m.rank)
	}
	p := packer(nil).item().str(job.Name).
		pairU32("pmix.job.size", size).
		pairU32("pmix.max.size", max(size, job.Universe)).
		pairU32("pmix.univ.size", max(size, job.Universe)).
		pairU32("pmix.num.nodes", len(job.HostNames)).
		pairU32("pmix.job.napps", s.appNum(size-1)+1).
		pairU32("pmix.local.size", len(s.members)).
		pairString("pmix.lpeers", strings.Join(peers, ",")).
		pairString("pmix.tmpdir", job.TempDir).
		pairString("pmix.nsdir", job.TempDir)
	if job.Crowded {
		p = append(p.pair("pmix.ndosub", typeBool), 1)
	}
	onHost := make([]int, len(job.HostNames))
	var blob packer
	for rank, host := range job.Hosts {
		blob = blob[:0].item().u32(rank).
			pairU16("pmix.lrank", onHost[host]).
			pairU16("pmix.nrank", onHost[host]).
			pairU32("pmix.appnum", s.appNum(rank)).
			pairU32("pmix.nodeid", host).
			pairString("pmix.hname", job.HostNames[host])
		onHost[host]++
		p = p.pair("pmix.pblob", typeBytes).bytes(blob)
	}
	s.pmix.jobInfo = p
	return p
}

// remoteKey is where the key space keeps what a rank committed for other hosts.
func remoteKey(rank int) string { return reservedPrefix + "x" + strconv.Itoa(rank) }

func (s *Server) commit(x exchangeX, u *unpacker) error {
	m := x.conn.member
	for len(u.data) > 0 {
		scope := u.item().uint(1)
		u.item().uint(1) // buffer type
		pairs := u.take(u.size())
		if u.bad || scope < scopeLocal || scope > scopeGlobal {
			return protocolError("a PMIx commit is malformed")
		}
		// Some clients send their earlier pairs again; of two equal keys the later counts.
		earlier := m.commits.byScope[scope]
		m.commits.byScope[scope] = append(earlier, bytes.TrimPrefix(pairs, earlier)...)
	}
	m.commits.done = true
	if len(s.job.HostNames) > 1 {
		s.fresh[remoteKey(m.rank)] = string(m.commits.byScope[scopeRemote]) + string(m.commits.byScope[scopeGlobal])
	}
	x.status(pmixOK)
	s.answerGets()
	return nil
}

func (s *Server) getX(x exchangeX, u *unpacker) error {
	name, rank := u.item().str(), u.item().i32()
	if u.bad {
		return protocolError("a PMIx get is malformed")
	}
	immediate, ok := u.infos()["pmix.immediate"]
	get := pendingGet{x, rank}
	switch {
	case name != s.job.Name || rank < 0 || rank >= len(s.job.Hosts):
		x.status(pmixNotFound)
	case s.answer(get):
	case ok && immediate.enabled() || rank == x.conn.member.rank:
		x.status(pmixNotFound)
	default:
		s.pmix.gets = append(s.pmix.gets, get)
	}
	return nil
}

func (s *Server) answerGets() { s.pmix.gets = slices.DeleteFunc(s.pmix.gets, s.answer) }

// answer replies to a get, unless the data may yet arrive.
func (s *Server) answer(get pendingGet) bool {
	blob := packer(nil).item().str(s.job.Name).u32(get.rank)
	if m := s.byRank[get.rank]; m != nil {
		if !m.commits.done {
			return false
		}
		blob = append(append(blob, m.commits.byScope[scopeLocal]...), m.commits.byScope[scopeGlobal]...)
	} else if pairs, ok := s.store[remoteKey(get.rank)]; ok {
		blob = append(blob, pairs...)
	} else if get.conn.member.fence != nil {
		return false
	} else {
		get.status(pmixNotFound)
		return true
	}
	get.send(statusBody(pmixOK).item().bytes(blob))
	return true
}

// jobControl serves the one request that Open MPI makes: to remove files at the end.
func (s *Server) jobControl(x exchangeX, u *unpacker) {
	u.list(func() { u.str(); u.i32() })
	infos, status := u.infos(), pmixNotSupported
	for _, key := range []string{"pmix.reg.cleanup", "pmix.reg.cleanupdir"} {
		if paths, ok := infos[key]; ok {
			for path := range strings.SplitSeq(paths.text, ",") {
				s.emit(Cleanup{path})
			}
			status = pmixOK
		}
	}
	x.status(status)
}
