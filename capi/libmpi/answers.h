/* The calls that are answered without entering Go: those marked "local" and "quick"
   in the function table. The entry points have already checked every pointer. */

#include <limits.h>
#include <stdbool.h>
#include <string.h>
#include <time.h>

#include "library.h"

#define LOAD(field) __atomic_load_n(&(field), __ATOMIC_ACQUIRE)

/* Quick calls. Each returns false to leave the call to its handler. */

/* The entry's place is that of answerKey in capi/handler. */
static inline const struct tutti_answer *find(const struct tutti_answer *table, uint32_t handle)
{
	const struct tutti_answer *entry = &table[(handle ^ (handle >> 24 & 0xc0)) % TUTTI_ANSWERS];

	return handle && (uint32_t)LOAD(entry->handle) == handle && !tutti_library.forked ? entry : NULL;
}

#define FIND(table, handle) find(tutti_library.table, (uintptr_t)(handle))

static inline bool answer_Comm_rank(MPI_Comm comm, int *rank)
{
	const struct tutti_answer *known = FIND(comms, comm);

	if (known)
		*rank = known->rank;
	return known;
}

static inline bool answer_Comm_size(MPI_Comm comm, int *size)
{
	const struct tutti_answer *known = FIND(comms, comm);

	if (known)
		*size = known->size;
	return known;
}

static inline bool answer_Type_size_c(MPI_Datatype type, MPI_Count *size)
{
	const struct tutti_answer *known = FIND(types, type);

	if (known)
		*size = known->size;
	return known;
}

static inline bool answer_Get_count_c(const MPI_Status *status, MPI_Datatype type, MPI_Count *count)
{
#ifdef MPI_ABI
	MPI_Count bytes = (uint32_t)status->MPI_internal[0] | (MPI_Count)((uint32_t)status->MPI_internal[1] >> 1) << 32;
#else
	MPI_Count bytes = (uint32_t)status->count_lo | (MPI_Count)((uint32_t)status->count_hi_and_cancelled >> 1) << 32;
#endif
	MPI_Count size;

	if (!answer_Type_size_c(type, &size) || size == 0 || bytes % size != 0)
		return false;
	*count = bytes / size;
	return true;
}

static inline bool narrow(MPI_Count value, int *out)
{
	*out = value > INT_MAX ? MPI_UNDEFINED : value;
	return true;
}

static inline bool answer_Type_size(MPI_Datatype type, int *size)
{
	MPI_Count large;

	return answer_Type_size_c(type, &large) && narrow(large, size);
}

static inline bool answer_Get_count(const MPI_Status *status, MPI_Datatype type, int *count)
{
	MPI_Count large;

	return answer_Get_count_c(status, type, &large) && narrow(large, count);
}

/* Local calls. */

static inline int store(int *out, int value)
{
	*out = value;
	return MPI_SUCCESS;
}

#define answer_Initialized(flag) store(flag, LOAD(tutti_library.initialized))
#define answer_Finalized(flag) store(flag, LOAD(tutti_library.finalized))
#define answer_Is_thread_main(flag) store(flag, pthread_equal(tutti_library.main_thread, pthread_self()) != 0)
#define answer_Get_version(major, minor) (store(major, MPI_VERSION), store(minor, MPI_SUBVERSION))
#define answer_Pcontrol(level) MPI_SUCCESS

#define answer_Status_get_source(status, out) store(out, (status)->MPI_SOURCE)
#define answer_Status_get_tag(status, out) store(out, (status)->MPI_TAG)
#define answer_Status_get_error(status, out) store(out, (status)->MPI_ERROR)
#define answer_Status_set_source(status, value) store(&(status)->MPI_SOURCE, value)
#define answer_Status_set_tag(status, value) store(&(status)->MPI_TAG, value)
#define answer_Status_set_error(status, value) store(&(status)->MPI_ERROR, value)

#define answer_Aint_add(base, disp) (MPI_Aint)((uintptr_t)(base) + (uintptr_t)(disp))
#define answer_Aint_diff(a, b) (MPI_Aint)((uintptr_t)(a) - (uintptr_t)(b))
#define answer_Get_address(location, address) (*(address) = (MPI_Aint)(location), MPI_SUCCESS)
#define answer_Address answer_Get_address

/* A status has the same layout in C and in both kinds of Fortran. */
#define COPY_STATUS(from, to) (memmove(to, from, sizeof(MPI_Status)), MPI_SUCCESS)
#define answer_Status_c2f COPY_STATUS
#define answer_Status_c2f08 COPY_STATUS
#define answer_Status_f2c COPY_STATUS
#define answer_Status_f2f08 COPY_STATUS
#define answer_Status_f082c COPY_STATUS
#define answer_Status_f082f COPY_STATUS

#ifdef MPI_ABI
#define ABI_NAME "the standard ABI"
#define answer_Abi_get_version(major, minor) (store(major, MPI_ABI_VERSION), store(minor, MPI_ABI_SUBVERSION))
#else
#define ABI_NAME "the ABI of libmpi.so.12"
#define answer_Abi_get_version(major, minor) (store(major, -1), store(minor, -1))
#endif

/* Programs look for a vendor's name in this text, so it holds no other than ours. */
static inline int answer_Get_library_version(char *version, int *length)
{
	return store(length, strlen(strcpy(version, "Tutti, MPI 5.0 with " ABI_NAME)));
}

static inline double seconds(int (*ask)(clockid_t, struct timespec *))
{
	struct timespec time;

	ask(CLOCK_MONOTONIC, &time);
	return time.tv_sec + 1e-9 * time.tv_nsec;
}

#define answer_Wtime() seconds(clock_gettime)
#define answer_Wtick() seconds(clock_getres)
