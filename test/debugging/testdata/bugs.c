/* Hangs in the way that its argument names. bugs/main.go is its twin. A comment marks the
   line that the report should point to. */
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define W MPI_COMM_WORLD
#define IS(name) (!strcmp(argv[1], name))
enum { LARGE = 1 << 20, LIFE = 100 };
static int data[LARGE], more[LARGE];

static void *dawdle(void *unused)
{
	sleep(LIFE);
	return NULL;
}

int main(int argc, char **argv)
{
	int rank, size, level, done = 0;
	MPI_Comm other;
	MPI_Request requests[2];
	MPI_Status statuses[2];
	pthread_t thread;

	alarm(LIFE);
	if (IS("no-init") && !strcmp(getenv("PMI_RANK"), "2"))
		dawdle(NULL);
	MPI_Init_thread(&argc, &argv, strstr(argv[1], "thread") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &level);
	MPI_Comm_rank(W, &rank);
	MPI_Comm_size(W, &size);
	MPI_Comm_dup(W, &other);
	MPI_Comm_set_name(other, "other");
	int next = (rank + 1) % size, previous = (rank + size - 1) % size;
	memcpy(data, "PAYLOAD", 8);

	if (IS("receive-first") || IS("threads-allowed")) {
		MPI_Recv(data, 2, MPI_INT, rank ^ 1, 0, W, MPI_STATUS_IGNORE); /* receive-first threads-allowed */
	} else if (IS("synchronous-ring")) {
		MPI_Ssend(data, 2, MPI_INT, next, 0, W); /* synchronous-ring */
	} else if (IS("large-sends")) {
		MPI_Send(data, LARGE, MPI_INT, rank ^ 1, 0, W); /* large-sends */
	} else if (IS("tag") || IS("source") || IS("communicator") || IS("destination")) {
		if (rank == 0)
			MPI_Send(data, 2, MPI_INT, IS("destination") ? 2 : 1, IS("tag") ? 8 : 7, IS("communicator") ? other : W);
		if (rank == 1)
			MPI_Recv(data, 2, MPI_INT, IS("source") ? 2 : 0, 7, W, MPI_STATUS_IGNORE); /* tag source communicator destination */
	} else if (IS("probe")) {
		MPI_Send(data, 2, MPI_INT, next, 1, W);
		MPI_Probe(previous, 2, W, MPI_STATUS_IGNORE); /* probe */
	} else if (IS("operation")) {
		if (rank == 0)
			MPI_Reduce(data, more, 2, MPI_INT, MPI_SUM, 0, W); /* operation */
		else
			MPI_Bcast(data, 2, MPI_INT, 0, W);
	} else if (IS("root")) {
		MPI_Bcast(data, 2, MPI_INT, rank == 0 ? 1 : 0, W); /* root */
	} else if (IS("size")) {
		MPI_Allreduce(data, more, rank == 3 ? LARGE : 2, MPI_INT, MPI_SUM, W); /* size */
	} else if (IS("skipped-barrier")) {
		if (rank == 2)
			MPI_Recv(data, 2, MPI_INT, 0, 0, W, MPI_STATUS_IGNORE); /* skipped-barrier */
	} else if (IS("crossed-collectives")) {
		MPI_Barrier(rank % 2 ? W : other); /* crossed-collectives */
	} else if (IS("one-too-many")) {
		if (rank > 0)
			MPI_Send(data, 2, MPI_INT, 0, 0, W);
		for (int i = 0; rank == 0 && i < size; i++)
			MPI_Recv(data, 2, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, W, MPI_STATUS_IGNORE); /* one-too-many */
	} else if (IS("half-a-halo")) {
		MPI_Irecv(more, 2, MPI_INT, previous, 1, W, &requests[0]);
		MPI_Irecv(more + 2, 2, MPI_INT, next, 2, W, &requests[1]);
		MPI_Send(data, 2, MPI_INT, next, 1, W);
		MPI_Waitall(2, requests, statuses); /* half-a-halo */
	} else if (IS("polling")) {
		MPI_Irecv(data, 2, MPI_INT, rank ^ 1, 0, W, &requests[0]);
		while (!done && rank < 2)
			MPI_Test(&requests[0], &done, MPI_STATUS_IGNORE); /* polling */
	} else if (IS("slow-window")) {
		MPI_Win window;

		MPI_Win_create(more, sizeof more, 1, MPI_INFO_NULL, W, &window);
		if (rank == 3)
			MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
		if (rank == 3 && !MPI_Get(data, 1, MPI_INT, 0, 0, 1, MPI_INT, window))
			MPI_Win_flush(0, window);
		MPI_Barrier(W);
		if (rank == 3)
			dawdle(NULL);
		if (rank == 0)
			MPI_Recv(data, 2, MPI_INT, 1, 0, W, MPI_STATUS_IGNORE);
		MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
		MPI_Get(data, 1, MPI_INT, 0, 0, 1, MPI_INT, window);
		MPI_Win_unlock(0, window);
	} else if (IS("stopped")) {
		if (rank == 3)
			raise(SIGSTOP);
	} else if (IS("slow-rank")) {
		if (rank == 3)
			dawdle(NULL);
	} else if (IS("slow-chain")) {
		if (rank == 3)
			dawdle(NULL);
		MPI_Send(data, 2, MPI_INT, previous, 2, W);
		MPI_Recv(data, 2, MPI_INT, next, 1, W, MPI_STATUS_IGNORE); /* slow-chain */
	} else if (IS("slow-thread")) {
		pthread_create(&thread, NULL, dawdle, NULL);
		MPI_Recv(data, 2, MPI_INT, rank ^ 1, 0, W, MPI_STATUS_IGNORE); /* slow-thread */
	}
	MPI_Barrier(W); /* slow-rank */
	return MPI_Finalize();
}
