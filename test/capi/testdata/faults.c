/* What must hold when things go wrong or get large. The argument names a case. */

#include <signal.h>
#include <sys/resource.h>

#include "check.h"

static void bad_rank(void)
{
	printf("unflushed");
	if (rank == 1)
		MPI_Send(&rank, 1, MPI_INT, 77, 0, WORLD);
	MPI_Barrier(WORLD);
}

static void aborts(void)
{
	if (rank == size - 1)
		MPI_Abort(WORLD, 3);
	MPI_Barrier(WORLD);
}

static void unsupported(void) { MPIX_Waitall_enqueue(0, NULL, NULL); }

static void after_finalize(void)
{
	MPI_Finalize();
	MPI_Comm_size(WORLD, &size);
}

static void no_finalize(void)
{
	if (rank == 1)
		exit(0);
	MPI_Barrier(WORLD);
}

static void killed(void)
{
	MPI_Barrier(WORLD);
	if (rank == 1)
		raise(SIGKILL);
	MPI_Barrier(WORLD);
}

/* Rank 1 is the child of a shell that outlives it, so the launcher lets the others go on. */
static void survives(void)
{
	static char message[8 << 20];
	MPI_Request request;
	int sum;

	return_errors();
	MPI_Barrier(WORLD);
	if (rank == 1) {
		MPI_Isend(message, sizeof message, MPI_CHAR, 0, 0, WORLD, &request);
		_exit(0);
	}
	FAILS(MPI_Recv(message, sizeof message, MPI_CHAR, 1, 0, WORLD, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED, "rank 1");
	FAILS(MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD), MPIX_ERR_PROC_FAILED, "rank 1");
	FAILS(MPI_Ssend(&rank, 1, MPI_INT, 1, 0, WORLD), MPIX_ERR_PROC_FAILED, "rank 1");
	puts("survived");
	fflush(stdout);
	MPI_Abort(WORLD, 5);
}

/* The sender's buffer is untouched but for marks, so that it takes no memory. */
static void over_2_gib(void)
{
	const MPI_Count bytes = ((MPI_Count)1 << 31) + 4099, step = 1000003;
	char *data = calloc(bytes, 1);
	MPI_Status status;
	MPI_Count count;

	for (int round = 1; round <= 2; round++) {
		for (MPI_Count i = bytes - 1; i >= 0 && rank == 0; i -= step)
			data[i] = i % 100 + round;
		if (round == 2) {
			MPI_Bcast_c(data, bytes, MPI_CHAR, 0, WORLD);
		} else if (rank == 0) {
			MPI_Send_c(data, bytes, MPI_CHAR, 1, 0, WORLD);
		} else {
			MPI_Recv_c(data, bytes, MPI_CHAR, 0, 0, WORLD, &status);
			MPI_Get_count_c(&status, MPI_CHAR, &count);
			CHECK(count == bytes && count_of(&status, MPI_CHAR) == MPI_UNDEFINED);
		}
		for (MPI_Count i = bytes - 1; i >= 0; i -= step)
			CHECK(data[i] == i % 100 + round && data[i - 1] == 0);
	}
}

static struct rusage usage(void)
{
	struct rusage used;

	getrusage(RUSAGE_SELF, &used);
	return used;
}

static void flood(void)
{
	static int message[256];
	long before = usage().ru_maxrss;
	int flag;

	for (double end = MPI_Wtime() + 0.3; rank == 1 && MPI_Wtime() < end;)
		MPI_Iprobe(0, 1, WORLD, &flag, MPI_STATUS_IGNORE);
	for (int i = 0; i < 300000; i++) {
		message[0] = rank == 0 ? i : -1;
		if (rank == 0)
			MPI_Send(message, 256, MPI_INT, 1, 0, WORLD);
		else
			MPI_Recv(message, 256, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
		CHECK(message[0] == i);
	}
	CHECK(usage().ru_maxrss - before < 64 << 10); /* KiB; the messages hold 300 MB */
}

static void crowded_barriers(void)
{
	for (int i = 0; i < 10000; i++)
		MPI_Barrier(WORLD);
	struct rusage used = usage();
	CHECK(used.ru_utime.tv_sec + used.ru_stime.tv_sec == 0);
}

int main(int argc, char **argv)
{
	if (strcmp(argv[1], "before_init") == 0)
		MPI_Barrier(WORLD);
	start(MPI_THREAD_SINGLE);
#define CASE(name) if (strcmp(argv[1], #name) == 0) return name(), finish()
	CASE(bad_rank);
	CASE(aborts);
	CASE(unsupported);
	CASE(after_finalize);
	CASE(no_finalize);
	CASE(killed);
	CASE(survives);
	CASE(over_2_gib);
	CASE(flood);
	CASE(crowded_barriers);
	return 2;
}
