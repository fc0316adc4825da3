package wireup

import (
	"fmt"
	"net/netip"
	"os"

	"github.com/tutti-mpi/tutti/internal/transport/multicast"
)

// station returns the multicast station of a rank that has joined, or nil on one host.
func (s *seat) station(note func(text string)) *multicast.Station {
	if s.hosts == 1 {
		return nil
	}
	rank, size, directory := s.rank, s.size, s.directory
	config := multicast.Config{
		Self: rank, Secret: s.secret, Note: note,
		Forbidden: !s.settings.Allows("multicast"), Hops: s.settings.MulticastTTL, Patience: s.settings.MulticastTimeout,
		Routes: func(peer int) []netip.Addr {
			if peer >= size {
				return nil
			}
			address, _ := directory.locate(peer) // TCP reports a failure
			return address.Routes
		},
	}
	if s.settings.Log {
		config.Log = func(text string) { fmt.Fprintf(os.Stderr, "tutti: rank %d: %s\n", rank, text) }
	}
	return &multicast.Station{Config: config}
}
