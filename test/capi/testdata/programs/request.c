/* Completing, cancelling and freeing requests. ranks: 1 3 */

#include "check.h"

enum { MANY = 5000 };

static void any_and_some(void)
{
	static int got[MANY], indices[MANY];
	static MPI_Request requests[MANY];
	static MPI_Status statuses[MANY];
	int index, flag, done;

	for (int i = 0; i < MANY; i++)
		MPI_Irecv(&got[i], 1, MPI_INT, left, i, WORLD, &requests[i]);
	MPI_Testany(MANY, requests, &index, &flag, statuses);
	CHECK(!flag && index == MPI_UNDEFINED);
	MPI_Testall(MANY, requests, &flag, statuses);
	CHECK(!flag);
	MPI_Barrier(WORLD);
	MPI_Send(&(int){17}, 1, MPI_INT, right, 17, WORLD);
	do
		MPI_Request_get_status_any(MANY, requests, &index, &flag, statuses);
	while (!flag);
	CHECK(index == 17 && requests[17] != MPI_REQUEST_NULL);
	MPI_Waitany(MANY, requests, &index, statuses);
	CHECK(index == 17 && requests[17] == MPI_REQUEST_NULL && statuses[0].MPI_TAG == 17);
	MPI_Barrier(WORLD);
	for (int i = MANY - 1; i >= 0; i--)
		if (i != 17)
			MPI_Send(&i, 1, MPI_INT, right, i, WORLD);
	for (int total = 1; total < MANY; total += done) {
		MPI_Waitsome(MANY, requests, &done, indices, statuses);
		for (int i = 0; i < done; i++)
			CHECK(got[indices[i]] == indices[i] && statuses[i].MPI_TAG == indices[i]);
	}
	MPI_Waitsome(MANY, requests, &done, indices, MPI_STATUSES_IGNORE);
	CHECK(done == MPI_UNDEFINED);
	MPI_Wait(requests, statuses);
	CHECK(statuses[0].MPI_SOURCE == MPI_ANY_SOURCE && statuses[0].MPI_TAG == MPI_ANY_TAG);
}

static void persistent(void)
{
	int out, in, flag;
	MPI_Request requests[2];
	MPI_Status status;

	MPI_Recv_init(&in, 1, MPI_INT, left, 0, WORLD, &requests[0]);
	MPI_Ssend_init(&out, 1, MPI_INT, right, 0, WORLD, &requests[1]);
	MPI_Start(&requests[0]);
	MPI_Cancel(&requests[0]);
	MPI_Wait(&requests[0], &status);
	MPI_Test_cancelled(&status, &flag);
	CHECK(flag);
	MPI_Barrier(WORLD);
	for (int round = 0; round < 3; round++) {
		out = rank + round;
		MPI_Startall(2, requests);
		MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
		CHECK(in == left + round && requests[0] != MPI_REQUEST_NULL);
	}
	MPI_Request_free(&requests[0]);
	MPI_Request_free(&requests[1]);
	CHECK(requests[0] == MPI_REQUEST_NULL);
}

struct calls { int query, free, cancel; };

static int on_query(void *calls, MPI_Status *status)
{
	((struct calls *)calls)->query++;
	status->MPI_TAG = 42;
	return MPI_Status_set_elements(status, MPI_INT, 3);
}

static int on_free(void *calls) { return ((struct calls *)calls)->free++, MPI_SUCCESS; }
static int on_cancel(void *calls, int complete) { return ((struct calls *)calls)->cancel += 1 + complete, MPI_SUCCESS; }

