/* Every function of the I/O chapter. ranks: 1 2 5 */

#include <stdint.h>
#include <sys/stat.h>

#include "check.h"

#define OK(call) CHECK(is_error(call, MPI_SUCCESS, ""))

enum { N = 30000, CREATE = MPI_MODE_CREATE | MPI_MODE_RDWR };

static char path[4096];
static int out[N], in[N];
static MPI_File f;
static MPI_Status status;
static MPI_Request request;

static void create(void)
{
	MPI_Info hints;

	MPI_Info_create(&hints);
	MPI_Info_set(hints, "cb_buffer_size", "50001");
	OK(MPI_File_open(WORLD, path, CREATE | MPI_MODE_EXCL | MPI_MODE_DELETE_ON_CLOSE, hints, &f));
	MPI_Info_free(&hints);
}

static void finish_file(void)
{
	OK(MPI_File_close(&f));
	CHECK(f == MPI_FILE_NULL && access(path, F_OK));
	MPI_Barrier(WORLD);
}

/* Reads the file without MPI, once all ranks have written, and before any goes on. */
static size_t contents(void *data, size_t room)
{
	MPI_Barrier(WORLD);
	FILE *plain = fopen(path, "r");
	size_t n = fread(data, 1, room, plain);
	fclose(plain);
	MPI_Barrier(WORLD);
	return n;
}

static MPI_Offset position(int shared)
{
	MPI_Offset at = -1;

	OK((shared ? MPI_File_get_position_shared : MPI_File_get_position)(f, &at));
	return at;
}

static MPI_Datatype every(int stride, MPI_Datatype type, MPI_Aint bytes)
{
	MPI_Datatype spaced;

	MPI_Type_create_resized(type, 0, stride * bytes, &spaced);
	MPI_Type_commit(&spaced);
	return spaced;
}

enum { FORMS = 10, SHARED_FORMS = 4 };

/* Each way to move N ints at offset 3, or at the pointer. The shared ones come last. */
#define ACCESS(verb, c, buf) \
	switch (form) { \
	case 0: return MPI_File_##verb##_at##c(f, 3, buf, N, MPI_INT, &status); \
	case 1: return MPI_File_##verb##_at_all##c(f, 3, buf, N, MPI_INT, &status); \
	case 2: return MPI_File_i##verb##_at##c(f, 3, buf, N, MPI_INT, &request) || MPI_Wait(&request, &status); \
	case 3: return MPI_File_i##verb##_at_all##c(f, 3, buf, N, MPI_INT, &request) || MPI_Wait(&request, &status); \
	case 4: return MPI_File_##verb##_at_all_begin##c(f, 3, buf, N, MPI_INT) || MPI_File_##verb##_at_all_end(f, buf, &status); \
	case 5: return MPI_File_##verb##c(f, buf, N, MPI_INT, &status); \
	case 6: return MPI_File_##verb##_all##c(f, buf, N, MPI_INT, &status); \
	case 7: return MPI_File_i##verb##c(f, buf, N, MPI_INT, &request) || MPI_Wait(&request, &status); \
	case 8: return MPI_File_i##verb##_all##c(f, buf, N, MPI_INT, &request) || MPI_Wait(&request, &status); \
	case 9: return MPI_File_##verb##_all_begin##c(f, buf, N, MPI_INT) || MPI_File_##verb##_all_end(f, buf, &status); \
	case 10: return MPI_File_##verb##_ordered##c(f, buf, N, MPI_INT, &status); \
	case 11: return MPI_File_##verb##_ordered_begin##c(f, buf, N, MPI_INT) || MPI_File_##verb##_ordered_end(f, buf, &status); \
	case 12: return MPI_File_##verb##_shared##c(f, buf, N, MPI_INT, &status); \
	default: return MPI_File_i##verb##_shared##c(f, buf, N, MPI_INT, &request) || MPI_Wait(&request, &status); \
	}

