package handler

import (
	"os"

	"github.com/tutti-mpi/tutti/capi/bridge"
)

// A Comm is a communicator.
type Comm struct {
	attributed
	errorPolicy
}

func (c *Comm) answer() (rank, size int) { return 0, 1 }
func (c *Comm) verdict() verdict         { return verdict{} }

// A Session is a session.
type Session struct {
	object
	errorPolicy
}

func (s *Session) verdict() verdict { return verdict{} }

// A Message is a matched message.
type Message struct{ object }

// A Request is a request.
type Request struct{ object }

var requests table[Request, *Request]

func rankLabel() string { return "" }
func abortJob(code int) { bridge.Exit(code) }

// Exit runs as the process exits.
func Exit() { _ = os.Stderr }
