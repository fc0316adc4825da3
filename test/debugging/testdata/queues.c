/* Rank 1 of 4 fills its three queues, prints its pid, and sleeps. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int main(void)
{
	static char small[8][16], large[1 << 20];
	int rank, order[] = {3, 1, 0, 2};
	MPI_Comm shuffled;
	MPI_Request r[8];

	alarm(100);
	MPI_Init(NULL, NULL);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_split(MPI_COMM_WORLD, 0, order[rank], &shuffled);
	MPI_Comm_set_name(shuffled, "shuffled");
	if (rank == 1) {
		MPI_Irecv(small[0], 16, MPI_CHAR, 2, 11, MPI_COMM_WORLD, &r[0]);
		MPI_Irecv(small[1], 4, MPI_CHAR, MPI_ANY_SOURCE, 12, MPI_COMM_WORLD, &r[1]);
		MPI_Irecv(small[2], 5, MPI_CHAR, 3, MPI_ANY_TAG, MPI_COMM_WORLD, &r[2]);
		MPI_Irecv(small[3], 6, MPI_CHAR, 0, 13, shuffled, &r[3]);
		MPI_Isend(large, sizeof large, MPI_CHAR, 0, 21, MPI_COMM_WORLD, &r[4]);
		MPI_Issend(small[4], 7, MPI_CHAR, 0, 22, MPI_COMM_WORLD, &r[5]);
	}
	MPI_Barrier(MPI_COMM_WORLD);
	if (rank == 2) {
		MPI_Send("done", 4, MPI_CHAR, 1, 11, MPI_COMM_WORLD);
		MPI_Send("PAYLOAD", 7, MPI_CHAR, 1, 31, MPI_COMM_WORLD);
		MPI_Isend(large, sizeof large, MPI_CHAR, 1, 32, MPI_COMM_WORLD, &r[0]);
		MPI_Send("PAYLOAD", 3, MPI_CHAR, 1, 33, shuffled);
	}
	if (rank == 1) {
		MPI_Probe(0, 33, shuffled, MPI_STATUS_IGNORE);
		printf("%d %p\n", getpid(), (void *)small[1]);
		fflush(stdout);
	}
	for (;;)
		pause();
}
