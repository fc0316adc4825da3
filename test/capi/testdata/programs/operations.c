/* Reduction operations, against what the C compiler computes. ranks: 1 2 5 */

#include <complex.h>
#include <stdbool.h>

#include "check.h"

enum { N = 300 };

/* Checks an operation on values of every size and sign; in the expression, a and b are the operands. */
#define AGREES(T, type, op, expression) \
	do { \
		T in[N], inout[N], want[N]; \
		for (int i = 0; i < N; i++) { \
			T a = in[i] = (T)(i % 23 - 11) / (T)3, b = inout[i] = (T)(i % 17 - 8) / (T)(1 + i % 7); \
			want[i] = expression; \
		} \
		MPI_Reduce_local(in, inout, N, type, op); \
		for (int i = 0; i < N; i++) \
			CHECK(inout[i] == want[i]); \
	} while (0)

#define REAL(T, type) \
	AGREES(T, type, MPI_SUM, a + b); \
	AGREES(T, type, MPI_PROD, a * b); \
	AGREES(T, type, MPI_MIN, a < b ? a : b); \
	AGREES(T, type, MPI_MAX, a > b ? a : b)

#define INTEGER(T, type) \
	REAL(T, type); \
	AGREES(T, type, MPI_LAND, a && b); \
	AGREES(T, type, MPI_LXOR, !a != !b); \
	AGREES(T, type, MPI_BOR, a | b)

#define LOCATES(T, type) \
	do { \
		struct { T value; int index; } mine[2] = {{rank / 2, -rank}, {-rank, rank}}, best[2]; \
		MPI_Allreduce(mine, best, 2, type, MPI_MINLOC, WORLD); \
		CHECK(best[0].value == 0 && best[0].index == -(size > 1) && best[1].value == 1 - size && best[1].index == size - 1); \
	} while (0)

static void predefined(void)
{
	long double complex z = 1 + 2 * I, w = 3 + 4 * I;
	MPI_Datatype unnamed;

	INTEGER(char, MPI_CHAR);
	INTEGER(unsigned char, MPI_UNSIGNED_CHAR);
	INTEGER(short, MPI_SHORT);
	INTEGER(unsigned, MPI_UNSIGNED);
	INTEGER(long, MPI_LONG);
	INTEGER(unsigned long long, MPI_UNSIGNED_LONG_LONG);
	INTEGER(__int128, MPI_INTEGER16);
	REAL(float, MPI_FLOAT);
	REAL(double, MPI_DOUBLE);
	REAL(long double, MPI_LONG_DOUBLE);
#ifdef __FLT128_MAX__
	REAL(_Float128, MPI_REAL16);
#endif
	AGREES(bool, MPI_C_BOOL, MPI_LOR, a || b);
	MPI_Reduce_local(&z, &w, 1, MPI_C_LONG_DOUBLE_COMPLEX, MPI_PROD);
	CHECK(w == -5 + 10 * I);

	LOCATES(short, MPI_SHORT_INT);
	LOCATES(int, MPI_2INT);
	LOCATES(double, MPI_DOUBLE_INT);
	LOCATES(long double, MPI_LONG_DOUBLE_INT);
	MPI_Type_get_value_index(MPI_INT8_T, MPI_INT, &unnamed);
#ifdef MPI_ABI_VERSION
	LOCATES(signed char, unnamed);
#else
	CHECK(unnamed == MPI_DATATYPE_NULL);
#endif
}

/* Joining spans of ranks shows the order of the operands. The datatype leaves out two of the fields. */
struct span {
	int before, first, between, last;
};

static MPI_Datatype span_type;

static void join(void *in, void *inout, int *count, MPI_Datatype *type)
{
	struct span *a = in, *b = inout;
	int bytes;

	MPI_Type_size(*type, &bytes);
	CHECK(bytes == 2 * sizeof(int) && (*type == span_type || span_type == MPI_DATATYPE_NULL));
	for (int i = 0; i < *count; i++) {
		CHECK(a[i].last + 1 == b[i].first);
		b[i].first = a[i].first;
	}
}

static void subtract(void *in, void *inout, MPI_Count *count, MPI_Datatype *type)
{
	CHECK(*type == MPI_DOUBLE);
	for (MPI_Count i = 0; i < *count; i++)
		((double *)inout)[i] = ((double *)in)[i] - ((double *)inout)[i];
}

static void defined_by_the_user(void)
{
	enum { COUNT = 5000 };
	static struct span spans[COUNT];
	MPI_Datatype fields;
	MPI_Request request;
	MPI_Op op;
	int commutative;

	MPI_Op_create_c(subtract, 0, &op);
	AGREES(double, MPI_DOUBLE, op, a - b);
	MPI_Op_commutative(op, &commutative);
	CHECK(!commutative);
	MPI_Op_free(&op);

	MPI_Type_create_indexed_block(2, 1, (int[]){1, 3}, MPI_INT, &fields);
	MPI_Type_create_resized(fields, 0, sizeof(struct span), &span_type);
	MPI_Type_free(&fields);
	MPI_Type_commit(&span_type);
	MPI_Op_create(join, 0, &op);
	for (int freed_early = 0; freed_early < 2; freed_early++) {
		for (int i = 0; i < COUNT; i++)
			spans[i] = (struct span){-1, i + rank, -2, i + rank};
		MPI_Iallreduce(MPI_IN_PLACE, spans, COUNT, span_type, op, WORLD, &request);
		if (freed_early) {
			MPI_Op_free(&op);
			MPI_Type_free(&span_type);
		}
		MPI_Wait(&request, MPI_STATUS_IGNORE);
		for (int i = 0; i < COUNT; i++)
			CHECK(!memcmp(&spans[i], &(struct span){-1, i, -2, i + size - 1}, sizeof(struct span)));
	}
}

static void misuse(void)
{
	double a = 0, b = 0;
	MPI_Op op;

	return_errors();
	FAILS(MPI_Reduce_local(&a, &b, 1, MPI_DOUBLE, MPI_BAND), MPI_ERR_OP, "MPI_BAND does not apply to MPI_DOUBLE");
	FAILS(MPI_Allreduce(&a, &b, 1, MPI_DOUBLE, MPI_REPLACE, WORLD), MPI_ERR_OP, "one-sided");
	FAILS(MPI_Reduce_local(&a, &a, 1, MPI_DOUBLE, MPI_SUM), MPI_ERR_BUFFER, "the same");
	FAILS(MPI_Op_create(NULL, 1, &op), MPI_ERR_ARG, "user_fn");
}

int main(void)
{
	start(MPI_THREAD_SINGLE);
	predefined();
	defined_by_the_user();
	misuse();
	return finish();
}
