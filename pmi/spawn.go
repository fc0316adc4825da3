package pmi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// OneHostKey is in the store of a job whose server is Tutti's, and starts new processes on
// the job's only host unless they name others.
const OneHostKey = "PMI_spawns_here"

// SpawnFlag is the argument with which a process that has no launcher runs the tutti command,
// to start one job. On the socket in descriptor 3 it sends a [Spawn], and later one more byte
// if the job may outlive it. The command writes there why the job did not begin.
const SpawnFlag = "--tutti-spawn"

// A Spawn is a request to start a new job.
type Spawn struct {
	Programs []SpawnProgram
	Preput   []Entry // what the job finds in its store
}

// A SpawnProgram is one part of such a job.
type SpawnProgram struct {
	Args  []string // the program and its arguments
	Ranks int
	Info  []Entry // such as wdir, path, host, hosts and hostfile
}

func (m *message) add(key string, index int, value string) {
	if index >= 0 {
		key += strconv.Itoa(index)
	}
	m.fields = append(m.fields, field{key, value})
}

func (m *message) addEntries(count, key, value string, entries []Entry) {
	m.add(count, -1, strconv.Itoa(len(entries)))
	for i, e := range entries {
		m.add(key, i, e.Key)
		m.add(value, i, e.Value)
	}
}

// message2 returns the request in PMI-2, in the order of fields that Slurm insists on.
func (s Spawn) message2() message {
	m := newMessage("spawn", "ncmds", strconv.Itoa(len(s.Programs)))
	m.addEntries("preputcount", "ppkey", "ppval", s.Preput)
	for _, p := range s.Programs {
		m.add("subcmd", -1, p.Args[0])
		m.add("maxprocs", -1, strconv.Itoa(p.Ranks))
		m.add("argc", -1, strconv.Itoa(len(p.Args)-1))
		for i, arg := range p.Args[1:] {
			m.add("argv", i, arg)
		}
		m.addEntries("infokeycount", "infokey", "infoval", p.Info)
	}
	return m
}

// Encode returns the request as a PMI-2 message.
func (s Spawn) Encode() ([]byte, error) {
	data := s.message2().appendFrame(nil)
	if len(data) > maxMessage {
		return nil, fmt.Errorf("the programs and their arguments take %d bytes, and PMI carries at most %d", len(data), maxMessage)
	}
	return data, nil
}

// ReadSpawn reads exactly one encoded request.
func ReadSpawn(r io.Reader) (Spawn, error) {
	var length [lengthDigits]byte
	if _, err := io.ReadFull(r, length[:]); err != nil {
		return Spawn{}, err
	}
	n, err := strconv.ParseUint(strings.TrimSpace(string(length[:])), 10, 32)
	if err != nil {
		return Spawn{}, protocolError("%q is not a length", length)
	}
	body := make([]byte, n)
	if _, err := io.ReadFull(r, body); err != nil {
		return Spawn{}, err
	}
	m, err := parseFrame(string(body))
	if err != nil {
		return Spawn{}, err
	}
	var s Spawn
	err = s.take(m)
	return s, err
}

// take adds the programs of a PMI-2 request, or the one of a PMI-1 block. It goes by the
// order of the fields, and needs neither their counts nor their numbers.
func (s *Spawn) take(m message) error {
	var p *SpawnProgram
	var key string
	for _, f := range m.fields {
		name := strings.TrimRight(f.key, "0123456789")
		if name == "subcmd" || name == "mcmd" {
			s.Programs = append(s.Programs, SpawnProgram{Args: []string{f.value}})
			p = &s.Programs[len(s.Programs)-1]
		}
		switch {
		case name == "ppkey", name == "preput_key_", name == "infokey", name == "info_key_":
			key = f.value
		case name == "ppval", name == "preput_val_":
			s.Preput = append(s.Preput, Entry{key, f.value})
		case p == nil:
		case name == "infoval", name == "info_val_":
			p.Info = append(p.Info, Entry{key, f.value})
		case name == "execname":
			p.Args[0] = f.value
		case name == "argv", name == "arg":
			p.Args = append(p.Args, f.value)
		case name == "maxprocs", name == "nprocs":
			p.Ranks, _ = strconv.Atoi(f.value)
		}
	}
	for _, p := range s.Programs {
		if p.Ranks < 1 {
			return fmt.Errorf("%.80q has no positive number of processes", p.Args[0])
		}
	}
	if p == nil {
		return errors.New("there is no program to start")
	}
	return nil
}

