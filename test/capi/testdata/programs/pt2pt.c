/* Sends, receives and probes. ranks: 1 2 5 */

#include "check.h"

typedef int isend_function(const void *, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request *);

static void ring(isend_function *isend, int count)
{
	int *out = malloc(count * sizeof *out), *in = calloc(count + 1, sizeof *in);
	MPI_Request requests[2];
	MPI_Status statuses[2];

	for (int i = 0; i < count; i++)
		out[i] = rank + i;
	MPI_Irecv(in, count + 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &requests[0]);
	MPI_Barrier(WORLD);
	isend(out, count, MPI_INT, right, 7, WORLD, &requests[1]);
	MPI_Waitall(2, requests, statuses);
	CHECK(requests[0] == MPI_REQUEST_NULL && requests[1] == MPI_REQUEST_NULL);
	CHECK(statuses[0].MPI_SOURCE == left && statuses[0].MPI_TAG == 7 && count_of(statuses, MPI_INT) == count);
	CHECK(count_of(statuses, MPI_DOUBLE) == (count % 2 ? MPI_UNDEFINED : count / 2));
	for (int i = 0; i < count; i++)
		CHECK(in[i] == left + i);
	CHECK(in[count] == 0);
	MPI_Barrier(WORLD);
	MPI_Sendrecv_replace_c(in, count, MPI_INT, left, 1, right, 1, WORLD, MPI_STATUS_IGNORE);
	CHECK(memcmp(in, out, count * sizeof *in) == 0);
	free(in);
	free(out);
}

static void null_process(void)
{
	int value = 5, flag;
	MPI_Status status;
	MPI_Message message;

	MPI_Send(&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD);
	MPI_Recv(&value, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &status);
	CHECK(value == 5 && status.MPI_SOURCE == MPI_PROC_NULL && status.MPI_TAG == MPI_ANY_TAG);
	CHECK(count_of(&status, MPI_INT) == 0);
	MPI_Improbe(MPI_PROC_NULL, 0, WORLD, &flag, &message, &status);
	CHECK(flag && message == MPI_MESSAGE_NO_PROC);
	MPI_Mrecv(&value, 1, MPI_INT, &message, &status);
	CHECK(message == MPI_MESSAGE_NULL && status.MPI_SOURCE == MPI_PROC_NULL);
}

static void probes(void)
{
	int values[2] = {10, 20}, got, flag;
	MPI_Request sends[2];
	MPI_Status status;
	MPI_Message message;

	MPI_Iprobe(MPI_ANY_SOURCE, 3, WORLD, &flag, &status);
	CHECK(!flag);
	MPI_Barrier(WORLD);
	for (int i = 0; i < 2; i++)
		MPI_Isend(&values[i], 1, MPI_INT, right, 3, WORLD, &sends[i]);
	MPI_Probe(MPI_ANY_SOURCE, 3, WORLD, &status);
	CHECK(status.MPI_SOURCE == left && count_of(&status, MPI_INT) == 1);
	MPI_Mprobe(left, MPI_ANY_TAG, WORLD, &message, &status);
	MPI_Recv(&got, 1, MPI_INT, left, 3, WORLD, MPI_STATUS_IGNORE);
	CHECK(got == 20);
	MPI_Mrecv(&got, 1, MPI_INT, &message, &status);
	CHECK(got == 10 && status.MPI_TAG == 3 && message == MPI_MESSAGE_NULL);
	MPI_Waitall(2, sends, MPI_STATUSES_IGNORE);
}

static void buffers(void)
{
	static char room[1000 + MPI_BSEND_OVERHEAD], big[5000];
	void *detached;
	int length;

	FAILS(MPI_Bsend(big, 1, MPI_CHAR, right, 0, WORLD), MPI_ERR_BUFFER, "no buffer");
	MPI_Buffer_attach(room, sizeof room);
	FAILS(MPI_Bsend(big, sizeof big, MPI_CHAR, right, 0, WORLD), MPI_ERR_BUFFER, "5000");
	MPI_Comm_attach_buffer(WORLD, MPI_BUFFER_AUTOMATIC, 0);
	CHECK(MPI_Bsend(big, sizeof big, MPI_CHAR, right, 0, WORLD) == MPI_SUCCESS);
	MPI_Recv(big, sizeof big, MPI_CHAR, left, 0, WORLD, MPI_STATUS_IGNORE);
	MPI_Comm_detach_buffer(WORLD, &detached, &length);
	CHECK(detached == MPI_BUFFER_AUTOMATIC);
	MPI_Buffer_detach(&detached, &length);
	CHECK(detached == room && length == sizeof room);
}

static void allocated_memory(MPI_Aint bytes)
{
	char *out, *in;

	MPI_Alloc_mem(bytes, MPI_INFO_NULL, &out);
	MPI_Alloc_mem(bytes, MPI_INFO_NULL, &in);
	memset(out, rank + 1, bytes);
	MPI_Sendrecv(out, bytes, MPI_BYTE, right, 0, in, bytes, MPI_BYTE, left, 0, WORLD, MPI_STATUS_IGNORE);
	for (int i = 0; i < bytes; i++)
		CHECK(in[i] == left + 1);
	FAILS(MPI_Free_mem(in + 1), MPI_ERR_BASE, "MPI_Alloc_mem");
	CHECK(MPI_Free_mem(in) == MPI_SUCCESS && MPI_Free_mem(out) == MPI_SUCCESS);
}

int main(void)
{
	isend_function *modes[] = {MPI_Isend, MPI_Issend, MPI_Irsend, MPI_Ibsend};
	void *detached;
	int length;

	start(MPI_THREAD_SINGLE);
	MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
	for (int mode = 0; mode < 4; mode++)
		for (int count = 0; count < 1000000; count = count * 37 + 1)
			ring(modes[mode], count);
	MPI_Buffer_detach(&detached, &length);
	null_process();
	probes();
	return_errors();
	buffers();
	allocated_memory(100);
	allocated_memory(1 << 20);
	return finish();
}
