/* What only C can ask of a collective: scattered types, MPI_BOTTOM, ignored arguments and
 * large-count forms. ranks: 1 2 5 */

#include "check.h"

enum { MOST = 8, HOLE = -7 };

static MPI_Datatype gapped; /* an int, then a gap of one */

static void clear(int *buf, int n)
{
	for (int i = 0; i < n; i++)
		buf[i] = HOLE;
}

static void scattered_types(void)
{
	int all[4 * MOST], mine[4] = { rank, HOLE, rank + 100, HOLE }, packed[2 * MOST];
	MPI_Request request;

	clear(all, 4 * MOST);
	MPI_Allgather(mine, 2, gapped, all, 2, gapped, WORLD);
	for (int i = 0; i < size; i++)
		CHECK(all[4 * i] == i && all[4 * i + 1] == HOLE && all[4 * i + 2] == i + 100);

	/* Only the signatures need agree, and a persistent call packs at every start. */
	MPI_Alltoall_init(all, 2, gapped, packed, 2, MPI_INT, WORLD, MPI_INFO_NULL, &request);
	for (int round = 0; round < 2; round++) {
		for (int i = 0; i < size; i++)
			all[4 * i + 2] = 10 * rank + round;
		MPI_Start(&request);
		MPI_Wait(&request, MPI_STATUS_IGNORE);
		for (int i = 0; i < size; i++)
			CHECK(packed[2 * i] == rank && packed[2 * i + 1] == 10 * i + round);
	}
	MPI_Request_free(&request);

	MPI_Alltoall(MPI_IN_PLACE, -1, MPI_DATATYPE_NULL, all, 2, gapped, WORLD);
	for (int i = 0; i < size; i++)
		CHECK(all[4 * i] == rank && all[4 * i + 1] == HOLE && all[4 * i + 2] == 10 * i + 1);
}

/* Joins decimal digits, which is not commutative. An item is a number and its power of ten. */
static void join(void *in, void *inout, int *count, MPI_Datatype *type)
{
	int *left = in, *right = inout;

	CHECK(*type != MPI_INT);
	for (int i = 0; i < 4 * *count; i += 4) {
		right[i] += left[i] * right[i + 2];
		right[i + 2] *= left[i + 2];
	}
}

static void ordered_reductions(void)
{
	int items[4 * MOST], result[4], counts[MOST], upto = 0, whole = 0;
	MPI_Datatype item;
	MPI_Request request;
	MPI_Op op;

	MPI_Type_contiguous(2, gapped, &item);
	MPI_Type_commit(&item);
	MPI_Op_create(join, 0, &op);
	clear(items, 4 * MOST);
	clear(result, 4);
	for (int i = 0; i < size; i++) {
		items[4 * i] = rank + 1, items[4 * i + 2] = 10, counts[i] = 1;
		whole = 10 * whole + i + 1;
		upto = i == rank ? whole : upto;
	}
	MPI_Scan(items, result, 1, item, op, WORLD);
	CHECK(result[0] == upto && result[1] == HOLE);
	MPI_Exscan(items, rank ? result : NULL, 1, item, op, WORLD);
	CHECK(rank == 0 || result[0] == upto / 10);
	MPI_Reduce(items, rank == size / 2 ? result : NULL, 1, item, op, size / 2, WORLD);
	CHECK(rank != size / 2 || result[0] == whole);
	MPI_Ireduce_scatter(MPI_IN_PLACE, items, counts, item, op, WORLD, &request);
	MPI_Op_free(&op);
	MPI_Type_free(&item);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	CHECK(items[0] == whole && items[1] == HOLE);
}

