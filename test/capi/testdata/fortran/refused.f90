! A nonblocking reduction cannot take a section with gaps.
program main
  use mpi_f08
  implicit none
  integer, asynchronous :: values(6) = 0
  type(MPI_Request) :: request
  call MPI_Init()
  call MPI_Iallreduce(MPI_IN_PLACE, values(::2), 3, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, request)
end program