static int write_by(int form, int large) { if (large) ACCESS(write, _c, out) else ACCESS(write, , out) }
static int read_by(int form, int large) { if (large) ACCESS(read, _c, in) else ACCESS(read, , in) }

static void interleaved(int *all, int large)
{
	MPI_Datatype mine = every(size, MPI_INT, 4);

	OK(MPI_File_set_view(f, 4 * rank, MPI_INT, mine, "native", MPI_INFO_NULL));
	MPI_Type_free(&mine);
	for (int form = 0; form < FORMS; form++) {
		for (int i = 0; i < N; i++)
			out[i] = i * size + rank + form + 100 * large;
		OK(MPI_File_seek(f, 3, MPI_SEEK_SET));
		OK(write_by(form, large));
		CHECK(count_of(&status, MPI_INT) == N && position(0) == (form < 5 ? 3 : 3 + N));
		CHECK(contents(all, 8 * N * size) == 4 * (N + 3) * size);
		for (int i = 0; i < N * size; i++)
			CHECK(all[3 * size + i] == i + form + 100 * large);
		OK(MPI_File_seek(f, -N, MPI_SEEK_END));
		OK(read_by(form, large));
		CHECK(count_of(&status, MPI_INT) == N && !memcmp(in, out, sizeof in));
	}
	OK(MPI_File_seek(f, -10, MPI_SEEK_CUR));
	OK(read_by(6, large));
	CHECK(count_of(&status, MPI_INT) == 10 && in[9] == out[N - 1] && in[10] == out[10]);
}

static void shared_pointer(int *all, int large)
{
	OK(MPI_File_set_view(f, 0, MPI_INT, MPI_INT, "internal", MPI_INFO_NULL));
	for (int form = FORMS; form < FORMS + SHARED_FORMS; form++) {
		int ordered = form < FORMS + 2, writers = 0, seen;

		for (int i = 0; i < N; i++)
			out[i] = rank + form;
		OK(MPI_File_seek_shared(f, 1, MPI_SEEK_SET));
		OK(write_by(form, large));
		contents(all, 8 * N * size);
		CHECK(count_of(&status, MPI_INT) == N && position(1) == 1 + N * size && position(0) == 0);
		for (int i = 0; i < N * size; i++) {
			CHECK(all[1 + i] == (ordered ? i / N + form : all[1 + i / N * N]));
			writers |= 1 << (all[1 + i] - form);
		}
		CHECK(writers == (1 << size) - 1);
		OK(MPI_File_seek_shared(f, -N * size, MPI_SEEK_CUR));
		OK(read_by(form, large));
		CHECK(count_of(&status, MPI_INT) == N && in[0] == in[N - 1] && (!ordered || in[0] == out[0]));
		seen = 1 << (in[0] - form);
		MPI_Allreduce(MPI_IN_PLACE, &seen, 1, MPI_INT, MPI_BOR, WORLD);
		CHECK(seen == writers);
	}
}

