/* MPI_T: settings and counters. ranks: 2 */

#include "check.h"

static MPI_T_pvar_session session;

static MPI_T_pvar_handle counter(const char *name, int class)
{
	MPI_T_pvar_handle handle;
	MPI_Datatype type;
	int index, count;

	CHECK(!MPI_T_pvar_get_index(name, class, &index));
	CHECK(!MPI_T_pvar_get_info(index, NULL, NULL, NULL, NULL, &type, NULL, NULL, NULL, NULL, NULL, NULL, NULL));
	CHECK(type == MPI_UNSIGNED_LONG_LONG);
	CHECK(!MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &count) && count == 1);
	return handle;
}

static unsigned long long value(MPI_T_pvar_handle handle)
{
	unsigned long long out;

	CHECK(!MPI_T_pvar_read(session, handle, &out));
	return out;
}

static MPI_T_cvar_handle settings(void)
{
	MPI_T_cvar_handle handle;
	char text[4096], name[6];
	int index, count, length = 0, cvars;

	CHECK(MPI_T_cvar_get_index("nonsense", &index) == MPI_T_ERR_INVALID_NAME);
	CHECK(!MPI_T_cvar_get_index("TUTTI_PEER_TIMEOUT", &index));
	CHECK(!MPI_T_cvar_get_info(index, NULL, &length, NULL, NULL, NULL, NULL, NULL, NULL, NULL) && length == 19);
	length = sizeof name;
	CHECK(!MPI_T_cvar_get_info(index, name, &length, NULL, NULL, NULL, NULL, NULL, NULL, NULL) && !strcmp(name, "TUTTI"));
	CHECK(!MPI_T_cvar_handle_alloc(index, NULL, &handle, &count) && count == sizeof text);
	CHECK(!MPI_T_cvar_read(handle, text) && !strcmp(text, "30s"));
	CHECK(MPI_T_cvar_write(handle, "soon") == MPI_T_ERR_INVALID);
	CHECK(!MPI_T_cvar_write(handle, "45s") && !MPI_T_cvar_read(handle, text) && !strcmp(text, "45s"));

	CHECK(!MPI_T_cvar_get_num(&count) && !MPI_T_category_get_index("settings", &index));
	CHECK(!MPI_T_category_get_info(index, NULL, NULL, NULL, NULL, &cvars, NULL, NULL) && cvars == count);
	CHECK(MPI_T_cvar_get_info(count, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL) == MPI_T_ERR_INVALID_INDEX);
	return handle;
}

int main(void)
{
	unsigned long long old;
	MPI_Request request;
	int n, data[3] = {0};

	CHECK(MPI_T_pvar_get_num(&n) == MPI_T_ERR_NOT_INITIALIZED);
	CHECK(!MPI_T_init_thread(MPI_THREAD_SINGLE, &n) && !MPI_T_pvar_session_create(&session));
	MPI_T_cvar_handle timeout = settings();
	MPI_T_pvar_handle sent = counter("bytes_sent", MPI_T_PVAR_CLASS_AGGREGATE);
	MPI_T_pvar_handle received = counter("messages_received", MPI_T_PVAR_CLASS_COUNTER);
	MPI_T_pvar_handle posted = counter("posted_receives", MPI_T_PVAR_CLASS_LEVEL);
	MPI_T_pvar_handle unexpected = counter("unexpected_bytes", MPI_T_PVAR_CLASS_LEVEL);
	CHECK(value(posted) == 0);
	start(MPI_THREAD_SINGLE);
	CHECK(MPI_T_cvar_write(timeout, "1s") == MPI_T_ERR_CVAR_SET_NEVER);
	CHECK(!MPI_T_cvar_handle_free(&timeout) && timeout == MPI_T_CVAR_HANDLE_NULL);

	CHECK(MPI_T_pvar_start(session, posted) == MPI_T_ERR_PVAR_NO_STARTSTOP);
	CHECK(!MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES));
	MPI_Irecv(&n, 1, MPI_INT, 0, 9, MPI_COMM_SELF, &request);
	MPI_Send(data, 3, MPI_INT, right, 1, WORLD);
	MPI_Probe(left, 1, WORLD, MPI_STATUS_IGNORE);
	CHECK(value(posted) == 1 && value(unexpected) == 12 && value(sent) == 12 && value(received) == 0);
	MPI_Recv(data, 3, MPI_INT, left, 1, WORLD, MPI_STATUS_IGNORE);
	CHECK(value(unexpected) == 0 && value(received) == 1);
	CHECK(!MPI_T_pvar_stop(session, received));
	MPI_Send(data, 1, MPI_INT, 0, 9, MPI_COMM_SELF);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	CHECK(value(posted) == 0 && value(received) == 1);
	CHECK(!MPI_T_pvar_readreset(session, sent, &old) && old == 16 && value(sent) == 0);
	CHECK(!MPI_T_pvar_write(session, sent, &old) && value(sent) == 16);
	CHECK(MPI_T_pvar_reset(session, posted) == MPI_T_ERR_PVAR_NO_WRITE);
	CHECK(!MPI_T_event_get_num(&n) && n == 0);

	finish();
	CHECK(value(received) == 1);
	MPI_T_pvar_handle stale = sent;
	CHECK(!MPI_T_pvar_handle_free(session, &sent) && MPI_T_pvar_read(session, stale, &old) == MPI_T_ERR_INVALID_HANDLE);
	CHECK(!MPI_T_pvar_session_free(&session) && MPI_T_pvar_read(session, posted, &old) == MPI_T_ERR_INVALID_SESSION);
	CHECK(!MPI_T_finalize() && MPI_T_finalize() == MPI_T_ERR_NOT_INITIALIZED);
	return 0;
}
