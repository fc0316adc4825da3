/* Mistakes that are refused before anything is sent. ranks: 1 3 */

#include "check.h"

static void aliases(void)
{
	int all[3] = { 0 }, ones[3] = { 1, 1, 1 }, displs[3] = { 0, 1, 2 }, bytes[3] = { 0, 4, 8 }, *own = &all[rank];
	MPI_Datatype ints[3] = { MPI_INT, MPI_INT, MPI_INT };

#define ALIASED(call) FAILS(call, MPI_ERR_BUFFER, "MPI_IN_PLACE")
	ALIASED(MPI_Gather(own, 1, MPI_INT, all, 1, MPI_INT, rank, WORLD));
	ALIASED(MPI_Gatherv(own, 1, MPI_INT, all, ones, displs, MPI_INT, rank, WORLD));
	ALIASED(MPI_Scatter(all, 1, MPI_INT, own, 1, MPI_INT, rank, WORLD));
	ALIASED(MPI_Scatterv(all, ones, displs, MPI_INT, own, 1, MPI_INT, rank, WORLD));
	ALIASED(MPI_Allgather(own, 1, MPI_INT, all, 1, MPI_INT, WORLD));
	ALIASED(MPI_Allgatherv(own, 1, MPI_INT, all, ones, displs, MPI_INT, WORLD));
	ALIASED(MPI_Alltoall(all, 1, MPI_INT, all, 1, MPI_INT, WORLD));
	ALIASED(MPI_Alltoallv(all, ones, displs, MPI_INT, all, ones, displs, MPI_INT, WORLD));
	ALIASED(MPI_Alltoallw(all, ones, bytes, ints, all, ones, bytes, ints, WORLD));
}

/* One array may hold both buffers, if their blocks lie apart. */
static void neighbours_in_one_array(void)
{
	int all[6] = { rank, rank, rank }, ones[3] = { 1, 1, 1 }, from[3] = { 0, 1, 2 }, to[3] = { 3, 4, 5 };

	CHECK(MPI_Alltoallv(all, ones, from, MPI_INT, all, ones, to, MPI_INT, WORLD) == MPI_SUCCESS);
	CHECK(all[3 + left] == left);
}

static void swap_of_reals(void)
{
	double *cell, value = 1, old;
	MPI_Win win;

	MPI_Win_allocate(sizeof *cell, 1, MPI_INFO_NULL, WORLD, &cell, &win);
	MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
	MPI_Win_lock_all(0, win);
	FAILS(MPI_Compare_and_swap(&value, &value, &old, MPI_DOUBLE, rank, 0, win), MPI_ERR_TYPE, "compared");
	MPI_Win_unlock_all(win);
	MPI_Win_free(&win);
}

static void thread_level(void)
{
	MPI_Session session;
	MPI_Info info;

	MPI_Info_create(&info);
	MPI_Info_set(info, "thread_level", "MULTIPLE");
	FAILS(MPI_Session_init(info, MPI_ERRORS_RETURN, &session), MPI_ERR_INFO_VALUE, "thread_level");
	MPI_Info_free(&info);
}

int main(void)
{
	start(MPI_THREAD_SINGLE);
	return_errors();
	aliases();
	neighbours_in_one_array();
	swap_of_reals();
	thread_level();
	return finish();
}
