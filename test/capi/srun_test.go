package capi_test

import (
	"context"
	"testing"
	"time"

	"github.com/tutti-mpi/tutti/test/cluster"
)

func TestSrunStartsCPrograms(t *testing.T) {
	c := cluster.New(t, 2)
	c.StartSlurm(4)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	for _, layout := range []string{"block", "cyclic"} {
		pass(t, c.Command(ctx, cluster.Head, "srun", "--mpi=pmi2", "-N2", "-n3", "-m", layout, compile(t, "mpicc", "programs/pt2pt.c")))
	}
}
