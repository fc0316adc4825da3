package handler

import "github.com/tutti-mpi/tutti/internal/reduce"

// An Op is a reduction operation.
type Op struct {
	object
	*reduce.Op
}

func defineOps() { ops.define(opConstants.out(stdSum), &Op{Op: reduce.Sum}) }
