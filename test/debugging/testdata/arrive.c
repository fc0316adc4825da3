/* Each rank leaves its pid in a folder once it is past MPI_Init. Then the last one aborts. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	char path[4096];
	int rank, size;

	alarm(100);
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	snprintf(path, sizeof path, "%s/%d", argv[1], rank);
	FILE *file = fopen(path, "w");
	fprintf(file, "%d", getpid());
	fclose(file);
	MPI_Barrier(MPI_COMM_WORLD);
	if (rank == size - 1)
		MPI_Abort(MPI_COMM_WORLD, 7);
	pause();
}
