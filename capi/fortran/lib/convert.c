#include <string.h>

#include "convert.h"

/* gfortran aligns a common block as the widest vector. */
#define COMMON __attribute__((aligned(64)))
COMMON struct priv1 mpipriv1_;
COMMON struct priv2 mpipriv2_;
COMMON struct privc mpiprivc_;
COMMON int mpifcmb5_, mpifcmb9_, mpifcmba_;

__attribute__((constructor)) static void show_constants_to_c(void)
{
	MPI_F_STATUS_IGNORE = mpipriv1_.status_ignore;
	MPI_F_STATUSES_IGNORE = mpipriv2_.statuses_ignore;
}

void detached_out(void **address)
{
	if (*address == MPI_BUFFER_AUTOMATIC)
		*address = &F08(buffer_automatic);
}

void *status_in(void *p)
{
	bool ignored = p == mpipriv1_.status_ignore || p == mpipriv2_.statuses_ignore ||
	               p == &MPIR_F08_MPI_STATUS_IGNORE_OBJ || p == &MPIR_F08_MPI_STATUSES_IGNORE_OBJ;

	return ignored ? MPI_STATUS_IGNORE : p;
}

int *weights_in(int *p)
{
	if (p == &mpifcmb5_ || p == &F08(unweighted))
		return MPI_UNWEIGHTED;
	return p == &mpifcmb9_ || p == &F08(weights_empty) ? MPI_WEIGHTS_EMPTY : p;
}

int *errcodes_in(int *p)
{
	return p == &mpipriv2_.errcodes_ignore || p == &F08(errcodes_ignore) ? MPI_ERRCODES_IGNORE : p;
}

void indices_out(int *indices, int count)
{
	for (int i = 0; i < count; i++)
		indices[i] += indices[i] >= 0;
}

MPI_Aint *widen(const int *values, int count)
{
	MPI_Aint *wide = calloc(count > 0 ? count : 1, sizeof *wide);

	for (int i = 0; wide && i < count; i++)
		wide[i] = values[i];
	return wide;
}

static size_t without_blanks(const char *text, size_t length)
{
	while (length > 0 && text[length - 1] == ' ')
		length--;
	return length;
}

/* The copy needs room for length + 1 bytes. */
static char *terminate(char *copy, const char *text, size_t length, bool trim_start)
{
	length = without_blanks(text, length);
	for (; trim_start && length > 0 && *text == ' '; length--)
		text++;
	copy[length] = '\0';
	return memcpy(copy, text, length);
}

char *text_in(const char *text, size_t length, bool trim_start)
{
	char *copy = malloc(length + 1);

	return copy ? terminate(copy, text, length, trim_start) : NULL;
}

void text_out(char *text, size_t length, const char *from)
{
	size_t used = strnlen(from, length);

	memcpy(text, from, used);
	memset(text + used, ' ', length - used);
}

int room_in(int room) { return room <= 0 ? room : room < LONGEST_TEXT ? room + 1 : LONGEST_TEXT; }

bool is_root(int root, MPI_Comm comm)
{
	int rank;

	return PMPI_Comm_rank(comm, &rank) == MPI_SUCCESS && rank == root;
}

/* A list is laid out as its pointers, a null one, and then the strings. */
static size_t list_size(size_t length, size_t count)
{
	return (count + 1) * sizeof(char *) + (count * (length + 1) + 7) / 8 * 8;
}

/* Of the given strings it takes every step-th. */
static char **fill_list(char **list, const char *texts, size_t length, size_t step, size_t count)
{
	char *copies = (char *)(list + count + 1);

	for (size_t i = 0; i < count; i++)
		list[i] = terminate(copies + i * (length + 1), texts + i * step * length, length, true);
	list[count] = NULL;
	return list;
}

/* A blank string ends a command's arguments. */
static size_t count_arguments(const char *argv, size_t length, size_t step)
{
	size_t count = 0;

	while (without_blanks(argv + count * step * length, length) > 0)
		count++;
	return count;
}

char **texts_in(const char *texts, size_t length, int count)
{
	char **list = count >= 0 ? malloc(list_size(length, count)) : NULL;

	return list ? fill_list(list, texts, length, 1, count) : NULL;
}

char **argv_in(const char *argv, size_t length)
{
	if (argv == &mpiprivc_.argv_null || argv == &F08(argv_null))
		return MPI_ARGV_NULL;
	return texts_in(argv, length, count_arguments(argv, length, 1));
}

/* The arguments of command i are row i of the array. */
char ***argvs_in(const char *argvs, size_t length, int count)
{
	if (argvs == &mpiprivc_.argvs_null || argvs == &F08(argvs_null) || count <= 0)
		return MPI_ARGVS_NULL;
	size_t size = count * sizeof(char **);
	for (int i = 0; i < count; i++)
		size += list_size(length, count_arguments(argvs + i * length, length, count));
	char ***lists = malloc(size);
	if (!lists)
		return NULL;
	char *next = (char *)(lists + count);
	for (int i = 0; i < count; i++) {
		size_t words = count_arguments(argvs + i * length, length, count);

		lists[i] = fill_list((char **)next, argvs + i * length, length, count, words);
		next += list_size(length, words);
	}
	return lists;
}

/* In MPICH's ABI a predefined key is odd in C, and the next number in Fortran. */
int keyval_in(int keyval)
{
	bool predefined = keyval >> 4 == MPI_TAG_UB >> 4 || keyval >> 4 == MPI_WIN_BASE >> 4;

	return predefined && keyval % 2 == 0 ? keyval - 1 : keyval;
}

void *attribute_in(MPI_Aint value)
{
	void *attribute = NULL;

	PMPIX_Fortran_attr_to_c(value, &attribute);
	return attribute;
}

MPI_Aint attribute_out(int keyval, void *attribute)
{
	MPI_Aint value = 0;

	PMPIX_Fortran_attr_from_c(keyval, attribute, &value);
	return value;
}
