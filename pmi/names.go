package pmi

import "strconv"

// A NameOp is an operation on the job's [Directory].
type NameOp int

// The first three operations are those behind MPI_Publish_name and its kin.
const (
	Publish NameOp = iota
	Lookup
	Unpublish
	// Meet waits until Count ranks have come with the same name, and gives them a fresh number.
	Meet
	// Start is for the launcher, not the directory: rank Count asks for the encoded [Spawn]
	// in Port. The reply's value is empty, or says why not.
	Start
)

// A NameRequest must be applied to the job's one [Directory].
type NameRequest struct {
	Host, ID   int
	Op         NameOp
	Name, Port string
	Count      int
}

// A NameReply must be given to [Server.FinishName] on its host.
type NameReply struct {
	Host, ID int
	Value    string
	OK       bool
}

// A Directory holds what a job keeps in one place: its service names, and the
// meetings of some of its ranks. The zero value is empty.
type Directory struct {
	ports    map[string]string
	meetings map[string][]NameReply
	met      int
}

// Apply carries out a request, and returns the replies that are now due. It
// refuses to publish a name that exists, and to look up or unpublish one that does not.
func (d *Directory) Apply(r NameRequest) []NameReply {
	if d.ports == nil {
		d.ports, d.meetings = map[string]string{}, map[string][]NameReply{}
	}
	reply := NameReply{Host: r.Host, ID: r.ID}
	reply.Value, reply.OK = d.ports[r.Name]
	switch r.Op {
	case Publish:
		if reply.OK = !reply.OK && r.Port != ""; reply.OK {
			d.ports[r.Name] = r.Port
		}
	case Unpublish:
		delete(d.ports, r.Name)
	case Meet:
		return d.meet(r.Name, r.Count, reply)
	}
	return []NameReply{reply}
}

func (d *Directory) meet(name string, count int, reply NameReply) []NameReply {
	present := append(d.meetings[name], reply)
	if d.meetings[name] = present; len(present) < count {
		return nil
	}
	delete(d.meetings, name)
	d.met++
	for i := range present {
		present[i].Value, present[i].OK = strconv.Itoa(d.met), true
	}
	return present
}

func (s *Server) askName(r NameRequest, answer func(value string, ok bool)) {
	s.lastNameID++
	r.Host, r.ID = s.job.Host, s.lastNameID
	s.nameWaiters[r.ID] = answer
	s.emit(r)
}

// FinishName answers a [NameRequest]. It ignores replies for other hosts.
func (s *Server) FinishName(r NameReply) {
	if answer := s.nameWaiters[r.ID]; answer != nil && r.Host == s.job.Host {
		delete(s.nameWaiters, r.ID)
		answer(r.Value, r.OK)
	}
}
