package pmi

// A NameOp is an operation on the job's table of service names.
type NameOp int

// The operations behind MPI_Publish_name, MPI_Lookup_name and MPI_Unpublish_name.
const (
	Publish NameOp = iota
	Lookup
	Unpublish
)

// A NameRequest must be applied to the job's one [Names] table, and the result
// given to [Server.FinishName] with the same ID.
type NameRequest struct {
	ID            int
	Op            NameOp
	Service, Port string
}

// Names maps a job's service names to ports.
type Names map[string]string

// Apply carries out a request. It fails for publishing a name that exists, and
// for looking up or unpublishing one that does not.
func (n Names) Apply(r NameRequest) (port string, ok bool) {
	port, exists := n[r.Service]
	switch {
	case r.Op == Publish && !exists && r.Port != "":
		n[r.Service] = r.Port
		return r.Port, true
	case r.Op == Publish:
		return "", false
	case r.Op == Unpublish:
		delete(n, r.Service)
	}
	return port, exists
}

func (s *Server) askName(op NameOp, service, port string, answer func(port string, ok bool)) {
	s.lastNameID++
	s.nameWaiters[s.lastNameID] = answer
	s.emit(NameRequest{s.lastNameID, op, service, port})
}

// FinishName answers the [NameRequest] with the given ID.
func (s *Server) FinishName(id int, port string, ok bool) {
	if answer := s.nameWaiters[id]; answer != nil {
		delete(s.nameWaiters, id)
		answer(port, ok)
	}
}