static void ignored_arguments(void)
{
	int all[MOST], counts[MOST], displs[MOST], mine = HOLE;

	for (int i = 0; i < size; i++)
		all[i] = i, counts[i] = 1, displs[i] = -i;
	if (rank == 0) {
		MPI_Scatterv(all + size - 1, counts, displs, MPI_INT, MPI_IN_PLACE, -1, MPI_DATATYPE_NULL, 0, WORLD);
		MPI_Gather(MPI_IN_PLACE, -1, MPI_DATATYPE_NULL, all, 1, MPI_INT, 0, WORLD);
		for (int i = 1; i < size; i++)
			CHECK(all[i] == size - 1 - i);
	} else {
		MPI_Scatterv(NULL, NULL, NULL, MPI_DATATYPE_NULL, &mine, 1, MPI_INT, 0, WORLD);
		MPI_Gather(&mine, 1, MPI_INT, NULL, -1, MPI_DATATYPE_NULL, 0, WORLD);
	}
	MPI_Allreduce(NULL, NULL, 0, MPI_INT, MPI_SUM, WORLD);
}

static void absolute_addresses(void)
{
	MPI_Datatype send_types[MOST], recv_types[MOST];
	MPI_Count send_counts[MOST] = { 0 }, recv_counts[MOST] = { 0 };
	MPI_Aint send_at[MOST] = { 0 }, recv_at[MOST] = { 0 };
	int out[4] = { rank, HOLE, -rank, HOLE }, in[2];

	for (int i = 0; i < size; i++)
		send_types[i] = recv_types[i] = MPI_DATATYPE_NULL;
	send_counts[right] = recv_counts[left] = 2;
	send_types[right] = gapped, recv_types[left] = MPI_INT;
	MPI_Get_address(out, &send_at[right]);
	MPI_Get_address(in, &recv_at[left]);
	MPI_Alltoallw_c(MPI_BOTTOM, send_counts, send_at, send_types, MPI_BOTTOM, recv_counts, recv_at, recv_types, WORLD);
	CHECK(in[0] == left && in[1] == -left);
}

static void refusals(void)
{
	int a[2 * MOST] = { 0 }, b[2 * MOST], ones[MOST], bad[MOST], zeros[MOST] = { 0 };

	for (int i = 0; i < size; i++)
		ones[i] = 1, bad[i] = -3;
	return_errors();
	FAILS(MPI_Bcast(a, 1, MPI_INT, size, WORLD), MPI_ERR_ROOT, "root");
	FAILS(MPI_Bcast(NULL, 1, MPI_INT, 0, WORLD), MPI_ERR_BUFFER, "null");
	FAILS(MPI_Allreduce(a, a, 1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_BUFFER, "MPI_IN_PLACE");
	FAILS(MPI_Allreduce(a, b, -1, MPI_INT, MPI_SUM, WORLD), MPI_ERR_COUNT, "-1");
	FAILS(MPI_Allreduce(a, b, 1, MPI_INT, MPI_REPLACE, WORLD), MPI_ERR_OP, "one-sided");
	FAILS(MPI_Allgather(a, 2, MPI_INT, b, 1, MPI_INT, WORLD), MPI_ERR_TRUNCATE, "8 bytes");
	FAILS(MPI_Allgatherv(a, 1, MPI_INT, b, NULL, zeros, MPI_INT, WORLD), MPI_ERR_ARG, "recvcounts");
	FAILS(MPI_Allgatherv(a, 1, MPI_INT, NULL, ones, zeros, MPI_INT, WORLD), MPI_ERR_BUFFER, "null");
	FAILS(MPI_Alltoallv(a, bad, zeros, MPI_INT, b, ones, zeros, MPI_INT, WORLD), MPI_ERR_COUNT, "sendcounts[0] is -3");
	FAILS(MPI_Alltoallv(a, ones, zeros, MPI_DATATYPE_NULL, b, ones, zeros, MPI_INT, WORLD), MPI_ERR_TYPE, "null");
	FAILS(MPI_Reduce_scatter(a, b, bad, MPI_INT, MPI_SUM, WORLD), MPI_ERR_COUNT, "-3");
	FAILS(MPI_Neighbor_allgather(a, 1, MPI_INT, b, 1, MPI_INT, WORLD), MPI_ERR_TOPOLOGY, "topology");
	CHECK(MPI_Barrier(WORLD) == MPI_SUCCESS);
}

int main(void)
{
	start(MPI_THREAD_SINGLE);
	MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &gapped);
	MPI_Type_commit(&gapped);
	scattered_types();
	ordered_reductions();
	ignored_arguments();
	absolute_addresses();
	refusals();
	return finish();
}
