package inproc_test

import (
	"testing"

	"github.com/tutti-mpi/tutti/internal/group"
	"github.com/tutti-mpi/tutti/internal/transport"
	"github.com/tutti-mpi/tutti/internal/transport/inproc"
	"github.com/tutti-mpi/tutti/internal/transport/transporttest"
)

func TestConformance(t *testing.T) {
	transporttest.Run(t, func(_ *testing.T, n int) (transports []transport.Transport) {
		for _, local := range inproc.New(group.Range(0, 1, n)) {
			transports = append(transports, local)
		}
		return transports
	})
}
