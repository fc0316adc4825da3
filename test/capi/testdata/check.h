/* What the test programs share. One that passes prints "passed" and nothing else. */

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

static int rank, size, left, right;

#define CHECK(condition) \
	do { \
		if (!(condition)) { \
			fprintf(stderr, "%s:%d: rank %d: %s\n", __FILE__, __LINE__, rank, #condition); \
			_exit(1); \
		} \
	} while (0)

/* Checks that a call returns an error of the class, whose text holds the given one. */
#define FAILS(call, class, text) CHECK(is_error(call, class, text))

static inline int is_error(int code, int class, const char *text)
{
	char message[MPI_MAX_ERROR_STRING];
	int actual, length;

	MPI_Error_class(code, &actual);
	MPI_Error_string(code, message, &length);
	if (actual == class && strstr(message, text))
		return 1;
	fprintf(stderr, "class %d: %s\n", actual, message);
	return 0;
}

static inline void start(int thread_level)
{
	int provided;

	MPI_Init_thread(NULL, NULL, thread_level, &provided);
	CHECK(provided == thread_level);
	MPI_Comm_rank(WORLD, &rank);
	MPI_Comm_size(WORLD, &size);
	left = (rank + size - 1) % size;
	right = (rank + 1) % size;
}

static inline void return_errors(void)
{
	MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
	MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
}

static inline int finish(void)
{
	CHECK(MPI_Finalize() == MPI_SUCCESS);
	if (rank == 0)
		puts("passed");
	return 0;
}

static inline int count_of(const MPI_Status *status, MPI_Datatype type)
{
	int count;

	MPI_Get_count(status, type, &count);
	return count;
}
