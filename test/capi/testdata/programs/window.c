/* One-sided communication, on every flavor of window.
 * ranks: 1 3 */

#include "check.h"

enum { N = 3000 };

static void use(MPI_Win win, int *part, MPI_Aint disp, int unit)
{
	static int out[N], in[N];
	MPI_Datatype odd;
	MPI_Request requests[2];
	MPI_Group all, origin, target;
	int one = 1, old = -1, done = 0;

	for (int i = 0; i < N; i++)
		out[i] = i + rank, part[2 * i] = part[2 * i + 1] = -1;
	MPI_Type_vector(N, 1, 2, MPI_INT, &odd);
	MPI_Type_commit(&odd);
	MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
	MPI_Put(out, N, MPI_INT, right, disp + sizeof(int) / unit, 1, odd, win);
	MPI_Put(out, N, MPI_INT, MPI_PROC_NULL, 0, N, MPI_INT, win);
	MPI_Win_fence(0, win);
	MPI_Accumulate(out, N, MPI_INT, right, disp + sizeof(int) / unit, 1, odd, MPI_SUM, win);
	MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
	for (int i = 0; i < N; i++)
		CHECK(part[2 * i] == -1 && part[2 * i + 1] == 2 * (i + left));
	MPI_Barrier(WORLD);

	MPI_Win_lock(MPI_LOCK_SHARED, MPI_PROC_NULL, 0, win);
	MPI_Rput(&one, 1, MPI_INT, MPI_PROC_NULL, 0, 1, MPI_INT, win, &requests[0]);
	MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
	MPI_Win_unlock(MPI_PROC_NULL, win);

	MPI_Win_lock_all(0, win);
	MPI_Rget(in, N, MPI_INT, right, disp + sizeof(int) / unit, 1, odd, win, &requests[0]);
	MPI_Rput(&one, 1, MPI_INT, right, disp, 1, MPI_INT, win, &requests[1]);
	MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
	MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
	CHECK(in[N - 1] == 2 * (N - 1 + rank));
	MPI_Win_flush_all(win);
	MPI_Raccumulate(&one, 1, MPI_INT, right, disp, 1, MPI_INT, MPI_SUM, win, &requests[0]);
	MPI_Rget_accumulate(NULL, 0, MPI_DATATYPE_NULL, &old, 1, MPI_INT, right, disp, 1, MPI_INT, MPI_NO_OP, win, &requests[1]);
	MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
	MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
	CHECK(old == 2);
	MPI_Win_flush_local_all(win);
	MPI_Win_unlock_all(win);

	MPI_Win_lock(MPI_LOCK_EXCLUSIVE, right, 0, win);
	MPI_Compare_and_swap(&out[7], &old, &in[0], MPI_INT, right, disp, win);
	MPI_Fetch_and_op(&one, &in[1], MPI_INT, right, disp, MPI_SUM, win);
	MPI_Win_flush_local(right, win);
	CHECK(in[0] == 2 && in[1] == 7 + rank);
	MPI_Get_accumulate(&one, 1, MPI_INT, &in[2], 1, MPI_INT, right, disp, 1, MPI_INT, MPI_REPLACE, win);
	MPI_Win_flush(right, win);
	CHECK(in[2] == 8 + rank);
	MPI_Win_sync(win);
	MPI_Win_unlock(right, win);
	MPI_Barrier(WORLD);

	MPI_Win_get_group(win, &all);
	MPI_Group_incl(all, 1, &left, &origin);
	MPI_Group_incl(all, 1, &right, &target);
	for (int testing = 0; testing < 2; testing++) {
		MPI_Win_post(origin, 0, win);
		MPI_Win_start(target, 0, win);
		MPI_Get(&in[3 + testing], 1, MPI_INT, right, disp, 1, MPI_INT, win);
		MPI_Win_complete(win);
		if (!testing)
			MPI_Win_wait(win);
		while (testing && !done)
			MPI_Win_test(win, &done);
		CHECK(in[3 + testing] == 1);
	}

	MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
	FAILS(MPI_Put(out, 1, MPI_INT, right, disp, 1, MPI_INT, win), MPI_ERR_RMA_SYNC, "MPI_Put");
	FAILS(MPI_Win_lock(77, right, 0, win), MPI_ERR_LOCKTYPE, "77");
	MPI_Win_lock(MPI_LOCK_SHARED, right, 0, win);
	int at_once = MPI_Put(out, 2, MPI_INT, right, disp + (2 * N - 1) * sizeof(int) / unit, 2, MPI_INT, win);
	int later = MPI_Win_unlock(right, win);
	FAILS(at_once ? at_once : later, MPI_ERR_RMA_RANGE, "rank");
	MPI_Type_free(&odd);
	CHECK(MPI_Win_free(&win) == MPI_SUCCESS && win == MPI_WIN_NULL);
}

