! Every rank sends synchronously to the next, which hangs.
program ring
  use mpi_f08
  integer :: rank, ranks

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  call MPI_Ssend(rank, 1, MPI_INTEGER, mod(rank + 1, ranks), 0, MPI_COMM_WORLD)
  call MPI_Finalize()
end program
