! The module mpi: each kind of argument that needs converting.
module callbacks
  use mpi
  implicit none
  integer :: raised = 0, freed = 0
  integer(MPI_ADDRESS_KIND) :: deleted = 0
contains
  subroutine note_error(comm, code)
    integer :: comm, code, ierr
    if (comm == MPI_COMM_SELF) call MPI_Error_class(code, raised, ierr)
  end subroutine

  subroutine note_delete(comm, key, value, extra, ierr)
    integer :: comm, key, ierr
    integer(MPI_ADDRESS_KIND) :: value, extra
    deleted = value + extra
    ierr = MPI_SUCCESS
  end subroutine

  subroutine query(extra, status, ierr)
    integer(MPI_ADDRESS_KIND) :: extra
    integer :: status(MPI_STATUS_SIZE), ierr
    call MPI_Status_set_elements(status, MPI_INTEGER, int(extra), ierr)
  end subroutine

  subroutine release(extra, ierr)
    integer(MPI_ADDRESS_KIND) :: extra
    integer :: ierr
    freed = freed + 1
    ierr = MPI_SUCCESS
  end subroutine

  subroutine cancel(extra, complete, ierr)
    integer(MPI_ADDRESS_KIND) :: extra
    logical :: complete
    integer :: ierr
    ierr = merge(MPI_ERR_OTHER, MPI_SUCCESS, complete)
  end subroutine
end module

program main
  use callbacks
  implicit none
  integer :: ierr, rank, n

  call MPI_Init(ierr)
  call MPI_Comm_rank(comm=MPI_COMM_WORLD, rank=rank, ierror=ierr)
  call MPI_Comm_size(MPI_COMM_WORLD, n, ierr)
  call strings
  call attributes
  call requests
  call addresses
  call topologies
  call window
  call errors
  call MPI_Finalize(ierr)
  if (rank == 0) print '(a)', 'passed'
