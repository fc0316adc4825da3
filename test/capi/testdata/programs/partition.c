/* Partitioned communication. ranks: 1 3 */

#include "check.h"

enum { PARTS = 6, EACH = 20000, TOTAL = PARTS * EACH };

static int out[TOTAL], in[2 * TOTAL];

/* The ends differ in their partitions and datatypes, and the buffer is filled after the start. */
static void rounds(void)
{
	MPI_Request both[2];
	MPI_Status statuses[2];
	MPI_Datatype spaced;
	int flag;

	MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
	MPI_Type_commit(&spaced);
	MPI_Psend_init(out, PARTS, EACH, MPI_INT, right, 7, WORLD, MPI_INFO_NULL, &both[0]);
	MPI_Precv_init(in, 4, TOTAL / 4, spaced, left, 7, WORLD, MPI_INFO_NULL, &both[1]);
	MPI_Type_free(&spaced);
	for (int round = 0; round < 3; round++) {
		MPI_Startall(2, both);
		for (int i = 0; i < TOTAL; i++)
			out[i] = i + round + rank;
		MPI_Pready_range(1, 3, both[0]);
		MPI_Pready_list(2, (int[]){ 5, 0 }, both[0]);
		MPI_Test(&both[0], &flag, MPI_STATUS_IGNORE);
		CHECK(!flag);
		MPI_Parrived(both[1], 3, &flag);
		CHECK(!flag);
		MPI_Barrier(WORLD);
		MPI_Pready(4, both[0]);
		while (!flag)
			MPI_Parrived(both[1], 3, &flag);
		CHECK(in[2 * (TOTAL - 1)] == TOTAL - 1 + round + left);
		MPI_Waitall(2, both, statuses);
		CHECK(statuses[1].MPI_SOURCE == left && statuses[1].MPI_TAG == 7);
		CHECK(count_of(&statuses[1], MPI_INT) == TOTAL);
		for (int i = 0; i < TOTAL; i++)
			CHECK(in[2 * i] == i + round + left && in[2 * i + 1] == 0);
	}
	MPI_Request_free(&both[0]);
	MPI_Request_free(&both[1]);
}

/* Pairs match in the order that they were made, and never an ordinary receive. */
static void matching(void)
{
	int sent[3] = { 10, 11, 12 }, got[3] = { 0 };
	MPI_Request all[5];

	MPI_Irecv(&got[2], 1, MPI_INT, left, MPI_ANY_TAG, WORLD, &all[4]);
	for (int i = 0; i < 2; i++) {
		MPI_Psend_init(&sent[i], 1, 1, MPI_INT, right, 0, WORLD, MPI_INFO_NULL, &all[i]);
		MPI_Precv_init(&got[i], 1, 1, MPI_INT, left, 0, WORLD, MPI_INFO_NULL, &all[2 + i]);
	}
	MPI_Startall(4, all);
	MPI_Pready(0, all[1]);
	MPI_Pready(0, all[0]);
	MPI_Send(&sent[2], 1, MPI_INT, right, 0, WORLD);
	for (int i = 0; i < 5; i++)
		MPI_Wait(&all[i], MPI_STATUS_IGNORE);
	CHECK(!memcmp(sent, got, sizeof sent));
	for (int i = 0; i < 4; i++)
		MPI_Request_free(&all[i]);
}

static void mistakes(void)
{
	MPI_Request send, plain;
	int flag = 0;

	return_errors();
	FAILS(MPI_Precv_init(in, 1, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_INFO_NULL, &send), MPI_ERR_RANK, "rank");
	FAILS(MPI_Precv_init(in, 1, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD, MPI_INFO_NULL, &send), MPI_ERR_TAG, "tag");
	FAILS(MPI_Psend_init(out, -1, 1, MPI_INT, 0, 0, WORLD, MPI_INFO_NULL, &send), MPI_ERR_ARG, "partitions is -1");
	FAILS(MPI_Psend_init(out, 4, 1LL << 62, MPI_INT, 0, 0, WORLD, MPI_INFO_NULL, &send), MPI_ERR_COUNT, "4 partitions");
	MPI_Send_init(out, 1, MPI_INT, 0, 0, WORLD, &plain);
	FAILS(MPI_Pready(0, plain), MPI_ERR_REQUEST, "not a partitioned send");
	MPI_Request_free(&plain);
	CHECK(MPI_Parrived(MPI_REQUEST_NULL, 0, &flag) == MPI_SUCCESS && flag);

	MPI_Psend_init(out, 2, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, MPI_INFO_NULL, &send);
	FAILS(MPI_Pready(0, send), MPI_ERR_REQUEST, "not been started");
	MPI_Start(&send);
	FAILS(MPI_Parrived(send, 0, &flag), MPI_ERR_REQUEST, "not a partitioned receive");
	FAILS(MPI_Pready(2, send), MPI_ERR_ARG, "partition 2 is not");
	FAILS(MPI_Pready_range(1, 0, send), MPI_ERR_ARG, "reversed");
	CHECK(MPI_Pready(1, send) == MPI_SUCCESS);
	FAILS(MPI_Pready_range(0, 1, send), MPI_ERR_ARG, "1 is ready already");
	FAILS(MPI_Cancel(&send), MPI_ERR_REQUEST, "cannot be canceled");
	FAILS(MPI_Request_free(&send), MPI_ERR_REQUEST, "not ready");
	CHECK(MPI_Pready(0, send) == MPI_SUCCESS);
	CHECK(MPI_Wait(&send, MPI_STATUS_IGNORE) == MPI_SUCCESS);
	CHECK(MPI_Request_free(&send) == MPI_SUCCESS);
}

int main(void)
{
	start(MPI_THREAD_SINGLE);
	rounds();
	matching();
	mistakes();
	return finish();
}
