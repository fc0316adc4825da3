#include <string.h>

#include "../../bridge/bridge.h"
#include "section.h"

#define REFUSED ((void *)TUTTI_BAD_SECTION)

enum { MAX_RANK = 15 };

static inline ptrdiff_t extent(const struct array *a, int d)
{
	return a->dimensions[d].upper - a->dimensions[d].lower + 1;
}

static inline ptrdiff_t stride(const struct array *a, int d)
{
	return a->dimensions[d].stride * (a->span ? a->span : (ptrdiff_t)a->element_size);
}

/* The last extent of an assumed-size array is negative. */
static inline bool has_gaps(const struct array *a)
{
	ptrdiff_t dense = a->element_size;
	bool gaps = false;

	for (int d = 0; d < a->rank; d++) {
		if (extent(a, d) <= 0)
			return false;
		gaps |= extent(a, d) > 1 && stride(a, d) != dense;
		dense *= extent(a, d);
	}
	return gaps && dense > 0;
}

struct section section_whole(const struct array *a)
{
	return (struct section){.start = has_gaps(a) ? REFUSED : buffer08_in(a->start)};
}

static inline void move_row(char *row, ptrdiff_t step, char *dense, ptrdiff_t count, size_t size, bool gather)
{
	for (; count > 0; count--, row += step, dense += size)
		memcpy(gather ? dense : row, gather ? row : dense, size);
}

/* Moves the part of a that has dimensions 0 to d and lies at part. Returns the end of it in dense. */
static char *move(const struct array *a, int d, char *part, char *dense, bool gather)
{
	ptrdiff_t count = extent(a, d), step = stride(a, d), size = a->element_size;

	if (d > 0) {
		for (ptrdiff_t i = 0; i < count; i++)
			dense = move(a, d - 1, part + i * step, dense, gather);
		return dense;
	}
	if (step == size)
		move_row(part, 0, dense, 1, count * size, gather);
	else if (size == 8) /* a constant size is copied without a call */
		move_row(part, step, dense, count, 8, gather);
	else if (size == 4)
		move_row(part, step, dense, count, 4, gather);
	else
		move_row(part, step, dense, count, size, gather);
	return dense + count * size;
}

struct section section_copy(const struct array *a)
{
	if (!has_gaps(a))
		return (struct section){.start = buffer08_in(a->start)};
	size_t size = a->element_size;
	for (int d = 0; d < a->rank; d++)
		size *= extent(a, d);
	char *copy = malloc(size);
	if (!copy)
		return (struct section){.start = REFUSED};
	move(a, a->rank - 1, a->start, copy, true);
	return (struct section){.start = copy, .state = COPIED, .array = a};
}

/* Sets *result to a datatype for the first count items of a. Each element must hold a whole
   number of items, which makes the items of an element one more dimension, the innermost.
   The result has a piece for each dimension: the whole slices that the rest of count fills. */
static bool describe(const struct array *a, MPI_Count count, MPI_Datatype item, MPI_Datatype *result)
{
	MPI_Count lower, size, items[MAX_RANK + 2] = {1}, steps[MAX_RANK + 1], offsets[MAX_RANK + 1], ones[MAX_RANK + 1];
	MPI_Datatype slices[MAX_RANK + 1] = {item}, pieces[MAX_RANK + 1];
	int rank = a->rank;

	if (PMPI_Type_get_extent_c(item, &lower, &size) != MPI_SUCCESS || size <= 0 || a->element_size % size != 0)
		return false;
	for (int d = 0; d <= rank; d++) {
		items[d + 1] = items[d] * (d > 0 ? extent(a, d - 1) : (MPI_Count)a->element_size / size);
		steps[d] = d > 0 ? stride(a, d - 1) : size;
	}
	if (count > items[rank + 1])
		return false;
	for (int d = 0; d < rank; d++)
		PMPI_Type_create_hvector_c(items[d + 1] / items[d], 1, steps[d], slices[d], &slices[d + 1]);
	MPI_Count offset = 0;
	for (int d = rank; d >= 0; d--) {
		MPI_Count whole = count / items[d];

		PMPI_Type_create_hvector_c(whole, 1, steps[d], slices[d], &pieces[rank - d]);
		ones[rank - d] = 1;
		offsets[rank - d] = offset;
		offset += whole * steps[d];
		count %= items[d];
	}
	bool made = PMPI_Type_create_struct_c(rank + 1, ones, offsets, pieces, result) == MPI_SUCCESS;
	for (int d = 0; d <= rank; d++) {
		PMPI_Type_free(&pieces[d]);
		if (d > 0)
			PMPI_Type_free(&slices[d]);
	}
	return made && PMPI_Type_commit(result) == MPI_SUCCESS;
}

struct section section_describe(const struct array *a, MPI_Count count, MPI_Datatype type)
{
	MPI_Datatype made;

	if (!has_gaps(a) || count <= 0)
		return (struct section){buffer08_in(a->start), count, type};
	if (!describe(a, count, type, &made))
		return (struct section){REFUSED, count, type};
	return (struct section){a->start, 1, made, DESCRIBED};
}

void section_undo(struct section *s, bool written)
{
	if (s->state == DESCRIBED) {
		PMPI_Type_free(&s->type);
		return;
	}
	if (written)
		move(s->array, s->array->rank - 1, s->array->start, s->start, false);
	free(s->start);
}