// blocks1 returns the request in PMI-1, which has a line for each field.
func (s Spawn) blocks1() (data []byte, err error) {
	for i, p := range s.Programs {
		m := newMessage("", "mcmd", "spawn", "nprocs", strconv.Itoa(p.Ranks), "execname", p.Args[0],
			"totspawns", strconv.Itoa(len(s.Programs)), "spawnssofar", strconv.Itoa(i+1), "argcnt", strconv.Itoa(len(p.Args)-1))
		for i, arg := range p.Args[1:] {
			m.add("arg", i+1, arg)
		}
		m.addEntries("preput_num", "preput_key_", "preput_val_", s.Preput)
		m.addEntries("info_num", "info_key_", "info_val_", p.Info)
		for _, f := range m.fields {
			if f.value == "" || strings.Contains(f.value, "\n") || len(f.key)+len(f.value)+2 >= maxValue {
				return nil, fmt.Errorf("this launcher speaks PMI-1, which cannot carry %s=%.80q: it is empty, too long, or holds a newline", f.key, f.value)
			}
			data = fmt.Appendf(data, "%s=%s\n", f.key, f.value)
		}
		data = append(data, "endcmd\n"...)
	}
	return data, nil
}

// Spawn asks the launcher to start a new job. Tutti's answers when the first of its
// processes has initialized, or none ever will.
func (c *Client) Spawn(ctx context.Context, s Spawn) error {
	data, err := s.Encode()
	want := "spawn-response"
	if !c.framed && err == nil {
		data, err = s.blocks1()
		want = "spawn_result"
	}
	if err != nil {
		return err
	}
	reply, err := c.exchange(ctx, "spawn", data, want)
	if reason := reply.text("errmsg"); reply.failed() && reason != "" {
		return errors.New(reason)
	}
	return err
}

// Universe returns how many processes the launcher has room for, or 0 if it does not say.
func (c *Client) Universe(ctx context.Context) int {
	key := "size"
	request, want := newMessage("get_universe_size"), "universe_size"
	if c.framed {
		key, request, want = "value", newMessage("info-getjobattr", "key", "universeSize"), "info-getjobattr-response"
	}
	reply, _ := c.call(ctx, request, want) // a failure has no number
	size, _ := reply.number(key)
	return max(size, 0)
}

// serveSpawn1 takes a block of a PMI-1 request, and answers the last.
func (s *Server) serveSpawn1(c *Conn, block string) error {
	if !c.inSession() {
		return protocolError("spawn came before init")
	}
	var request message
	for line := range strings.SplitSeq(block, "\n") {
		key, value, _ := strings.Cut(line, "=")
		request.add(strings.TrimSpace(key), -1, value)
	}
	err := c.spawn.take(request)
	if _, full := c.spawn.Encode(); full != nil {
		return protocolError("%v", full)
	}
	if request.text("spawnssofar") == request.text("totspawns") {
		s.askSpawn(c, err, func(refusal string) { s.status1(c, "spawn_result", strings.Join(strings.Fields(refusal), "_")) })
	}
	return nil
}

// askSpawn passes on the request that c has gathered, unless err says that it is faulty.
func (s *Server) askSpawn(c *Conn, err error, answer func(refusal string)) {
	data, full := c.spawn.Encode()
	if c.spawn, err = (Spawn{}), errors.Join(err, full); err != nil {
		answer(err.Error())
		return
	}
	s.askName(NameRequest{Op: Start, Port: string(data), Count: c.member.rank}, func(refusal string, _ bool) { answer(refusal) })
}
