! Starts itself, and checks the arguments that arrive.
program main
  use mpi
  implicit none
  integer :: ierr, parent, children, rank, codes(2)
  character(500) :: self(2)
  character(8) :: words(2, 3), word

  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  call MPI_Comm_get_parent(parent, ierr)
  if (parent /= MPI_COMM_NULL) then
    call get_command_argument(command_argument_count(), word)
    if (command_argument_count() == 0) word = 'none'
    call MPI_Send(word, len(word), MPI_CHARACTER, 0, command_argument_count(), parent, ierr)
    call MPI_Comm_disconnect(parent, ierr)
  else
    call get_command_argument(0, self(1))
    self(2) = self(1)
    words(1, :) = [character(8) :: ' one', 'two 2', '']
    words(2, :) = [character(8) :: 'three', '', 'unread']
    call MPI_Comm_spawn_multiple(2, self, words, [1, 1], [MPI_INFO_NULL, MPI_INFO_NULL], 0, MPI_COMM_WORLD, children, codes, ierr)
    call expect(0, 2, 'two 2')
    call expect(1, 1, 'three')
    call MPI_Comm_disconnect(children, ierr)
    call MPI_Comm_spawn(self(1), [character(8) :: ' one', ''], 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, children, codes, ierr)
    call expect(0, 1, 'one')
    call MPI_Comm_disconnect(children, ierr)
    call MPI_Comm_spawn(self(1), MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, MPI_COMM_WORLD, children, MPI_ERRCODES_IGNORE, ierr)
    call expect(0, 0, 'none')
    call MPI_Comm_disconnect(children, ierr)
    if (rank == 0) print '(a)', 'passed'
  end if
  call MPI_Finalize(ierr)
contains
  subroutine expect(child, count, last)
    integer :: child, count, status(MPI_STATUS_SIZE)
    character(*) :: last
    if (rank /= 0) return
    call MPI_Recv(word, len(word), MPI_CHARACTER, child, MPI_ANY_TAG, children, status, ierr)
    call check(status(MPI_TAG) == count .and. word == last, last)
  end subroutine
end program

include 'check.inc'
