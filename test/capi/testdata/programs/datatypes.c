/* Derived datatypes, packing and external32. ranks: 1 2 3 */

#include <limits.h>
#include <stddef.h>

#include "check.h"

/* Sends one item of the type from 0, 1, 2... round the ring, and expects the listed ints. Frees the type. */
#define SELECTS(type, ...) CHECK(selects(type, (int[]){__VA_ARGS__}, sizeof((int[]){__VA_ARGS__})))

static int selects(MPI_Datatype type, const int *want, size_t bytes)
{
	int from[64], got[64];
	MPI_Status status;

	for (int i = 0; i < 64; i++)
		from[i] = i;
	MPI_Type_commit(&type);
	MPI_Sendrecv(from, 1, type, right, 0, got, 64, MPI_INT, left, 0, WORLD, &status);
	MPI_Type_free(&type);
	return type == MPI_DATATYPE_NULL && count_of(&status, MPI_BYTE) == (int)bytes && !memcmp(got, want, bytes);
}

static void constructors(void)
{
	MPI_Datatype t, spaced;

	MPI_Type_vector(2, 2, 3, MPI_INT, &t);
	SELECTS(t, 0, 1, 3, 4);
	MPI_Type_create_hvector_c(2, 1, 20, MPI_INT, &t);
	SELECTS(t, 0, 5);
	MPI_Type_indexed(2, (int[]){1, 2}, (int[]){7, 2}, MPI_INT, &t);
	SELECTS(t, 7, 2, 3);
	MPI_Type_create_hindexed(2, (int[]){1, 2}, (MPI_Aint[]){8, 40}, MPI_INT, &t);
	SELECTS(t, 2, 10, 11);
	MPI_Type_create_indexed_block_c(2, 2, (MPI_Count[]){9, 1}, MPI_INT, &t);
	SELECTS(t, 9, 10, 1, 2);
	MPI_Type_create_hindexed_block(2, 1, (MPI_Aint[]){12, 4}, MPI_INT, &t);
	SELECTS(t, 3, 1);
	MPI_Type_create_subarray(2, (int[]){4, 5}, (int[]){2, 2}, (int[]){1, 3}, MPI_ORDER_C, MPI_INT, &t);
	SELECTS(t, 8, 9, 13, 14);
	MPI_Type_create_subarray(2, (int[]){4, 5}, (int[]){2, 2}, (int[]){1, 3}, MPI_ORDER_FORTRAN, MPI_INT, &t);
	SELECTS(t, 13, 14, 17, 18);
	MPI_Type_create_darray(4, 1, 2, (int[]){3, 7}, (int[]){MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC},
			       (int[]){MPI_DISTRIBUTE_DFLT_DARG, 2}, (int[]){2, 2}, MPI_ORDER_C, MPI_INT, &t);
	SELECTS(t, 2, 3, 6, 9, 10, 13);
	MPI_Type_create_resized(MPI_INT, 0, 12, &spaced);
	MPI_Type_contiguous(3, spaced, &t);
	MPI_Type_free(&spaced);
	SELECTS(t, 0, 3, 6);
}

struct record {
	char tag;
	double weights[2];
	short flag;
};

static MPI_Datatype record_type(void)
{
	MPI_Datatype t;

	MPI_Type_create_struct(3, (int[]){1, 2, 1},
			       (MPI_Aint[]){offsetof(struct record, tag), offsetof(struct record, weights), offsetof(struct record, flag)},
			       (MPI_Datatype[]){MPI_CHAR, MPI_DOUBLE, MPI_SHORT}, &t);
	MPI_Type_commit(&t);
	return t;
}

