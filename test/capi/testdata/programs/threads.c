/* Calls from many threads at once, and from threads that come and go. ranks: 1 2 */

#include <pthread.h>

#include "check.h"

enum { THREADS = 6, ROUNDS = 200 };

static MPI_Comm comms[THREADS];

static void *work(void *argument)
{
	int id = (intptr_t)argument, is_main;

	MPI_Is_thread_main(&is_main);
	CHECK(!is_main);
	for (int round = 0; round < ROUNDS; round++) {
		int out = round * THREADS + id, in, sum;
		MPI_Request requests[2];
		MPI_Datatype type;

		MPI_Type_contiguous(1, MPI_INT, &type);
		MPI_Type_commit(&type);
		MPI_Irecv(&in, 1, type, left, id, WORLD, &requests[0]);
		MPI_Issend(&out, 1, type, right, id, WORLD, &requests[1]);
		MPI_Type_free(&type);
		MPI_Allreduce(&out, &sum, 1, MPI_INT, MPI_SUM, comms[id]);
		MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
		CHECK(in == out && sum == out * size);
	}
	return NULL;
}

static void *complete(void *request)
{
	usleep(20000);
	MPI_Grequest_complete(*(MPI_Request *)request);
	return NULL;
}

static int no_query(void *extra, MPI_Status *status) { return MPI_SUCCESS; }
static int no_free(void *extra) { return MPI_SUCCESS; }
static int no_cancel(void *extra, int complete) { return MPI_SUCCESS; }

int main(void)
{
	pthread_t threads[THREADS];
	MPI_Request request, copy;
	int value;

	start(MPI_THREAD_MULTIPLE);
	MPI_Query_thread(&value);
	CHECK(value == MPI_THREAD_MULTIPLE);
	MPI_Is_thread_main(&value);
	CHECK(value);
	for (int i = 0; i < THREADS; i++)
		MPI_Comm_dup(WORLD, &comms[i]);
	for (int generation = 0; generation < 3; generation++) {
		for (intptr_t i = 0; i < THREADS; i++)
			pthread_create(&threads[i], NULL, work, (void *)i);
		for (int i = 0; i < THREADS; i++)
			pthread_join(threads[i], NULL);
	}
	MPI_Grequest_start(no_query, no_free, no_cancel, NULL, &request);
	copy = request;
	pthread_create(threads, NULL, complete, &copy);
	CHECK(MPI_Wait(&request, MPI_STATUS_IGNORE) == MPI_SUCCESS);
	pthread_join(threads[0], NULL);
	return finish();
}
