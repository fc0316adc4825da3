! The module mpi_f08: typed handles, optional ierror, large counts and array sections.
module callbacks08
  use, intrinsic :: iso_c_binding
  use mpi_f08
  implicit none
contains
  subroutine add(in, inout, count, type)
    type(c_ptr), value :: in, inout
    integer :: count
    type(MPI_Datatype) :: type
    integer, pointer :: a(:), b(:)
    call c_f_pointer(in, a, [count])
    call c_f_pointer(inout, b, [count])
    if (type == MPI_INTEGER) b = a + b
  end subroutine
end module

program main
  use callbacks08
  implicit none
  integer :: rank, n, left, right, i
  integer :: cube(4, 5, 6), original(4, 5, 6)

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, n)
  left = mod(rank + n - 1, n)
  right = mod(rank + 1, n)
  original = reshape([(i, i = 1, size(cube))], shape(cube))
  call messages
  call blocking_sections
  call nonblocking_sections
  call memory
  call attributes
  call MPI_Finalize()
  if (rank == 0) print '(a)', 'passed'
contains
  subroutine messages
    type(MPI_Status) :: status
    integer(MPI_COUNT_KIND) :: count, one = 1
    integer :: got, ierr
    character(5) :: word
    ierr = -1
    call MPI_Sendrecv(rank, one, MPI_INTEGER, right, 3, got, one, MPI_INTEGER, left, 3, MPI_COMM_WORLD, status, ierr)
    call check(ierr == MPI_SUCCESS .and. got == left .and. status%MPI_SOURCE == left, 'large counts')
    call MPI_Get_count(status, MPI_BYTE, count)
    call check(count == 4, 'a large result')
    word = merge('hello', '     ', rank == 0)
    call MPI_Bcast(buffer=word, count=5, datatype=MPI_CHARACTER, root=0, comm=MPI_COMM_WORLD)
    call check(word == 'hello', 'keywords')
    call check(MPI_COMM_WORLD /= MPI_COMM_SELF, 'comparing handles')
  end subroutine

  subroutine blocking_sections
    type(MPI_Op) :: op
    integer :: want(4, 5, 6)
    cube = original
    want = original
    want(4:1:-2, 2:4, ::5) = n * want(4:1:-2, 2:4, ::5)
    call MPI_Op_create(add, .true., op)
    call MPI_Allreduce(MPI_IN_PLACE, cube(4:1:-2, 2:4, ::5), 12, MPI_INTEGER, op, MPI_COMM_WORLD)
    call check(all(cube == want), 'a reduction into a section')
  end subroutine

  ! Every count, so that each dimension is left partly filled.
  subroutine nonblocking_sections
    type(MPI_Request) :: requests(2)
    integer, asynchronous :: line(2, 18)
    integer :: want(18), count
    want = reshape(original(1:4:3, 5:1:-2, 2:4), [18])
    do count = 0, 18
      line = 0
      call MPI_Irecv(line(2, :), count, MPI_INTEGER, left, 0, MPI_COMM_WORLD, requests(1))
      call MPI_Isend(original(1:4:3, 5:1:-2, 2:4), count, MPI_INTEGER, right, 0, MPI_COMM_WORLD, requests(2))
      call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE)
      call check(all(line(2, :count) == want(:count)) .and. sum(line) == sum(want(:count)), 'part of a section')
    end do
    call check(all(requests == MPI_REQUEST_NULL), 'finished requests')
  end subroutine

  subroutine memory
    type(c_ptr) :: address
    integer, pointer :: room(:)
    integer :: size
    call MPI_Alloc_mem(4000_MPI_ADDRESS_KIND, MPI_INFO_NULL, address)
    call c_f_pointer(address, room, [1000])
    call MPI_Buffer_attach(room, 4000)
    address = c_null_ptr
    call MPI_Buffer_detach(address, size)
    call check(c_associated(address, c_loc(room)) .and. size == 4000, 'Buffer_detach')
    call MPI_Free_mem(room)
  end subroutine

  subroutine attributes
    type(MPI_Datatype) :: first, second
    integer(MPI_ADDRESS_KIND) :: value
    integer :: key
    logical :: flag
    call MPI_Type_create_keyval(MPI_TYPE_DUP_FN, MPI_TYPE_NULL_DELETE_FN, key, 0_MPI_ADDRESS_KIND)
    call MPI_Type_dup(MPI_REAL, first)
    call MPI_Type_set_attr(first, key, -5_MPI_ADDRESS_KIND)
    call MPI_Type_dup(first, second)
    call MPI_Type_get_attr(second, key, value, flag)
    call check(flag .and. value == -5, 'a copied attribute')
  end subroutine
end program

include 'check.inc'
