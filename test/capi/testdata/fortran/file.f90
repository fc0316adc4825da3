! Files, whose handles are pointers in C, and the callbacks that come with them.
module file_callbacks
  use, intrinsic :: iso_c_binding
  use mpi_f08
  implicit none
  type(MPI_File) :: blamed = MPI_FILE_NULL
contains
  subroutine note_error(file, code)
    type(MPI_File) :: file
    integer :: code
    if (code /= MPI_SUCCESS) blamed = file
  end subroutine

  subroutine scale(user, type, count, stored, position, extra, ierror)
    type(c_ptr), value :: user, stored
    type(MPI_Datatype) :: type
    integer :: count, ierror
    integer(MPI_OFFSET_KIND) :: position
    integer(MPI_ADDRESS_KIND) :: extra
    integer, pointer :: from(:), to(:)
    call c_f_pointer(user, from, [position + count])
    call c_f_pointer(stored, to, [count])
    to = int(extra) * from(position + 1:)
    ierror = merge(MPI_SUCCESS, MPI_ERR_TYPE, type == MPI_INTEGER)
  end subroutine

  subroutine measure(type, extent, extra, ierror)
    type(MPI_Datatype) :: type
    integer(MPI_ADDRESS_KIND) :: extent, extra, lower
    integer :: ierror
    call MPI_Type_get_extent(type, lower, extent, ierror)
  end subroutine
end module

program main
  use file_callbacks
  implicit none
  type(MPI_File) :: file
  type(MPI_Errhandler) :: handler
  type(MPI_Datatype) :: etype, filetype
  type(MPI_Request) :: request
  integer(MPI_OFFSET_KIND) :: at, start = 0
  integer :: rank, ierr
  integer, asynchronous :: got(4) = 0
  character(500) :: self
  character(MPI_MAX_DATAREP_STRING) :: datarep

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL)
  call MPI_Register_datarep('scaled', MPI_CONVERSION_FN_NULL, scale, measure, 10_MPI_ADDRESS_KIND)
  call get_command_argument(0, self)
  call MPI_File_open(MPI_COMM_WORLD, trim(self) // '.data   ', MPI_MODE_CREATE + MPI_MODE_RDWR + MPI_MODE_DELETE_ON_CLOSE, &
    MPI_INFO_NULL, file)
  call MPI_File_set_view(file, start, MPI_INTEGER, MPI_INTEGER, 'scaled', MPI_INFO_NULL)
  call MPI_File_get_view(file, at, etype, filetype, datarep)
  call check(datarep == 'scaled', 'the name of a representation')

  at = 2 * rank
  call MPI_File_write_at_all(file, at, [rank + 1, 7], 2, MPI_INTEGER, MPI_STATUS_IGNORE)
  call MPI_File_iread_at(file, at, got(::2), 2, MPI_INTEGER, request)
  call MPI_Wait(request, MPI_STATUS_IGNORE)
  call check(all(got == [10 * (rank + 1), 0, 70, 0]), 'converted data')

  call MPI_File_create_errhandler(note_error, handler)
  call MPI_File_set_errhandler(file, handler)
  call MPI_File_seek(file, start - 1, MPI_SEEK_SET, ierr)
  call check(ierr /= MPI_SUCCESS .and. blamed == file .and. file /= MPI_FILE_NULL, 'an error handler')
  call MPI_File_close(file)
  call check(file == MPI_FILE_NULL, 'a closed file')
  call MPI_Finalize()
  if (rank == 0) print '(a)', 'passed'
end program

include 'check.inc'
