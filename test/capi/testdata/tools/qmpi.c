/* A QMPI tool called NAME. Each instance prints the barriers that it sees, and checks that
   they come from the program. */

#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int barrier(QMPI_Context context, int id, MPI_Comm comm)
{
	QMPI_Barrier_t *next;
	int next_id, *count;
	void *caller;
	Dl_info info;

	assert(!QMPI_Get_tool_storage(context, id, (void **)&count));
	assert(!QMPI_Get_calling_address(context, &caller) && dladdr(caller, &info) && strstr(info.dli_fname, "subject"));
	assert(!QMPI_Get_function(id, MPI_BARRIER_T, (void (**)(void))&next, &next_id));
	assert(QMPI_Register_function(id, MPI_SEND_T, (void (*)(void))barrier) == MPI_ERR_OTHER);
	printf("%s%d:%d ", NAME, id, ++*count);
	return next(context, next_id, comm);
}

/* It has many arguments, and passes them on with a change. */
static int sendrecv(QMPI_Context context, int id, const void *from, int n, MPI_Datatype t, int dest, int tag, void *into,
		    int room, MPI_Datatype u, int source, int wanted, MPI_Comm comm, MPI_Status *status)
{
	QMPI_Sendrecv_t *next;
	int next_id;

	QMPI_Get_function(id, MPI_SENDRECV_T, (void (**)(void))&next, &next_id);
	return next(context, next_id, from, n, t, dest, tag + 1, into, room, u, source, wanted, comm, status);
}

static void init(int id)
{
	assert(!QMPI_Register_tool_storage(id, calloc(1, sizeof(int))));
	assert(!QMPI_Register_function(id, MPI_BARRIER_T, (void (*)(void))barrier));
	assert(!QMPI_Register_function(id, MPI_SENDRECV_T, (void (*)(void))sendrecv));
	assert(QMPI_Register_function(id, MPI_LAST_FUNC_T, (void (*)(void))barrier) == MPI_ERR_ARG);
}

__attribute__((constructor)) static void enrol(void) { assert(!QMPI_Register_tool_name(NAME, init)); }