static void properties(void)
{
	MPI_Datatype pair, etype, filetype;
	MPI_Offset bytes;
	MPI_Group group;
	MPI_Info hints;
	char text[MPI_MAX_DATAREP_STRING];
	int value, length = sizeof text;
	struct stat facts;

	create();
	OK(MPI_File_get_amode(f, &value));
	CHECK(value == (CREATE | MPI_MODE_EXCL | MPI_MODE_DELETE_ON_CLOSE));
	OK(MPI_File_get_group(f, &group));
	MPI_Group_rank(group, &value);
	CHECK(value == rank && MPI_File_fromint(MPI_File_toint(f)) == f);
	MPI_Info_create(&hints);
	MPI_Info_set(hints, "cb_buffer_size", "777");
	OK(MPI_File_set_info(f, hints));
	MPI_Info_free(&hints);
	OK(MPI_File_get_info(f, &hints));
	MPI_Info_get_string(hints, "cb_buffer_size", &length, text, &value);
	CHECK(value && !strcmp(text, "777"));

	OK(MPI_File_preallocate(f, 1 << 16));
	OK(MPI_File_preallocate(f, 10));
	CHECK(!stat(path, &facts) && facts.st_size == 1 << 16 && facts.st_blocks >= 128);
	OK(MPI_File_set_size(f, 100));
	OK(MPI_File_sync(f));
	OK(MPI_File_get_size(f, &bytes));
	CHECK(bytes == 100);
	for (int on = 1; on >= 0; on--) {
		OK(MPI_File_set_atomicity(f, on));
		OK(MPI_File_get_atomicity(f, &value));
		CHECK(value == on);
	}

	MPI_Type_vector(2, 1, 3, MPI_INT, &pair);
	MPI_Type_commit(&pair);
	OK(MPI_File_set_view(f, 8, MPI_INT, pair, "native", MPI_INFO_NULL));
	MPI_Type_free(&pair);
	OK(MPI_File_get_view(f, &bytes, &etype, &filetype, text));
	MPI_Type_size(filetype, &value);
	CHECK(bytes == 8 && etype == MPI_INT && value == 8 && !strcmp(text, "native"));
	OK(MPI_Type_free(&filetype));
	OK(MPI_File_get_byte_offset(f, 3, &bytes));
	CHECK(bytes == 8 + 16 + 12);
	OK(MPI_File_seek_shared(f, 0, MPI_SEEK_END));
	CHECK(position(1) == 11);
	finish_file();
}

static int to_text(void *user, MPI_Datatype type, int count, void *file, MPI_Offset at, void *extra)
{
	for (int i = 0; i < count; i++)
		((char *)file)[i] = *(char *)extra + ((int *)user)[at + i];
	return type == MPI_INT ? MPI_SUCCESS : MPI_ERR_TYPE;
}

static int from_text(void *user, MPI_Datatype type, int count, void *file, MPI_Offset at, void *extra)
{
	for (int i = 0; i < count; i++)
		((int *)user)[at + i] = ((char *)file)[i] - *(char *)extra;
	return MPI_SUCCESS;
}

static int from_text_c(void *user, MPI_Datatype type, MPI_Count count, void *file, MPI_Offset at, void *extra)
{
	return from_text(user, type, count, file, at, extra);
}

static int one_byte(MPI_Datatype type, MPI_Aint *extent, void *extra)
{
	*extent = 1;
	return type == MPI_DOUBLE ? MPI_ERR_TYPE : MPI_SUCCESS;
}

