/* A PMPI tool called NAME, which knows nothing of other tools. */

#include <mpi.h>
#include <stdio.h>

int MPI_Init(int *argc, char ***argv)
{
	printf("%s-init ", NAME);
	return PMPI_Init(argc, argv);
}

int MPI_Barrier(MPI_Comm comm)
{
	int size;

	PMPI_Comm_size(comm, &size);
	printf("%s:%d ", NAME, size);
	return PMPI_Barrier(comm);
}

int MPI_Sendrecv(const void *from, int n, MPI_Datatype t, int dest, int tag, void *into, int room, MPI_Datatype u,
		 int source, int wanted, MPI_Comm comm, MPI_Status *status)
{
	return PMPI_Sendrecv(from, n, t, dest, tag + 10, into, room, u, source, wanted, comm, status);
}

double MPI_Wtick(void) { return PMPI_Wtick() + 1; }
