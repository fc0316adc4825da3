// Package misuse must fail to compile on exactly the lines that say "refused".
package misuse

import "github.com/tutti-mpi/tutti/mpi"

type point struct{ x, y float64 }

func apply[T any](_ []T, _ mpi.Op[T]) {}

func _() {
	apply([]float64{}, mpi.Sum)
	apply([]mpi.Loc[float32]{}, mpi.MaxLoc)
	apply([]point{}, mpi.Sum)                                   // refused
	apply([]bool{}, mpi.Prod)                                   // refused
	apply([]complex128{}, mpi.Max)                              // refused
	apply([]float64{}, mpi.Band)                                // refused
	apply([]float64{}, mpi.Lor)                                 // refused
	apply([]int{}, mpi.MinLoc)                                  // refused
	apply([]mpi.Loc[int]{}, mpi.Min)                            // refused
	apply([]int32{}, mpi.Sum[int64])                            // refused
	apply([]int8{}, mpi.NewOp(func(a, _ int) int { return a })) // refused
	_ = mpi.Reducer[int8](mpi.Sum[int64]())                     // refused
}