static void representations(void)
{
	long longs[3] = {-2, 99, 0x0100 + rank}, back[4] = {7, 7, 7, 7};
	int digits[2] = {rank, 9}, one = 1, start = rank;
	unsigned char raw[256];
	MPI_Datatype column, spaced = every(2, MPI_LONG, sizeof(long)), four;
	MPI_Aint extent;
	MPI_Count wide;

	create();
	MPI_Type_create_subarray(1, &size, &one, &start, MPI_ORDER_C, MPI_LONG, &column);
	MPI_Type_contiguous(4, MPI_LONG, &four);
	MPI_Type_commit(&column);
	MPI_Type_commit(&four);
	OK(MPI_File_set_view(f, 0, MPI_LONG, column, "external32", MPI_INFO_NULL));
	OK(MPI_File_get_type_extent(f, column, &extent));
	OK(MPI_File_get_type_extent_c(f, spaced, &wide));
	CHECK(extent == 4 * size && wide == 16);
	OK(MPI_File_write_all(f, longs, 2, spaced, &status));
	CHECK(count_of(&status, spaced) == 2 && position(0) == 2 && contents(raw, sizeof raw) == 8 * size);
	CHECK(!memcmp(raw + 4 * rank, "\xff\xff\xff\xfe", 4) && raw[4 * (size + rank) + 2] == 1 && raw[4 * (size + rank) + 3] == rank);
	OK(MPI_File_read_at_all(f, 0, back, 1, four, &status));
	CHECK(count_of(&status, MPI_LONG) == 2 && back[0] == -2 && back[1] == longs[2] && back[2] == 7);

	OK(MPI_Register_datarep("digits", from_text, to_text, one_byte, "0"));
	OK(MPI_Register_datarep_c("slashes", from_text_c, MPI_CONVERSION_FN_NULL_C, one_byte, "/"));
	FAILS(MPI_Register_datarep("digits", from_text, to_text, one_byte, NULL), MPI_ERR_DUP_DATAREP, "digits");
	FAILS(MPI_File_set_view(f, 0, MPI_INT, MPI_INT, "runes", MPI_INFO_NULL), MPI_ERR_UNSUPPORTED_DATAREP, "runes");
	FAILS(MPI_File_set_view(f, 0, MPI_DOUBLE, MPI_DOUBLE, "digits", MPI_INFO_NULL), MPI_ERR_CONVERSION, "extent");
	OK(MPI_File_set_view(f, 0, MPI_INT, MPI_INT, "digits", MPI_INFO_NULL));
	OK(MPI_File_write_ordered(f, digits, 2, MPI_INT, &status));
	contents(raw, sizeof raw);
	CHECK(raw[2 * rank] == '0' + rank && raw[2 * rank + 1] == '9');
	FAILS(MPI_File_write(f, digits, 1, MPI_FLOAT, &status), MPI_ERR_CONVERSION, "conversion");
	OK(MPI_File_iread_at_all(f, 2 * rank, in, 2, MPI_INT, &request));
	OK(MPI_Wait(&request, &status));
	CHECK(count_of(&status, MPI_INT) == 2 && in[0] == rank && in[1] == 9);
	OK(MPI_File_set_view(f, 0, MPI_INT, MPI_INT, "slashes", MPI_INFO_NULL));
	OK(MPI_File_read_at(f, 1, in, 1, MPI_INT, &status));
	CHECK(in[0] == 10);
	FAILS(MPI_File_write(f, digits, 1, MPI_INT, &status), MPI_ERR_CONVERSION, "no conversion function");
	finish_file();
}

static void sequential(void)
{
	char letter = 'a' + rank, raw[64];

	OK(MPI_File_open(WORLD, path, MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_SEQUENTIAL, MPI_INFO_NULL, &f));
	OK(MPI_File_write_ordered(f, &letter, 1, MPI_CHAR, &status));
	FAILS(MPI_File_write(f, &letter, 1, MPI_CHAR, &status), MPI_ERR_UNSUPPORTED_OPERATION, "");
	FAILS(MPI_File_read_shared(f, raw, 1, MPI_CHAR, &status), MPI_ERR_ACCESS, "only for writing");
	OK(MPI_File_set_view(f, MPI_DISPLACEMENT_CURRENT, MPI_CHAR, MPI_CHAR, "native", MPI_INFO_NULL));
	OK(MPI_File_write_ordered(f, &letter, 1, MPI_CHAR, &status));
	OK(MPI_File_close(&f));
	CHECK(contents(raw, sizeof raw) == 2 * size && raw[rank] == letter && raw[size + rank] == letter);

	FAILS(MPI_File_open(WORLD, path, CREATE | MPI_MODE_EXCL, MPI_INFO_NULL, &f), MPI_ERR_FILE_EXISTS, "exists");
	OK(MPI_File_open(WORLD, path, MPI_MODE_RDONLY | MPI_MODE_APPEND, MPI_INFO_NULL, &f));
	CHECK(position(0) == 2 * size && position(1) == 2 * size);
	FAILS(MPI_File_write(f, raw, 1, MPI_CHAR, &status), MPI_ERR_READ_ONLY, "only for reading");
	OK(MPI_File_close(&f));
	if (rank == 0) {
		OK(MPI_File_delete(path, MPI_INFO_NULL));
		FAILS(MPI_File_delete(path, MPI_INFO_NULL), MPI_ERR_NO_SUCH_FILE, "no such file");
	}
	MPI_Barrier(WORLD);
}