static void bounds_and_counts(void)
{
	MPI_Datatype t = record_type(), vast;
	MPI_Aint lb, extent;
	MPI_Count large;
	MPI_Status status;
	int n;

	MPI_Type_get_extent(t, &lb, &extent);
	CHECK(lb == 0 && extent == sizeof(struct record));
	MPI_Type_get_true_extent(t, &lb, &extent);
	CHECK(extent == offsetof(struct record, flag) + sizeof(short));
	MPI_Status_set_elements(&status, t, 6);
	MPI_Get_elements(&status, t, &n);
	CHECK(n == 6 && count_of(&status, MPI_BYTE) == 19 + 9 && count_of(&status, t) == MPI_UNDEFINED);

	MPI_Type_contiguous(INT_MAX, t, &vast);
	MPI_Type_size(vast, &n);
	MPI_Type_size_c(vast, &large);
	CHECK(n == MPI_UNDEFINED && large == 19LL * INT_MAX);
	MPI_Type_commit(&vast);
	FAILS(MPI_Send(&n, INT_MAX, vast, right, 0, WORLD), MPI_ERR_COUNT, "64 bits");
	MPI_Type_free(&vast);
	MPI_Type_free(&t);
}

/* Data on the stack and in static memory travels from MPI_BOTTOM, with a type that is freed meanwhile. */
static void bottom(void)
{
	static double far;
	int near = rank;
	MPI_Aint at[2];
	MPI_Datatype t;
	MPI_Request request;
	char packed[12];

	far = rank + 0.5;
	MPI_Get_address(&near, &at[0]);
	MPI_Get_address(&far, &at[1]);
	MPI_Type_create_struct(2, (int[]){1, 1}, at, (MPI_Datatype[]){MPI_INT, MPI_DOUBLE}, &t);
	MPI_Type_commit(&t);
	MPI_Sendrecv(MPI_BOTTOM, 1, t, right, 0, packed, 12, MPI_PACKED, left, 0, WORLD, MPI_STATUS_IGNORE);
	MPI_Irecv(MPI_BOTTOM, 1, t, rank, 1, WORLD, &request);
	MPI_Type_free(&t);
	MPI_Send(packed, 12, MPI_PACKED, rank, 1, WORLD);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	CHECK(near == left && far == left + 0.5);
}

static void packing(void)
{
	struct record in[2] = {{'a', {1, 2}, 3}, {'b', {4, -2}, 0x102}}, out[2] = {0};
	MPI_Datatype t = record_type();
	char packed[64];
	int position = 1, n;
	MPI_Aint place = 0, bytes;
	long double third = 1.0L / 3, back = 0;

	MPI_Pack_size(2, t, WORLD, &n);
	MPI_Pack(in, 2, t, packed, sizeof packed, &position, WORLD);
	CHECK(position == 1 + n);
	position = 1;
	MPI_Unpack(packed, 1 + n, &position, out, 2, t, WORLD);
	CHECK(out[1].tag == 'b' && out[1].weights[1] == -2 && out[1].flag == 0x102);
	FAILS(MPI_Unpack(packed, 1 + n, &position, out, 1, t, WORLD), MPI_ERR_TRUNCATE, "19 bytes from position 39");
	FAILS(MPI_Pack(in, 2, t, packed, sizeof packed, &position, WORLD), MPI_ERR_TRUNCATE, "of 64");
	position = -1;
	FAILS(MPI_Pack(in, 1, t, packed, sizeof packed, &position, WORLD), MPI_ERR_ARG, "position -1");

	MPI_Pack_external("external32", &in[1], 1, t, packed, sizeof packed, &place);
	MPI_Pack_external_size("external32", 1, t, &bytes);
	CHECK(place == bytes && !memcmp(packed, "b\x40\x10\0\0\0\0\0\0\xc0\0\0\0\0\0\0\0\1\2", 19));
	MPI_Pack_external("external32", &third, 1, MPI_LONG_DOUBLE, packed, sizeof packed, &place);
	CHECK(!memcmp(packed + bytes, "\x3f\xfd\x55\x55\x55", 5));
	MPI_Unpack_external("external32", packed, place, &bytes, &back, 1, MPI_LONG_DOUBLE);
	CHECK(back == third);
	FAILS(MPI_Pack_external_size("xdr", 1, t, &bytes), MPI_ERR_UNSUPPORTED_DATAREP, "xdr");
	MPI_Type_free(&t);
}

