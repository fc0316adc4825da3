/* An ordinary MPI program. With an argument, rank 1 fails in that way. */

#include <mpi.h>
#include <signal.h>

#include "check.h"

int main(int argc, char **argv)
{
	int rank, size, sum;
	const char *fault = argc > 1 ? argv[1] : "";

	alarm(100);
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &size);
	if (rank == 1 && !strcmp(fault, "abort"))
		MPI_Abort(MPI_COMM_WORLD, 7);
	if (rank == 1 && !strcmp(fault, "kill"))
		raise(SIGKILL);
	if (rank == 1 && !strcmp(fault, "kill-parent"))
		kill(getppid(), SIGKILL);
	if (rank == 1 && *fault)
		_exit(atoi(fault));
	if (*fault)
		pause();
	MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	printf("rank %d of %d: sum %d\n", rank, size, sum);
	return MPI_Finalize();
}
