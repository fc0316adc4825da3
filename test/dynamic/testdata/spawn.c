/* Spawns two copies of itself, for MPICH under our launcher. */

#include <mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	char *arguments[] = {"two words", NULL};
	MPI_Comm others;
	int rank, sum;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_get_parent(&others);
	int first = others == MPI_COMM_NULL, mine = rank + argc - 1;
	if (first)
		MPI_Comm_spawn(argv[0], arguments, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &others, MPI_ERRCODES_IGNORE);
	MPI_Allreduce(&mine, &sum, 1, MPI_INT, MPI_SUM, others);
	if (first && rank == 0)
		printf("the children's sum is %d\n", sum);
	MPI_Comm_disconnect(&others);
	MPI_Finalize();
	return 0;
}