static int raised;

static void count_errors(MPI_Win *win, int *code, ...) { raised += *code == MPI_ERR_OTHER; }

static void describe(MPI_Win win, int *part)
{
	char text[MPI_MAX_OBJECT_NAME];
	int key, found, length, *flavor;
	void *value;
	MPI_Aint *bytes;
	MPI_Info info;
	MPI_Errhandler made, got;

	MPI_Win_get_attr(win, MPI_WIN_BASE, &value, &found);
	CHECK(found && value == part);
	MPI_Win_get_attr(win, MPI_WIN_SIZE, &bytes, &found);
	MPI_Win_get_attr(win, MPI_WIN_CREATE_FLAVOR, &flavor, &found);
	CHECK(*bytes == 2 * N * sizeof(int) && *flavor == MPI_WIN_FLAVOR_ALLOCATE);
	MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, MPI_WIN_NULL_DELETE_FN, &key, NULL);
	MPI_Win_set_attr(win, key, &key);
	MPI_Win_get_attr(win, key, &value, &found);
	CHECK(found && value == &key);
	MPI_Win_delete_attr(win, key);
	MPI_Win_get_attr(win, key, &value, &found);
	CHECK(!found);
	MPI_Win_set_name(win, "halo");
	MPI_Win_get_name(win, text, &length);
	CHECK(!strcmp(text, "halo"));
	MPI_Info_create(&info);
	MPI_Info_set(info, "no_locks", "true");
	MPI_Win_set_info(win, info);
	MPI_Win_get_info(win, &info);
	length = sizeof text;
	MPI_Info_get_string(info, "no_locks", &length, text, &found);
	CHECK(found && !strcmp(text, "true"));
	MPI_Win_create_errhandler(count_errors, &made);
	MPI_Win_set_errhandler(win, made);
	MPI_Win_get_errhandler(win, &got);
	MPI_Win_call_errhandler(win, MPI_ERR_OTHER);
	CHECK(got == made && raised == 1);
	MPI_Win_set_errhandler(win, MPI_ERRORS_ARE_FATAL);
}

int main(void)
{
	static int own[2 * N];
	int *part, *first, unit, local;
	MPI_Aint here, there, bytes;
	MPI_Comm host;
	MPI_Win win;

	start(MPI_THREAD_SINGLE);
	MPI_Win_create(own, sizeof own, sizeof(int), MPI_INFO_NULL, WORLD, &win);
	use(win, own, 0, sizeof(int));

	MPI_Win_allocate(sizeof own, 1, MPI_INFO_NULL, WORLD, &part, &win);
	describe(win, part);
	use(win, part, 0, 1);

	MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win);
	MPI_Win_attach(win, &unit, sizeof unit);
	MPI_Win_attach(win, own, sizeof own);
	CHECK(MPI_Win_detach(win, &unit) == MPI_SUCCESS);
	MPI_Get_address(own, &here);
	MPI_Sendrecv(&here, 1, MPI_AINT, left, 0, &there, 1, MPI_AINT, right, 0, WORLD, MPI_STATUS_IGNORE);
	use(win, own, there, 1);

	MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
	MPI_Comm_rank(host, &local);
	MPI_Win_allocate_shared(sizeof(int), sizeof(int), MPI_INFO_NULL, host, &part, &win);
	MPI_Win_shared_query(win, MPI_PROC_NULL, &bytes, &unit, &first);
	*part = 100 + local;
	MPI_Win_fence(0, win);
	CHECK(first + local == part && first[0] == 100 && bytes == sizeof(int) && unit == sizeof(int));
	MPI_Win_free(&win);
	return finish();
}
