! What Fortran and C (mixed.c) hand to each other.
program main
  use mpi
  implicit none
  integer :: ierr, key, rank
  integer(MPI_ADDRESS_KIND) :: value, address
  logical :: flag
  logical, external :: c_agrees
  integer, external :: c_barriers

  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  call MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, key, 0_MPI_ADDRESS_KIND, ierr)
  call MPI_Comm_set_attr(MPI_COMM_WORLD, key, 2_MPI_ADDRESS_KIND**40, ierr)
  call check(c_agrees(MPI_COMM_WORLD, key, MPI_STATUS_IGNORE, address), 'C reads what Fortran set')
  call MPI_Comm_get_attr(MPI_COMM_WORLD, key, value, flag, ierr)
  call check(flag .and. value == address, 'Fortran reads what C set')
  call MPI_Barrier(MPI_COMM_WORLD, ierr)
  call check(c_barriers() == 1, 'a tool in C sees the call')
  call MPI_Finalize(ierr)
  if (rank == 0) print '(a)', 'passed'
end program

include 'check.inc'
