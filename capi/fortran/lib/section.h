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

/* The arguments for C. */
struct section {
	void *start;
	MPI_Count count;
	MPI_Datatype type;
	enum { AS_GIVEN, COPIED, DESCRIBED } state;
	const struct array *array;
};

/* Takes an array as it is. If it has gaps, start is an address that the C library refuses. */
struct section section_whole(const struct array *array);

/* For a blocking call: copies an array that has gaps. */
struct section section_copy(const struct array *array);

/* For a call that keeps the buffer: describes an array that has gaps by a datatype. */
struct section section_describe(const struct array *array, MPI_Count count, MPI_Datatype type);

void section_undo(struct section *section, bool written);

static inline void section_close(struct section *section, bool written)
{
	if (section->state != AS_GIVEN)
		section_undo(section, written);
}

#pragma GCC visibility pop

#endif
