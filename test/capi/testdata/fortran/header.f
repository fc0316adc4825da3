! mpif.h in fixed form, with the routines of MPI-1.
      program header
      implicit none
      include 'mpif.h'
      integer ierr, rank, n, left, right, got, i, key, dup, op, pair
      integer status(MPI_STATUS_SIZE), requests(2), value, extent
      integer lengths(2), offsets(2), types(2)
      double precision x(3), start
      logical flag
      character*(MPI_MAX_OBJECT_NAME) name
      external larger, negate

      call MPI_Init(ierr)
      start = MPI_Wtime()
      call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
      call MPI_Comm_size(MPI_COMM_WORLD, n, ierr)
      left = mod(rank + n - 1, n)
      right = mod(rank + 1, n)

      requests(1) = MPI_REQUEST_NULL
      call MPI_Irecv(got, 1, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG,
     &     MPI_COMM_WORLD, requests(2), ierr)
      call MPI_Send(rank, 1, MPI_INTEGER, right, 7, MPI_COMM_WORLD,ierr)
      call MPI_Waitany(2, requests, i, status, ierr)
      call check(i == 2 .and. got == left, 'Waitany')
      call check(status(MPI_SOURCE) == left, 'source')
      call check(status(MPI_TAG) == 7, 'tag')
      call MPI_Waitany(2, requests, i, MPI_STATUS_IGNORE, ierr)
      call check(i == MPI_UNDEFINED, 'Waitany of nothing')
      call check(all(MPI_STATUS_IGNORE == 0), 'an ignored status')

      x = rank + 1
      call MPI_Allreduce(MPI_IN_PLACE, x, 3, MPI_DOUBLE_PRECISION,
     &     MPI_SUM, MPI_COMM_WORLD, ierr)
      call check(all(x == n * (n + 1) / 2), 'in place')
      call MPI_Op_create(larger, .true., op, ierr)
      call MPI_Allreduce(rank, got, 1, MPI_INTEGER, op,
     &     MPI_COMM_WORLD, ierr)
      call check(got == n - 1, 'an operation')

      call MPI_Attr_get(MPI_COMM_WORLD, MPI_TAG_UB, value, flag, ierr)
      call check(flag .and. value >= 32767, 'MPI_TAG_UB')
      call MPI_Keyval_create(negate, MPI_NULL_DELETE_FN, key, 5, ierr)
      call MPI_Attr_put(MPI_COMM_WORLD, key, 12, ierr)
      call MPI_Comm_dup(MPI_COMM_WORLD, dup, ierr)
      call MPI_Attr_get(dup, key, value, flag, ierr)
      call check(flag .and. value == -7, 'a copied attribute')

      call MPI_Comm_set_name(dup, 'a name   ', ierr)
      name = repeat('x', len(name))
      call MPI_Comm_get_name(dup, name, i, ierr)
      call check(name == 'a name' .and. i == 6, 'a name')

      lengths = 1
      offsets = (/ -8, 16 /)
      types = MPI_INTEGER
      call MPI_Type_struct(2, lengths, offsets, types, pair, ierr)
      call MPI_Type_extent(pair, extent, ierr)
      call check(extent == 28, 'INTEGER displacements')

      call check(MPI_Wtime() > start, 'Wtime')
      call MPI_Finalize(ierr)
      if (rank == 0) print '(a)', 'passed'
      end

      subroutine larger(in, inout, count, type)
      integer count, type, in(count), inout(count)
      inout = max(in, inout)
      end

      subroutine negate(comm, key, extra, in, out, flag, ierr)
      integer comm, key, extra, in, out, ierr
      logical flag
      out = extra - in
      flag = .true.
      ierr = 0
      end

      include 'check.inc'
