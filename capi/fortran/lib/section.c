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

/* The commonest arrays without gaps, which are told apart at the least cost. */
static inline bool is_simple(const struct array *a)
{
	return a->rank == 0 || (a->rank == 1 && a->dimensions[0].stride == 1 && a->span == a->element_size);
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

void *section_whole(const struct array *a) { return has_gaps(a) ? REFUSED : buffer08_in(a->start); }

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

__attribute__((noinline)) static void *copy_in(struct section *s, const struct array *a)
{
	if (!has_gaps(a))
		return buffer08_in(a->start);
	size_t size = a->element_size;
	for (int d = 0; d < a->rank; d++)
		size *= extent(a, d);
	char *copy = malloc(size);
	if (!copy)
		return REFUSED;
	move(a, a->rank - 1, a->start, copy, true);
	*s = (struct section){.state = COPIED, .array = a, .copy = copy};
	return copy;
}

void *section_copy(struct section *s, const struct array *a)
{
	s->state = AS_GIVEN;
	return is_simple(a) ? buffer08_in(a->start) : copy_in(s, a);
}

/* Sets *result to a datatype for the first count items of a. Each element must hold a whole
   number of items, which makes the items of an element one more dimension, the innermost.
   The result has a piece for each dimension: the whole slices that the rest of count fills. */
__attribute__((noinline)) static bool describe(const struct array *a, MPI_Count count, MPI_Datatype item, MPI_Datatype *result)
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

void *section_describe(struct section *s, const struct array *a)
{
	s->state = AS_GIVEN;
	if (is_simple(a) || !has_gaps(a) || s->count <= 0)
		return buffer08_in(a->start);
	if (!describe(a, s->count, s->type, &s->type))
		return REFUSED;
	s->state = DESCRIBED;
	s->count = 1;
	return a->start;
}

void section_undo(struct section *s, bool written)
{
	if (s->state == DESCRIBED) {
		PMPI_Type_free(&s->type);
		return;
	}
	if (written)
		move(s->array, s->array->rank - 1, s->array->start, s->copy, false);
	free(s->copy);
}
