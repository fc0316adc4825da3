/* Groups, communicators and topologies. ranks: 2 5 */

#include "check.h"

static int size_of(MPI_Comm c)
{
	int n = 0;

	if (c != MPI_COMM_NULL) {
		int one = 1;
		MPI_Allreduce(&one, &n, 1, MPI_INT, MPI_SUM, c);
		MPI_Comm_free(&c);
	}
	return n;
}

static void groups(void)
{
	int ranges[1][3] = { { size - 1, 0, -1 } }, ranks[2] = { 0, MPI_PROC_NULL }, out[2], result;
	MPI_Group all, reversed, none;
	MPI_Comm c;

	MPI_Comm_group(WORLD, &all);
	MPI_Group_range_incl(all, 1, ranges, &reversed);
	MPI_Group_difference(all, reversed, &none);
	CHECK(none == MPI_GROUP_EMPTY);
	MPI_Group_rank(none, &result);
	CHECK(result == MPI_UNDEFINED);
	MPI_Group_translate_ranks(all, 2, ranks, reversed, out);
	CHECK(out[0] == size - 1 && out[1] == MPI_PROC_NULL);
	MPI_Group_translate_ranks(all, 1, ranks, none, out);
	CHECK(out[0] == MPI_UNDEFINED);

	MPI_Comm_create_group(WORLD, reversed, 3, &c);
	MPI_Comm_compare(WORLD, c, &result);
	CHECK(result == MPI_SIMILAR && size_of(c) == size);
	MPI_Comm_create_from_group(reversed, "reversed", MPI_INFO_NULL, MPI_ERRORS_RETURN, &c);
	CHECK(size_of(c) == size);
	MPI_Comm_create(WORLD, none, &c);
	CHECK(c == MPI_COMM_NULL);
	FAILS(MPI_Group_incl(all, 1, &size, &none), MPI_ERR_RANK, "rank");
}

static int split_size(int type, const char *key, const char *value)
{
	MPI_Info info;
	MPI_Comm c;

	MPI_Info_create(&info);
	MPI_Info_set(info, key, value);
	MPI_Comm_split_type(WORLD, type, 0, info, &c);
	MPI_Info_free(&info);
	return size_of(c);
}

static void splits(void)
{
	const char *transport = getenv("TUTTI_TRANSPORT");
	int apart = transport && !strcmp(transport, "tcp");

	CHECK(split_size(rank ? MPI_COMM_TYPE_SHARED : MPI_UNDEFINED, "k", "v") == (!rank ? 0 : apart ? 1 : size - 1));
	CHECK(split_size(MPI_COMM_TYPE_HW_GUIDED, "mpi_hw_resource_type", "mpi_shared_memory") == (apart ? 1 : size));
	CHECK(split_size(MPI_COMM_TYPE_HW_GUIDED, "mpi_hw_resource_type", "unheard of") == 0);
	CHECK(split_size(MPI_COMM_TYPE_RESOURCE_GUIDED, "mpi_pset_name", "mpi://SELF") == 1);
	CHECK(split_size(MPI_COMM_TYPE_HW_UNGUIDED, "k", "v") == 0);
}

static void intercommunicators(void)
{
	int odd = rank % 2, others = (size + odd) / 2, n, one = 1;
	MPI_Comm side, inter, dup, merged;
	MPI_Request request;

	MPI_Comm_split(WORLD, odd, 0, &side);
	MPI_Intercomm_create(side, 0, rank < 2 ? WORLD : MPI_COMM_NULL, !odd, 0, &inter);
	MPI_Comm_idup(inter, &dup, &request);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	MPI_Comm_remote_size(dup, &n);
	CHECK(n == others && size_of(dup) == others);
	if (odd)
		MPI_Reduce(&one, NULL, 1, MPI_INT, MPI_SUM, 0, inter);
	else if (rank == 0)
		MPI_Reduce(MPI_IN_PLACE, &n, 1, MPI_INT, MPI_SUM, MPI_ROOT, inter);
	else
		MPI_Reduce(NULL, NULL, 0, MPI_DATATYPE_NULL, MPI_OP_NULL, MPI_PROC_NULL, inter);
	CHECK(n == others);
	MPI_Intercomm_merge(inter, !odd, &merged);
	MPI_Comm_rank(merged, &n);
	CHECK(n == rank / 2 + (odd ? 0 : others));
	FAILS(MPI_Comm_remote_size(merged, &n), MPI_ERR_COMM, "intercommunicator");
	FAILS(MPI_Allreduce(MPI_IN_PLACE, &n, 1, MPI_INT, MPI_SUM, inter), MPI_ERR_BUFFER, "in place");
}

static void grids(void)
{
	int dims[3] = { 0, 0, 0 }, periods[3] = { 0, 5 }, coords[2], from, to, kind;
	int out[4] = { 0, 1, 2, 3 }, in[4] = { -1, -1, -1, -1 };
	MPI_Comm grid;

	MPI_Dims_create(360, 3, dims); /* 9 x 8 x 5 has the same spread */
	CHECK(dims[0] == 10 && dims[1] == 6 && dims[2] == 6);
	dims[0] = size, dims[1] = 1;
	MPI_Cart_create(WORLD, 2, dims, periods, 1, &grid);
	MPI_Topo_test(grid, &kind);
	MPI_Cart_get(grid, 2, dims, periods, coords);
	CHECK(kind == MPI_CART && periods[1] == 1 && coords[0] == rank && coords[1] == 0);
	MPI_Cart_shift(grid, 0, 1, &from, &to);
	CHECK(from == (rank ? left : MPI_PROC_NULL) && to == (right ? right : MPI_PROC_NULL));
	MPI_Neighbor_alltoall(out, 1, MPI_INT, in, 1, MPI_INT, grid);
	CHECK(in[0] == (rank ? 1 : -1) && in[1] == (right ? 0 : -1) && in[2] == 3 && in[3] == 2);
	FAILS(MPI_Cart_coords(grid, 0, 1, coords), MPI_ERR_ARG, "maxdims");
	FAILS(MPI_Graphdims_get(grid, &from, &to), MPI_ERR_TOPOLOGY, "kind");
}

static void graphs(void)
{
	int index[2] = { 1, 2 }, edges[2] = { 1, 0 }, one = 1, in, out, weighted, weights[2];
	MPI_Comm graph;

	MPI_Graph_create(WORLD, 2, index, edges, 0, &graph);
	if (rank < 2) {
		MPI_Graph_neighbors(graph, rank, 1, &in);
		CHECK(in == !rank);
	}
	CHECK(size_of(graph) == (rank < 2 ? 2 : 0));

	MPI_Dist_graph_create(WORLD, 1, &left, &one, &rank, &rank, MPI_INFO_NULL, 0, &graph);
	MPI_Dist_graph_neighbors(graph, 1, &in, &weights[0], 1, &out, &weights[1]);
	CHECK(in == left && out == right && weights[0] == rank && weights[1] == right);
	MPI_Dist_graph_create_adjacent(WORLD, 1, &left, MPI_UNWEIGHTED, 1, &right, MPI_UNWEIGHTED, MPI_INFO_NULL, 0, &graph);
	MPI_Dist_graph_neighbors_count(graph, &in, &out, &weighted);
	CHECK(in == 1 && out == 1 && !weighted);
	MPI_Neighbor_allgather(&rank, 1, MPI_INT, &in, 1, MPI_INT, graph);
	CHECK(in == left);
}

int main(void)
{
	start(MPI_THREAD_SINGLE);
	return_errors();
	groups();
	splits();
	intercommunicators();
	grids();
	graphs();
	return finish();
}
