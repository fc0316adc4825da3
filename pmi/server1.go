package pmi

import (
	"bytes"
	"strconv"
	"strings"
)

// serve1 handles one PMI-1 request.
func (s *Server) serve1(c *Conn, data []byte) (int, error) {
	spawn := bytes.HasPrefix(data, []byte("mcmd="))
	terminator := "\n"
	if spawn {
		terminator = "\nendcmd\n"
	}
	end := bytes.Index(data, []byte(terminator))
	if end > maxMessage || end < 0 && len(data) > maxMessage+len(terminator) {
		return 0, protocolError("a request is longer than %d bytes", maxMessage)
	}
	if end < 0 {
		return 0, nil
	}
	text := string(data[:end])
	if spawn {
		return end + len(terminator), s.serveSpawn1(c, text)
	}
	request, err := parseLine(strings.TrimRight(text, " "), "value", "message")
	if err != nil {
		return 0, err
	}
	return end + 1, s.handle1(c, request)
}

func (s *Server) reply1(c *Conn, cmd string, pairs ...string) {
	s.emit(Reply{c, newMessage(cmd, pairs...).appendLine(make([]byte, 0, 128))})
}

// status1 sends a reply that holds only success, or the refusal if there is one.
func (s *Server) status1(c *Conn, cmd, refusal string) {
	if refusal == "" {
		s.reply1(c, cmd, "rc", "0")
	} else {
		s.reply1(c, cmd, "rc", "-1", "msg", refusal)
	}
}

func (s *Server) handle1(c *Conn, request message) error {
	m := c.member
	switch {
	case m == nil && request.cmd == "initack":
		return s.identify(c, request)
	case m != nil && request.cmd == "init":
		s.init(c, request.text("pmi_version"))
	case m == nil || !c.inSession() && request.cmd != "abort" && request.cmd != "lost":
		return protocolError("%.40q came before init", request.cmd)
	default:
		if err := s.session1(c, request); err != nil {
			return err
		}
	}
	s.requests[request.cmd]++
	return nil
}

// identify serves the exchange with which a client that connected by itself learns its rank.
func (s *Server) identify(c *Conn, request message) error {
	rank, err := request.number("pmiid")
	if err != nil {
		return err
	}
	if c.member = s.byRank[rank]; c.member == nil {
		return protocolError("rank %d is not on this host", rank)
	}
	s.reply1(c, "initack")
	s.reply1(c, "set", "size", strconv.Itoa(len(s.job.Hosts)))
	s.reply1(c, "set", "rank", strconv.Itoa(rank))
	s.reply1(c, "set", "debug", "0")
	return nil
}

func (s *Server) init(c *Conn, version string) {
	switch {
	case version != "1" && version != "2":
		s.refuseInit(c, "unsupported_version")
	case !s.begin(c):
		s.refuseInit(c, refusalTaken)
	case version == "1":
		s.reply1(c, "response_to_init", "pmi_version", "1", "pmi_subversion", "1", "rc", "0")
	default:
		s.reply1(c, "response_to_init", "pmi_version", "2", "pmi_subversion", "0", "rc", "0")
		c.protocol = version2
	}
}

func (s *Server) refuseInit(c *Conn, why string) {
	s.reply1(c, "response_to_init", "pmi_version", "1", "pmi_subversion", "1", "rc", "-1", "msg", why)
}

// session1 handles a request between init and finalize.
func (s *Server) session1(c *Conn, request message) error {
	m := c.member
	switch request.cmd {
	case "get":
		if value, ok := s.get(request.text("key")); ok {
			s.reply1(c, "get_result", "rc", "0", "value", value)
		} else {
			s.status1(c, "get_result", "key_not_found")
		}
	case "put":
		s.status1(c, "put_result", s.put(request.text("key"), request.text("value")))
	case "barrier_in":
		return s.enterFence(m, func() { s.status1(c, "barrier_out", "") })
	case "get_maxes":
		s.reply1(c, "maxes", "rc", "0", "kvsname_max", strconv.Itoa(maxName),
			"keylen_max", strconv.Itoa(maxKey), "vallen_max", strconv.Itoa(maxValue))
	case "get_appnum":
		s.reply1(c, "appnum", "rc", "0", "appnum", strconv.Itoa(s.appNum(m.rank)))
	case "get_universe_size":
		size := s.job.Universe
		if size == 0 {
			size = -1
		}
		s.reply1(c, "universe_size", "rc", "0", "size", strconv.Itoa(size))
	case "get_my_kvsname":
		s.reply1(c, "my_kvsname", "rc", "0", "kvsname", s.job.Name)
	case "publish_name":
		s.name1(c, request, Publish, "publish_result")
	case "lookup_name":
		s.name1(c, request, Lookup, "lookup_result")
	case "unpublish_name":
		s.name1(c, request, Unpublish, "unpublish_result")
	case "finalize":
		s.end(c)
		s.status1(c, "finalize_ack", "")
	case "abort":
		s.abort(m, request, request.text("message"))
	case "note":
		s.note(request)
	case "lost":
		s.noteLost(m, request)
	default:
		return protocolError("unknown command %.40q", request.cmd)
	}
	return nil
}

func (s *Server) name1(c *Conn, request message, op NameOp, reply string) {
	s.askName(NameRequest{Op: op, Name: request.text("service"), Port: request.text("port")}, func(port string, ok bool) {
		switch {
		case ok && op == Lookup:
			s.reply1(c, reply, "rc", "0", "port", port)
		case ok:
			s.status1(c, reply, "")
		case op == Publish:
			s.status1(c, reply, "service_exists")
		default:
			s.status1(c, reply, "service_not_found")
		}
	})
}