static void generalized(void)
{
	struct calls calls = {0};
	MPI_Request request, copy;
	MPI_Status status;
	int flag;

	MPI_Grequest_start(on_query, on_free, on_cancel, &calls, &request);
	MPI_Test(&request, &flag, &status);
	MPI_Cancel(&request);
	CHECK(!flag && calls.query == 0 && calls.cancel == 1);
	MPI_Grequest_complete(request);
	MPI_Wait(&request, &status);
	CHECK(calls.query == 1 && calls.free == 1 && status.MPI_TAG == 42 && count_of(&status, MPI_INT) == 3);

	MPI_Grequest_start(on_query, on_free, on_cancel, &calls, &request);
	copy = request;
	MPI_Request_free(&request);
	CHECK(calls.free == 1);
	MPI_Grequest_complete(copy);
	CHECK(calls.query == 1 && calls.free == 2);

	MPI_Grequest_start(on_query, on_free, on_cancel, &calls, &request);
	MPI_Grequest_complete(request);
	MPI_Waitall(1, &request, MPI_STATUSES_IGNORE);
	CHECK(calls.query == 2 && calls.free == 3);
}

static void errors_in_statuses(void)
{
	int out[2] = {1, 2}, in[3] = {0};
	MPI_Request requests[3], stale;
	MPI_Status statuses[3];

	for (int i = 0; i < 3; i++)
		MPI_Irecv(&in[i], 1, MPI_INT, left, i, WORLD, &requests[i]);
	stale = requests[0];
	for (int i = 0; i < 3; i++)
		MPI_Send(out, i == 1 ? 2 : 1, MPI_INT, right, i, WORLD);
	CHECK(MPI_Waitall(3, requests, statuses) == MPI_ERR_IN_STATUS);
	CHECK(statuses[0].MPI_ERROR == MPI_SUCCESS && statuses[2].MPI_ERROR == MPI_SUCCESS && in[2] == 1);
	FAILS(statuses[1].MPI_ERROR, MPI_ERR_TRUNCATE, "8");
	FAILS(MPI_Wait(&stale, statuses), MPI_ERR_REQUEST, "freed");

	MPI_Irecv(in, 1, MPI_INT, left, 0, WORLD, &requests[0]);
	requests[1] = requests[0];
	MPI_Send(out, 1, MPI_INT, right, 0, WORLD);
	CHECK(MPI_Waitall(2, requests, statuses) == MPI_ERR_IN_STATUS);
	FAILS(statuses[1].MPI_ERROR, MPI_ERR_REQUEST, "already");
	persistent();
}

/* Every receive whose synchronous send has ended is found, not only the earlier ones. */
static void some_finds_all(void)
{
	MPI_Request requests[3];
	MPI_Status statuses[3];
	int in[3], indices[3], found;

	for (int waiting = 0; waiting < 2; waiting++) {
		for (int i = 0; i < 3; i++)
			MPI_Irecv(&in[i], 1, MPI_INT, 0, i, MPI_COMM_SELF, &requests[i]);
		for (int i = 0; i < 3; i++)
			MPI_Ssend(&i, 1, MPI_INT, 0, i, MPI_COMM_SELF);
		(waiting ? MPI_Waitsome : MPI_Testsome)(3, requests, &found, indices, statuses);
		CHECK(found == 3);
	}
}

/* mpi4py drops a buffer after one test of a probed message from its own rank. */
static void own_message_comes_at_once(void)
{
	static char out[1 << 20] = { 1, [sizeof out - 1] = 2 }, in[sizeof out];
	MPI_Request send, recv;
	MPI_Message message;
	int flag;

	MPI_Issend(out, sizeof out, MPI_BYTE, 0, 0, MPI_COMM_SELF, &send);
	MPI_Mprobe(0, 0, MPI_COMM_SELF, &message, MPI_STATUS_IGNORE);
	MPI_Imrecv(in, sizeof in, MPI_BYTE, &message, &recv);
	MPI_Test(&recv, &flag, MPI_STATUS_IGNORE);
	CHECK(flag && !memcmp(in, out, sizeof out));
	MPI_Wait(&send, MPI_STATUS_IGNORE);
}

int main(void)
{
	start(MPI_THREAD_FUNNELED);
	any_and_some();
	some_finds_all();
	own_message_comes_at_once();
	persistent();
	generalized();
	return_errors();
	errors_in_statuses();
	return finish();
}
