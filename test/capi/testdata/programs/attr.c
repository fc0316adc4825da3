/* Attributes, names and info objects. ranks: 1 2 */

#include "check.h"

static int deleted, refuse, finalizing;
static MPI_Comm expected;

static int add_one(MPI_Comm comm, int key, void *extra, void *in, void *out, int *keep)
{
	CHECK(comm == WORLD && extra == &deleted);
	*(char **)out = (char *)in + 1;
	*keep = 1;
	return MPI_SUCCESS;
}

static int note(MPI_Comm comm, int key, void *value, void *extra)
{
	CHECK(comm == expected);
	deleted += !refuse;
	return refuse;
}

static int at_finalize(MPI_Comm comm, int key, void *value, void *extra)
{
	int finalized;

	MPI_Finalized(&finalized);
	finalizing = !finalized && MPI_Barrier(WORLD) == MPI_SUCCESS;
	return MPI_SUCCESS;
}

static void attributes(void)
{
	int counted, copied, dropped, flag, *bound;
	MPI_Comm dup;
	char *value;

	MPI_Comm_get_attr(WORLD, MPI_TAG_UB, &bound, &flag);
	CHECK(flag && *bound >= 32767);
	FAILS(MPI_Comm_set_attr(WORLD, MPI_TAG_UB, NULL), MPI_ERR_KEYVAL, "MPI_TAG_UB");

	MPI_Comm_create_keyval(add_one, note, &counted, &deleted);
	MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &copied, NULL);
	MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &dropped, NULL);
	MPI_Comm_set_attr(WORLD, counted, (void *)1);
	MPI_Comm_set_attr(WORLD, copied, (void *)5);
	MPI_Comm_set_attr(WORLD, dropped, (void *)6);
	MPI_Comm_dup(WORLD, &dup);
	MPI_Comm_get_attr(dup, counted, &value, &flag);
	CHECK(flag && value == (void *)2);
	MPI_Comm_get_attr(dup, copied, &value, &flag);
	CHECK(flag && value == (void *)5);
	MPI_Comm_get_attr(dup, dropped, &value, &flag);
	CHECK(!flag);
	FAILS(MPI_Type_set_attr(MPI_INT, copied, NULL), MPI_ERR_KEYVAL, "");

	expected = WORLD;
	MPI_Comm_delete_attr(WORLD, counted);
	CHECK(MPI_Comm_free_keyval(&(int){counted}) == MPI_SUCCESS);
	CHECK(MPI_Comm_free_keyval(&counted) == MPI_SUCCESS); /* again, while dup still uses it */
	CHECK(deleted == 1 && counted == MPI_KEYVAL_INVALID);
	expected = dup;
	refuse = MPI_ERR_QUOTA;
	CHECK(MPI_Comm_free(&dup) == MPI_ERR_QUOTA && dup == expected);
	refuse = MPI_SUCCESS;
	CHECK(MPI_Comm_free(&dup) == MPI_SUCCESS && dup == MPI_COMM_NULL && deleted == 2);
	FAILS(MPI_Comm_rank(expected, &flag), MPI_ERR_COMM, "freed");
}

/* More than the C library can answer for by itself. */
static void many_communicators(void)
{
	static MPI_Comm comms[2500];
	int got;

	for (int i = 0; i < 2500; i++)
		MPI_Comm_dup(i % 3 ? MPI_COMM_SELF : WORLD, &comms[i]);
	for (int i = 0; i < 2500; i++) {
		MPI_Comm_size(comms[i], &got);
		CHECK(got == (i % 3 ? 1 : size));
		MPI_Comm_free(&comms[i]);
	}
	MPI_Comm_rank(WORLD, &got);
	CHECK(got == rank);
}

static void names(void)
{
	char name[MPI_MAX_OBJECT_NAME], longer[2 * MPI_MAX_OBJECT_NAME] = {0};
	int length;

	MPI_Comm_get_name(WORLD, name, &length);
	CHECK(strcmp(name, "MPI_COMM_WORLD") == 0 && length == 14);
	MPI_Comm_set_name(MPI_COMM_SELF, memset(longer, 'x', sizeof longer - 1));
	MPI_Comm_get_name(MPI_COMM_SELF, name, &length);
	CHECK(length == MPI_MAX_OBJECT_NAME - 1 && name[length] == 0);
}

static MPI_Info info_before_init(void)
{
	char text[MPI_MAX_INFO_KEY + 1] = "#####";
	int room = 4, flag, keys;
	MPI_Info info, dup;

	MPI_Info_create(&info);
	MPI_Info_set(info, "first", "1");
	MPI_Info_set(info, "color", "yellow");
	MPI_Info_dup(info, &dup);
	MPI_Info_delete(info, "first");
	MPI_Info_get_string(info, "color", &room, text, &flag);
	CHECK(flag && room == 7 && memcmp(text, "yel\0#", 5) == 0);
	MPI_Info_get_nkeys(dup, &keys);
	MPI_Info_get_nthkey(dup, 1, text);
	CHECK(keys == 2 && strcmp(text, "color") == 0);
	MPI_Info_free(&dup);
	return info;
}

int main(void)
{
	MPI_Info info = info_before_init();
	char text[16];
	int key, flag;

	start(MPI_THREAD_SERIALIZED);
	return_errors();
	FAILS(MPI_Info_delete(info, "first"), MPI_ERR_INFO_NOKEY, "first");
	MPI_Info_get(MPI_INFO_ENV, "maxprocs", sizeof text - 1, text, &flag);
	CHECK(flag && atoi(text) == size);
	MPI_Info_set(info, "mpi_assert_no_any_tag", "true");
	MPI_Comm_set_info(MPI_COMM_SELF, info);
	MPI_Info_free(&info);
	MPI_Comm_get_info(MPI_COMM_SELF, &info);
	MPI_Info_get(info, "color", sizeof text - 1, text, &flag);
	CHECK(!flag);
	MPI_Info_get(info, "mpi_assert_no_any_tag", sizeof text - 1, text, &flag);
	CHECK(flag && strcmp(text, "true") == 0);
	attributes();
	many_communicators();
	names();
	MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, at_finalize, &key, NULL);
	MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
	finish();
	CHECK(finalizing);
	return MPI_Info_free(&info);
}
