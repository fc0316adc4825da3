! Times 8-byte operations from Fortran and from C (twin.c), in alternating batches of one
! job of two ranks. BINDING is the module, and REQUEST its type of request.
program fbench
  use BINDING
  implicit none
  integer, parameter :: rounds = 101, times = 2000
  character(9), parameter :: names(4) = [character(9) :: 'pingpong', 'exchange', 'allreduce', 'self']
  double precision, asynchronous :: out(1), in(1)
  double precision :: c(rounds), fortran(rounds)
  integer :: rank, kind, round, ierr

  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  do kind = 1, size(names)
    do round = 1, rounds
      c(round) = batch(.true.)
      fortran(round) = batch(.false.)
    end do
    if (rank == 0) print '(a, "  C", f7.1, " ns  Fortran", f7.1, " ns  Fortran/C", f6.3)', &
      names(kind), median(c), median(fortran), median(fortran / c)
  end do
  call MPI_Finalize(ierr)
contains
  double precision function batch(in_c)
    logical, intent(in) :: in_c
    external loop_c
    out = round
    in = 0
    call MPI_Barrier(MPI_COMM_WORLD, ierr)
    batch = MPI_Wtime()
    if (in_c) then
      call loop_c(kind, times, rank, out, in)
    else
      call loop
    end if
    batch = (MPI_Wtime() - batch) * 1d9 / times
    if (in(1) /= round) error stop 'wrong data'
  end function

  subroutine loop
    REQUEST :: requests(2)
    integer :: i, peer
    peer = 1 - rank
    do i = 1, times
      select case (kind)
      case (1)
        if (rank == 0) call MPI_Send(out, 1, MPI_DOUBLE_PRECISION, peer, 0, MPI_COMM_WORLD, ierr)
        call MPI_Recv(in, 1, MPI_DOUBLE_PRECISION, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierr)
        if (rank == 1) call MPI_Send(out, 1, MPI_DOUBLE_PRECISION, peer, 0, MPI_COMM_WORLD, ierr)
      case (2)
        call MPI_Irecv(in, 1, MPI_DOUBLE_PRECISION, peer, 0, MPI_COMM_WORLD, requests(1), ierr)
        call MPI_Isend(out, 1, MPI_DOUBLE_PRECISION, peer, 0, MPI_COMM_WORLD, requests(2), ierr)
        call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, ierr)
      case (3)
        call MPI_Allreduce(out, in, 1, MPI_DOUBLE_PRECISION, MPI_MAX, MPI_COMM_WORLD, ierr)
      case (4)
        call MPI_Send(out, 1, MPI_DOUBLE_PRECISION, rank, 0, MPI_COMM_WORLD, ierr)
        call MPI_Recv(in, 1, MPI_DOUBLE_PRECISION, rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierr)
      end select
    end do
  end subroutine

  double precision function median(values)
    double precision, intent(in) :: values(:)
    integer :: i
    median = minval(values, [(2 * count(values <= values(i)) > size(values), i = 1, size(values))])
  end function
end program