contains
  subroutine strings
    integer :: info, length
    character(8) :: value
    logical :: flag
    call MPI_Info_create(info, ierr)
    call MPI_Info_set(info, '  key ', ' a b  ', ierr)
    call MPI_Info_get(info, 'key', len(value), value, flag, ierr)
    call check(flag .and. value == 'a b', 'blanks are trimmed')
    call MPI_Info_get(info, 'other', len(value), value, flag, ierr)
    call check(.not. flag .and. value == 'a b', 'a missing key leaves the value')
    length = 0
    call MPI_Info_get_string(info, 'key', length, value, flag, ierr)
    call check(length == 3 .and. value == 'a b', 'the length alone')
    length = 1
    call MPI_Info_get_string(info, 'key', length, value, flag, ierr)
    call check(length == 3 .and. value == 'a', 'a value cut short')
    call MPI_Info_free(info, ierr)
    call check(info == MPI_INFO_NULL, 'a freed handle')
  end subroutine

  subroutine attributes
    integer(MPI_ADDRESS_KIND), parameter :: large = 2_MPI_ADDRESS_KIND**40
    integer(MPI_ADDRESS_KIND) :: value, extra = 3
    integer :: key, dup
    logical :: flag
    call MPI_Comm_create_keyval(MPI_COMM_DUP_FN, note_delete, key, extra, ierr)
    call MPI_Comm_set_attr(MPI_COMM_WORLD, key, large, ierr)
    call MPI_Comm_dup(MPI_COMM_WORLD, dup, ierr)
    call MPI_Comm_delete_attr(MPI_COMM_WORLD, key, ierr)
    call check(deleted == large + 3, 'the delete callback')
    call MPI_Comm_get_attr(dup, key, value, flag, ierr)
    call check(flag .and. value == large, 'a copy outlives its original')
    call MPI_Comm_free(dup, ierr)
  end subroutine

  subroutine requests
    integer :: all(3), indices(3), statuses(MPI_STATUS_SIZE, 3), count
    integer(MPI_ADDRESS_KIND) :: extra = 9
    all = MPI_REQUEST_NULL
    call MPI_Grequest_start(query, release, cancel, extra, all(3), ierr)
    call MPI_Cancel(all(3), ierr)
    call MPI_Grequest_complete(all(3), ierr)
    call MPI_Waitsome(3, all, count, indices, statuses, ierr)
    call check(count == 1 .and. indices(1) == 3 .and. freed == 1, 'Waitsome')
    call MPI_Get_count(statuses(:, 1), MPI_INTEGER, count, ierr)
    call check(count == 9, 'the query callback')
  end subroutine

  subroutine addresses
    integer, volatile :: value
    integer :: type, size
    integer(MPI_ADDRESS_KIND) :: address(1)
    value = rank + 40
    call MPI_Get_address(value, address(1), ierr)
    call MPI_Type_create_struct(1, [1], address, [MPI_INTEGER], type, ierr)
    call MPI_Type_commit(type, ierr)
    call MPI_Bcast(MPI_BOTTOM, 1, type, 0, MPI_COMM_WORLD, ierr)
    call check(value == 40, 'MPI_BOTTOM')
    call check(MPI_Aint_diff(MPI_Aint_add(address(1), 4_8), address(1)) == 4, 'address arithmetic')
    call MPI_Sizeof(address, size, ierr)
    call check(size == 8, 'Sizeof')
  end subroutine

  subroutine topologies
    integer :: comm, dims(2), coords(2), in, out
    logical :: periods(2), weighted
    call MPI_Cart_create(MPI_COMM_WORLD, 2, [n, 1], [.false., .true.], .false., comm, ierr)
    call MPI_Cart_get(comm, 2, dims, periods, coords, ierr)
    call check(all(periods .eqv. [.false., .true.]) .and. coords(1) == rank, 'logical arrays')
    call MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 1, [rank], MPI_UNWEIGHTED, 1, [rank], MPI_UNWEIGHTED, &
      MPI_INFO_NULL, .false., comm, ierr)
    call MPI_Dist_graph_neighbors_count(comm, in, out, weighted, ierr)
    call check(in == 1 .and. .not. weighted, 'MPI_UNWEIGHTED')
  end subroutine

  subroutine window
    integer, volatile :: memory(2)
    integer :: win
    integer(MPI_ADDRESS_KIND) :: value, address
    logical :: flag
    call MPI_Win_create(memory, 8_8, 4, MPI_INFO_NULL, MPI_COMM_WORLD, win, ierr)
    call MPI_Win_fence(0, win, ierr)
    call MPI_Put(rank, 1, MPI_INTEGER, mod(rank + 1, n), 1_8, 1, MPI_INTEGER, win, ierr)
    call MPI_Win_fence(0, win, ierr)
    call check(memory(2) == mod(rank + n - 1, n), 'Put')
    call MPI_Get_address(memory, address, ierr)
    call MPI_Win_get_attr(win, MPI_WIN_BASE, value, flag, ierr)
    call check(value == address, 'MPI_WIN_BASE')
    call MPI_Win_get_attr(win, MPI_WIN_SIZE, value, flag, ierr)
    call check(value == 8, 'MPI_WIN_SIZE')
    call MPI_Win_get_attr(win, MPI_WIN_DISP_UNIT, value, flag, ierr)
    call check(value == 4, 'MPI_WIN_DISP_UNIT')
    call MPI_Win_free(win, ierr)
  end subroutine

  subroutine errors
    integer :: handler, code, length
    character(MPI_MAX_ERROR_STRING) :: text
    call MPI_Comm_create_errhandler(note_error, handler, ierr)
    call MPI_Comm_set_errhandler(MPI_COMM_SELF, handler, ierr)
    call MPI_Send(rank, 1, MPI_INTEGER, 77, 0, MPI_COMM_SELF, code)
    call check(code /= MPI_SUCCESS .and. raised == MPI_ERR_RANK, 'an error handler')
    call MPI_Error_string(code, text, length, ierr)
    call check(length == len_trim(text) .and. index(text, '77') > 0, 'Error_string')
  end subroutine
end program

include 'check.inc'
