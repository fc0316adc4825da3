/* Bad arguments, error handlers and error codes. ranks: 2 */

#include <setjmp.h>

#include "check.h"

static void bad_arguments(void)
{
	int data[4] = {1, 2, 3, 4}, in[2] = {0, -1};
	MPI_Datatype pair;
	MPI_Comm world = WORLD;
	MPI_File file;

	FAILS(MPI_Send(data, 1, MPI_INT, 99, 0, WORLD), MPI_ERR_RANK, "MPI_Send on MPI_COMM_WORLD: invalid rank: rank 99");
	FAILS(MPI_Send(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD), MPI_ERR_RANK, "dest is -");
	FAILS(MPI_Recv(data, 1, MPI_INT, -4, 0, WORLD, MPI_STATUS_IGNORE), MPI_ERR_RANK, "source is -4");
	FAILS(MPI_Ssend(data, 1, MPI_INT, 0, -5, WORLD), MPI_ERR_TAG, "-5");
	FAILS(MPI_Send(data, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD), MPI_ERR_TAG, "tag");
	FAILS(MPI_Send(data, -3, MPI_INT, 0, 0, WORLD), MPI_ERR_COUNT, "-3");
	FAILS(MPI_Send_c(data, (MPI_Count)1 << 62, MPI_INT, 0, 0, WORLD), MPI_ERR_COUNT, "4611686018427387904");
	FAILS(MPI_Send(NULL, 1, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER, "MPI_Send");
	FAILS(MPI_Send(MPI_IN_PLACE, 1, MPI_INT, 0, 0, WORLD), MPI_ERR_BUFFER, "MPI_IN_PLACE");
	FAILS(MPI_Send(data, 1, MPI_DATATYPE_NULL, 0, 0, WORLD), MPI_ERR_TYPE, "null");
	CHECK(MPI_Send(NULL, 0, MPI_DATATYPE_NULL, MPI_PROC_NULL, 0, WORLD) == MPI_SUCCESS);
	FAILS(MPI_Type_contiguous(-1, MPI_INT, &pair), MPI_ERR_COUNT, "-1");
	CHECK(pair == MPI_DATATYPE_NULL);
	FAILS(MPI_Send(data, 1, (MPI_Datatype)WORLD, 0, 0, WORLD), MPI_ERR_TYPE, "datatype is 0x");
	FAILS(MPI_Send(data, 1, MPI_INT, 0, 0, MPI_COMM_NULL), MPI_ERR_COMM, "MPI_COMM_NULL");
	FAILS(MPI_Isend(data, 1, MPI_INT, 0, 0, WORLD, NULL), MPI_ERR_ARG, "request is a null pointer");
	FAILS(MPI_Comm_rank(WORLD, NULL), MPI_ERR_ARG, "rank is a null pointer");
	FAILS(MPI_Initialized(NULL), MPI_ERR_ARG, "flag is a null pointer");
	FAILS(MPI_Get_count(MPI_STATUS_IGNORE, MPI_INT, in), MPI_ERR_ARG, "MPI_STATUS_IGNORE");
	FAILS(MPI_Waitall(-1, NULL, MPI_STATUSES_IGNORE), MPI_ERR_COUNT, "-1");
	FAILS(MPI_Comm_free(&world), MPI_ERR_COMM, "cannot be freed");
	FAILS(MPI_Init(NULL, NULL), MPI_ERR_OTHER, "called before");
	MPI_Type_contiguous(2, MPI_INT, &pair);
	FAILS(MPI_Send(data, 1, pair, 0, 0, WORLD), MPI_ERR_TYPE, "commit");
	MPI_Type_free(&pair);

	FAILS(MPI_Sendrecv(data, 4, MPI_INT, right, 0, in, 1, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE), MPI_ERR_TRUNCATE, "16");
	CHECK(in[1] == -1);

	CHECK(MPI_T_cvar_get_num(in) == MPI_T_ERR_NOT_INITIALIZED && MPI_T_init_thread(MPI_THREAD_SINGLE, in) == MPI_SUCCESS);
	CHECK(MPI_T_cvar_get_index("none", in) == MPI_T_ERR_INVALID_NAME && MPI_T_finalize() == MPI_SUCCESS);
	FAILS(MPI_File_open(WORLD, "none", MPI_MODE_RDONLY, MPI_INFO_NULL, &file), MPI_ERR_NO_SUCH_FILE, "none");
}

static MPI_Comm heard_on;
static int heard_code, must_jump;
static jmp_buf way_out;

static void listen(MPI_Comm *comm, int *code, ...)
{
	heard_on = *comm;
	heard_code = *code;
	if (must_jump)
		longjmp(way_out, 1);
}

static void handlers(void)
{
	MPI_Errhandler handler, got;
	MPI_Comm parent, child;
	MPI_Request request;
	int value = 0;

	MPI_Comm_dup(WORLD, &parent);
	MPI_Comm_create_errhandler(listen, &handler);
	MPI_Comm_set_errhandler(parent, handler);
	MPI_Comm_get_errhandler(parent, &got);
	CHECK(got == handler);
	MPI_Errhandler_free(&got);
	MPI_Errhandler_free(&handler);
	MPI_Comm_split(parent, 0, 0, &child);

	int code = MPI_Send(&value, 1, MPI_INT, size, 0, child);
	CHECK(code != MPI_SUCCESS && heard_code == code && heard_on == child);
	CHECK(MPI_Comm_call_errhandler(parent, MPI_ERR_IO) == MPI_SUCCESS && heard_code == MPI_ERR_IO && heard_on == parent);

	MPI_Irecv(&value, 0, MPI_INT, left, 0, child, &request);
	MPI_Send(&value, 1, MPI_INT, right, 0, child);
	must_jump = 1;
	if (!setjmp(way_out)) {
		MPI_Wait(&request, MPI_STATUS_IGNORE);
		CHECK(!"the handler returned");
	}
	FAILS(heard_code, MPI_ERR_TRUNCATE, "MPI_Wait");
	CHECK(heard_on == child && MPI_Barrier(child) == MPI_SUCCESS);
}

static void codes(void)
{
	int class, code, flag, *last;

	MPI_Add_error_class(&class);
	MPI_Add_error_code(class, &code);
	MPI_Add_error_string(code, "out of cheese");
	FAILS(code, class, "out of cheese");
	MPI_Comm_get_attr(WORLD, MPI_LASTUSEDCODE, &last, &flag);
	CHECK(class > MPI_ERR_LASTCODE && flag && *last >= class);
	FAILS(MPI_Remove_error_class(class), MPI_ERR_ARG, "still has");
	CHECK(!MPI_Remove_error_string(code) && !MPI_Remove_error_code(code) && !MPI_Remove_error_class(class));
	FAILS(MPI_Error_class(code, &class), MPI_ERR_ARG, "not an error code");

	/* An old code loses its detail, but never its class. */
	code = MPI_Send(NULL, 0, MPI_INT, 99, 0, WORLD);
	for (int i = 0; i < 1000; i++)
		CHECK(MPI_Send(NULL, 0, MPI_INT, 0, -1, WORLD) <= MPI_ERR_LASTCODE);
	FAILS(code, MPI_ERR_RANK, "invalid rank");
}

int main(void)
{
	start(MPI_THREAD_SINGLE);
	return_errors();
	bad_arguments();
	handlers();
	codes();
	return finish();
}