static void contents(void)
{
	int integers[8], want[] = {2, 1, 1, 9, MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_DFLT_DARG, 2, MPI_ORDER_FORTRAN};
	int ni, na, nd, combiner;
	MPI_Count n[4], counts[3];
	MPI_Datatype inner, outer, part;

	MPI_Type_create_darray(2, 1, 1, &want[3], &want[4], &want[5], &want[6], want[7], MPI_FLOAT, &inner);
	MPI_Type_vector_c(2, 3, 4, inner, &outer);
	MPI_Type_free(&inner);
	FAILS(MPI_Type_get_envelope(outer, &ni, &na, &nd, &combiner), MPI_ERR_TYPE, "_c form");
	MPI_Type_get_envelope_c(outer, &n[0], &n[1], &n[2], &n[3], &combiner);
	CHECK(combiner == MPI_COMBINER_VECTOR && n[0] == 0 && n[1] == 0 && n[2] == 3 && n[3] == 1);
	MPI_Type_get_contents_c(outer, 0, 0, 3, 1, NULL, NULL, counts, &inner);
	CHECK(counts[0] == 2 && counts[1] == 3 && counts[2] == 4);
	MPI_Type_get_envelope(inner, &ni, &na, &nd, &combiner);
	CHECK(combiner == MPI_COMBINER_DARRAY && ni == 8 && na == 0 && nd == 1);
	FAILS(MPI_Type_get_contents(inner, 7, 0, 1, integers, NULL, &part), MPI_ERR_ARG, "room for 7");
	MPI_Type_get_contents(inner, 8, 0, 1, integers, NULL, &part);
	CHECK(!memcmp(integers, want, sizeof want) && part == MPI_FLOAT);
	FAILS(MPI_Type_get_contents(part, 8, 0, 1, integers, NULL, &part), MPI_ERR_TYPE, "MPI_FLOAT");
	CHECK(MPI_Type_free(&inner) == MPI_SUCCESS && MPI_Type_free(&outer) == MPI_SUCCESS);
}

static void predefined(void)
{
	MPI_Datatype t, again;
	char name[MPI_MAX_OBJECT_NAME];
	int n;

	MPI_Type_get_name(MPI_LONG_DOUBLE_INT, name, &n);
	CHECK(!strcmp(name, "MPI_LONG_DOUBLE_INT") && n == 19);
	MPI_Type_dup(MPI_INT, &t);
	MPI_Type_get_name(t, name, &n);
	CHECK(n == 0);
	MPI_Type_set_name(t, "mine");
	MPI_Type_get_name(t, name, &n);
	CHECK(!strcmp(name, "mine") && MPI_Send(&n, 1, t, MPI_PROC_NULL, 0, WORLD) == MPI_SUCCESS);
	MPI_Type_free(&t);

	MPI_Type_match_size(MPI_TYPECLASS_REAL, 8, &t);
	CHECK(t == MPI_REAL8);
	MPI_Type_create_f90_real(7, MPI_UNDEFINED, &t);
	MPI_Type_create_f90_real(7, MPI_UNDEFINED, &again);
	MPI_Type_size(t, &n);
	CHECK(t == again && n == 8);
	FAILS(MPI_Type_free(&t), MPI_ERR_TYPE, "predefined");
	MPI_Type_get_value_index(MPI_DOUBLE, MPI_INT, &t);
	CHECK(t == MPI_DOUBLE_INT);
	MPI_Type_get_value_index(MPI_C_BOOL, MPI_INT, &t);
	CHECK(t == MPI_DATATYPE_NULL);
}

static void misuse(void)
{
	MPI_Datatype t;
	int data[4];

	FAILS(MPI_Type_vector(2, -5, 1, MPI_INT, &t), MPI_ERR_ARG, "-5");
	FAILS(MPI_Type_contiguous(-2, MPI_INT, &t), MPI_ERR_COUNT, "-2");
	MPI_Type_vector(2, 1, 2, MPI_INT, &t);
	FAILS(MPI_Send(data, 1, t, right, 0, WORLD), MPI_ERR_TYPE, "committed");
	MPI_Type_commit(&t);
	FAILS(MPI_Send(NULL, 1, t, right, 0, WORLD), MPI_ERR_BUFFER, "null");
	MPI_Type_free(&t);
}

int main(void)
{
	start(MPI_THREAD_SINGLE);
	constructors();
	bottom();
	return_errors();
	bounds_and_counts();
	packing();
	contents();
	predefined();
	misuse();
	return finish();
}
