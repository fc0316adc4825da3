/* Sends ints, receives floats and leaks a request. With an argument, the roots differ first. */

#include <mpi.h>

int main(int argc, char **argv)
{
	MPI_Request leaked;
	int rank, n = 0, m;
	float x;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Bcast(&n, 1, MPI_INT, argc > 1 ? rank : 0, MPI_COMM_WORLD);
	MPI_Send(&n, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
	MPI_Recv(&x, 1, MPI_FLOAT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	MPI_Irecv(&m, 1, MPI_INT, 0, 1, MPI_COMM_SELF, &leaked);
	return MPI_Finalize();
}
