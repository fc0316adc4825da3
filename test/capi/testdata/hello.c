/* Valid as C and as C++. It replaces one function, as a profiling tool does. */

#include <mpi.h>
#include <stdio.h>

static int barriers;

int MPI_Barrier(MPI_Comm comm)
{
	barriers++;
	return PMPI_Barrier(comm);
}

int main(int argc, char **argv)
{
	char version[MPI_MAX_LIBRARY_VERSION_STRING];
	int rank, size, length, abi, minor;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	MPI_Barrier(MPI_COMM_WORLD);
	MPI_Get_library_version(version, &length);
	MPI_Abi_get_version(&abi, &minor);
	MPI_Finalize();
	if (rank == 0)
		printf("%.5s: %d ranks, %d barrier, ABI %d\n", version, size, barriers, abi);
	return 0;
}
