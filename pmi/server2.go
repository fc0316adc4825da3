package pmi

import "strconv"

// threadKey marks a request and its reply in a client with several threads.
const threadKey = "thrid" //nolint:misspell // the protocol's word

// serve2 handles one PMI-2 request.
func (s *Server) serve2(c *Conn, data []byte) (int, error) {
	n, err := frameLength(data)
	if n == 0 {
		return 0, err
	}
	request, err := parseFrame(string(data[lengthDigits:n]))
	if err != nil {
		return 0, err
	}
	if !c.inSession() {
		return 0, protocolError("%.40q came after the session's end", request.cmd)
	}
	return n, s.session2(exchange2{s, c, request})
}

// An exchange2 is a PMI-2 request that awaits its reply.
type exchange2 struct {
	server  *Server
	conn    *Conn
	request message
}

func (x exchange2) send(rc string, pairs ...string) {
	reply := newMessage(x.request.cmd + "-response")
	if thread, ok := x.request.lookup(threadKey); ok {
		reply.fields = append(reply.fields, field{threadKey, thread})
	}
	reply.fields = append(append(reply.fields, field{"rc", rc}), newMessage("", pairs...).fields...)
	x.server.emit(Reply{x.conn, reply.appendFrame(nil)})
}

func (x exchange2) reply(pairs ...string) { x.send("0", pairs...) }

func (x exchange2) status(refusal string) {
	if refusal == "" {
		x.reply()
	} else {
		x.send("-1", "errmsg", refusal)
	}
}

func (x exchange2) found(value string, ok bool) {
	if ok {
		x.reply("found", "TRUE", "value", value)
	} else {
		x.reply("found", "FALSE")
	}
}

func (s *Server) session2(x exchange2) (err error) {
	m, request := x.conn.member, x.request
	key := request.text("key")
	switch request.cmd {
	case "fullinit":
		fields := []string{"pmi-version", "2", "pmi-subversion", "0", "rank", strconv.Itoa(m.rank),
			"size", strconv.Itoa(len(s.job.Hosts)), "appnum", strconv.Itoa(s.appNum(m.rank)),
			"debugged", "FALSE", "pmiverbose", "FALSE"}
		if s.job.Spawned {
			fields = append(fields, "spawner-jobid", "parent")
		}
		x.reply(fields...)
	case "job-getid":
		x.reply("jobid", s.job.Name)
	case "kvs-put":
		x.status(s.put(key, request.text("value")))
	case "kvs-get":
		x.found(s.get(key))
	case "kvs-fence":
		err = s.enterFence(m, func() { x.reply() })
	case "info-getjobattr":
		x.found(s.jobAttr(key))
	case "info-putnodeattr":
		s.putNodeAttr(key, request.text("value"))
		x.reply()
	case "info-getnodeattr":
		if value, ok := s.nodeAttrs[key]; ok || request.text("wait") != "TRUE" {
			x.found(value, ok)
		} else {
			s.attrWaiters[key] = append(s.attrWaiters[key], func(value string) { x.found(value, true) })
		}
	case "ring":
		err = s.enterRing(m, ringEntry{Segment{1, request.text("ring-left"), request.text("ring-right")}, func(n Neighbours) {
			x.reply("ring-count", strconv.Itoa(n.Position), "ring-left", n.Left, "ring-right", n.Right)
		}})
	case "name-publish":
		s.name2(x, Publish)
	case "name-lookup":
		s.name2(x, Lookup)
	case "name-unpublish":
		s.name2(x, Unpublish)
	case "finalize":
		s.end(x.conn)
		x.reply()
		x.conn.protocol = version1 // for the script's next program
	case "abort":
		s.abort(m, request, request.text("msg"))
	case "note":
		s.note(request)
	case "lost":
		s.noteLost(m, request)
	case "spawn":
		s.askSpawn(x.conn, x.conn.spawn.take(request), x.status)
	default:
		x.status("unsupported_command")
		return nil
	}
	s.requests[request.cmd]++
	return err
}

func (s *Server) jobAttr(key string) (string, bool) {
	switch key {
	case "universeSize":
		return strconv.Itoa(s.job.Universe), s.job.Universe > 0
	case MappingKey, deadKey:
		return s.get(key)
	}
	return "", false
}

func (s *Server) putNodeAttr(key, value string) {
	s.nodeAttrs[key] = value
	for _, answer := range s.attrWaiters[key] {
		answer(value)
	}
	delete(s.attrWaiters, key)
}

func (s *Server) name2(x exchange2, op NameOp) {
	s.askName(NameRequest{Op: op, Name: x.request.text("name"), Port: x.request.text("port")}, func(port string, ok bool) {
		switch {
		case ok && op == Lookup:
			x.reply("found", "TRUE", "value", port, "port", port) // Slurm's client reads value, MPICH's port
		case ok:
			x.reply()
		case op == Publish:
			x.status("service_exists")
		default:
			x.status("service_not_found")
		}
	})
}
