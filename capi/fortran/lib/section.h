/* Turns the arrays of mpi_f08, which may be strided sections, into C's buffers. */

#ifndef TUTTI_SECTION_H
#define TUTTI_SECTION_H

#include <stddef.h>

#include "convert.h"

#pragma GCC visibility push(hidden)

/* gfortran's array descriptor, as it has been since version 8. */
struct array {
	char *start;
	size_t offset, element_size;
	int version;
	signed char rank, type;
	short attribute;
	ptrdiff_t span; /* the bytes in a unit of stride */
	struct { ptrdiff_t stride, lower, upper; } dimensions[];
};

/* What a call made for an array that has gaps. */
struct section {
	enum { AS_GIVEN, COPIED, DESCRIBED } state;
	MPI_Datatype type; /* for C */
	MPI_Count count;   /* for C */
	const struct array *array;
	void *copy;
};

/* These return the buffer for C: an address that the C library refuses, if they can make none.
   The first takes an array as it is. The second, for blocking calls, copies one that has gaps.
   The third, for calls that keep the buffer, describes such an array by a new count and type. */
void *section_whole(const struct array *array);
void *section_copy(struct section *section, const struct array *array);
void *section_describe(struct section *section, const struct array *array);

void section_undo(struct section *section, bool written);

static inline void section_close(struct section *section, bool written)
{
	if (section->state != AS_GIVEN)
		section_undo(section, written);
}

#pragma GCC visibility pop

#endif
