/* The loops of fbench.F90, in C. */

#include <mpi.h>

void loop_c_(const int *kind, const int *times, const int *rank, double *out, double *in)
{
	MPI_Comm comm = MPI_COMM_WORLD;
	MPI_Request requests[2];
	int peer = 1 - *rank;

	for (int i = 0; i < *times; i++)
		switch (*kind) {
		case 1:
			if (*rank == 0)
				MPI_Send(out, 1, MPI_DOUBLE_PRECISION, peer, 0, comm);
			MPI_Recv(in, 1, MPI_DOUBLE_PRECISION, peer, 0, comm, MPI_STATUS_IGNORE);
			if (*rank == 1)
				MPI_Send(out, 1, MPI_DOUBLE_PRECISION, peer, 0, comm);
			break;
		case 2:
			MPI_Irecv(in, 1, MPI_DOUBLE_PRECISION, peer, 0, comm, &requests[0]);
			MPI_Isend(out, 1, MPI_DOUBLE_PRECISION, peer, 0, comm, &requests[1]);
			MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
			break;
		case 3:
			MPI_Allreduce(out, in, 1, MPI_DOUBLE_PRECISION, MPI_MAX, comm);
			break;
		case 4:
			MPI_Send(out, 1, MPI_DOUBLE_PRECISION, *rank, 0, comm);
			MPI_Recv(in, 1, MPI_DOUBLE_PRECISION, *rank, 0, comm, MPI_STATUS_IGNORE);
		}
}