static MPI_File heard_on;
static int heard;

static void hear(MPI_File *file, int *code, ...)
{
	heard_on = *file;
	MPI_Error_class(*code, &heard);
}

/* The handlers of the communicators stay fatal: no error of a file's may reach them. */
static void errors(void)
{
	MPI_Errhandler handler, current;
	MPI_Datatype backward;

	OK(MPI_File_get_errhandler(MPI_FILE_NULL, &current));
	CHECK(current == MPI_ERRORS_RETURN);
	FAILS(MPI_File_sync(MPI_FILE_NULL), MPI_ERR_FILE, "MPI_FILE_NULL");
	FAILS(MPI_File_open(WORLD, path, MPI_MODE_CREATE, MPI_INFO_NULL, &f), MPI_ERR_AMODE, "exactly one");
	FAILS(MPI_File_open(WORLD, "/", MPI_MODE_RDONLY, MPI_INFO_NULL, &f), MPI_ERR_BAD_FILE, "directory");
	OK(MPI_File_create_errhandler(hear, &handler));
	OK(MPI_File_set_errhandler(MPI_FILE_NULL, handler));
	FAILS(MPI_File_open(WORLD, path, MPI_MODE_RDWR, MPI_INFO_NULL, &f), MPI_ERR_NO_SUCH_FILE, "no such file");
	CHECK(heard == MPI_ERR_NO_SUCH_FILE && heard_on == MPI_FILE_NULL && f == MPI_FILE_NULL);

	create();
	OK(MPI_File_get_errhandler(f, &current));
	OK(MPI_File_call_errhandler(f, MPI_ERR_QUOTA));
	CHECK(current == handler && heard == MPI_ERR_QUOTA && heard_on == f);
	FAILS(MPI_File_write_all(f, out, rank == size - 1 ? -1 : 1, MPI_INT, &status), MPI_ERR_COUNT, "negative");
	FAILS(MPI_File_read_at(f, -1, in, 1, MPI_INT, &status), MPI_ERR_ARG, "offset");
	FAILS(MPI_File_read_at(f, INT64_MAX - 2, in, 1, MPI_INT, &status), MPI_ERR_ARG, "beyond");
	FAILS(MPI_File_seek(f, -1, MPI_SEEK_SET), MPI_ERR_ARG, "pointer");
	FAILS(MPI_File_read_all_end(f, in, &status), MPI_ERR_IO, "has begun");
	if (size > 1)
		FAILS(MPI_File_set_size(f, rank), MPI_ERR_NOT_SAME, "size");
	MPI_Type_vector(2, 1, -1, MPI_INT, &backward);
	MPI_Type_commit(&backward);
	FAILS(MPI_File_set_view(f, 0, MPI_INT, rank ? MPI_INT : backward, "native", MPI_INFO_NULL), MPI_ERR_IO, "displacement");
	finish_file();

	OK(MPI_File_open(WORLD, "/dev/full", MPI_MODE_WRONLY, MPI_INFO_NULL, &f));
	OK(MPI_File_iwrite_all(f, out, rank == 0, MPI_INT, &request));
	FAILS(MPI_Wait(&request, &status), MPI_ERR_NO_SPACE, "no space");
	CHECK(heard == MPI_ERR_NO_SPACE && heard_on == f);
	OK(MPI_File_close(&f));
}

int main(int argc, char **argv)
{
	start(MPI_THREAD_SINGLE);
	snprintf(path, sizeof path, "%s.data", argv[0]);
	int *all = malloc(8 * N * size);
	create();
	for (int large = 0; large < 2; large++)
		interleaved(all, large);
	for (int large = 0; large < 2; large++)
		shared_pointer(all, large);
	finish_file();
	properties();
	representations();
	sequential();
	errors();
	return finish();
}
