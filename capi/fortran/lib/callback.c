/* The predefined callbacks, and the C functions that stand in for the program's own. */

#include "convert.h"

/* The names of a procedure of mpif.h, and that of its twin in MPICH's mpi_f08. */
#define NAMES(name, upper, target) \
	SPELLINGS(mpi_##name, target); SPELLINGS(pmpi_##name, target); \
	ALIAS(MPI_##upper, target); ALIAS(PMPI_##upper, target); ALIAS(__mpi_f08_callbacks_MOD_mpi_##name, target)
#define SPELLINGS(name, target) ALIAS(name, target); ALIAS(name##_, target); ALIAS(name##__, target)

void keep_integer(int *object, int *keyval, int *extra, int *in, int *out, int *flag, int *ierror)
{
	*out = *in;
	*flag = true;
	*ierror = MPI_SUCCESS;
}

void keep(int *object, int *keyval, MPI_Aint *extra, MPI_Aint *in, MPI_Aint *out, int *flag, int *ierror)
{
	*out = *in;
	*flag = true;
	*ierror = MPI_SUCCESS;
}

void drop(int *object, int *keyval, void *extra, void *in, void *out, int *flag, int *ierror)
{
	*flag = false;
	*ierror = MPI_SUCCESS;
}

void forget(int *object, int *keyval, void *value, void *extra, int *ierror) { *ierror = MPI_SUCCESS; }

void nothing(void) {}

NAMES(dup_fn, DUP_FN, keep_integer);
NAMES(null_copy_fn, NULL_COPY_FN, drop);
NAMES(null_delete_fn, NULL_DELETE_FN, forget);
NAMES(comm_dup_fn, COMM_DUP_FN, keep);
NAMES(comm_null_copy_fn, COMM_NULL_COPY_FN, drop);
NAMES(comm_null_delete_fn, COMM_NULL_DELETE_FN, forget);
NAMES(type_dup_fn, TYPE_DUP_FN, keep);
NAMES(type_null_copy_fn, TYPE_NULL_COPY_FN, drop);
NAMES(type_null_delete_fn, TYPE_NULL_DELETE_FN, forget);
NAMES(win_dup_fn, WIN_DUP_FN, keep);
NAMES(win_null_copy_fn, WIN_NULL_COPY_FN, drop);
NAMES(win_null_delete_fn, WIN_NULL_DELETE_FN, forget);
NAMES(conversion_fn_null, CONVERSION_FN_NULL, nothing);
NAMES(conversion_fn_null_c, CONVERSION_FN_NULL_C, nothing);
NAMES(f_sync_reg, F_SYNC_REG, nothing);
ALIAS(mpi_f_sync_reg_f08ts_, nothing);
ALIAS(pmpir_f_sync_reg_f08ts_, nothing);

struct request {
	void (*query)(MPI_Aint *extra, MPI_Status *status, int *ierror);
	void (*release)(MPI_Aint *extra, int *ierror);
	void (*cancel)(MPI_Aint *extra, int *complete, int *ierror);
	MPI_Aint *extra; /* the program's own variable, as in MPICH */
};

static int query_request(void *state, MPI_Status *status)
{
	struct request *r = state;
	int code = MPI_SUCCESS;

	r->query(r->extra, status, &code);
	return code;
}

static int release_request(void *state)
{
	OWNED struct request *r = state;
	int code = MPI_SUCCESS;

	r->release(r->extra, &code);
	return code;
}

static int cancel_request(void *state, int complete)
{
	struct request *r = state;
	int code = MPI_SUCCESS;

	r->cancel(r->extra, &complete, &code);
	return code;
}

static int out_of_memory(void)
{
	PMPI_Comm_call_errhandler(MPI_COMM_SELF, MPI_ERR_NO_MEM);
	return MPI_ERR_NO_MEM;
}

int proxy_Grequest_start(void *query, void *release, void *cancel, MPI_Aint *extra, MPI_Request *request)
{
	struct request *r = malloc(sizeof *r);

	if (!r)
		return out_of_memory();
	*r = (struct request){query, release, cancel, extra};
	int code = MPI_Grequest_start(query_request, release_request, cancel_request, r, request);
	if (code != MPI_SUCCESS)
		free(r);
	return code;
}

/* A count is passed as an MPI_Count, whose low half serves as an INTEGER. */
typedef void conversion(void *user, MPI_Datatype *type, MPI_Count *count, void *file, MPI_Offset *position,
                        MPI_Aint *extra, int *ierror);

struct datarep {
	conversion *read, *write;
	void (*extent)(MPI_Datatype *type, MPI_Aint *extent, MPI_Aint *extra, int *ierror);
	MPI_Aint extra;
};

#define CONVERTER(name, direction, count_type) \
	static int name(void *user, MPI_Datatype type, count_type count, void *file, MPI_Offset position, void *state) \
	{ \
		struct datarep *d = state; \
		int code = MPI_SUCCESS; \
		d->direction(user, &type, &(MPI_Count){count}, file, &position, &d->extra, &code); \
		return code; \
	}

CONVERTER(read_items, read, int)
CONVERTER(write_items, write, int)
CONVERTER(read_items_c, read, MPI_Count)
CONVERTER(write_items_c, write, MPI_Count)

static int item_extent(MPI_Datatype type, MPI_Aint *extent, void *state)
{
	struct datarep *d = state;
	int code = MPI_SUCCESS;

	d->extent(&type, extent, &d->extra, &code);
	return code;
}

/* A program that is not position-independent has its own address for each of these names. */
void mpi_conversion_fn_null_(void), mpi_conversion_fn_null_c_(void);
void __mpi_f08_callbacks_MOD_mpi_conversion_fn_null(void), __mpi_f08_callbacks_MOD_mpi_conversion_fn_null_c(void);

static bool converts(void *f)
{
	return f != mpi_conversion_fn_null_ && f != __mpi_f08_callbacks_MOD_mpi_conversion_fn_null &&
	       f != mpi_conversion_fn_null_c_ && f != __mpi_f08_callbacks_MOD_mpi_conversion_fn_null_c;
}

/* A representation stays registered for good, and so does its state. */
#define REGISTER(suffix) \
	int proxy_Register_datarep##suffix(const char *name, void *read, void *write, void *extent, MPI_Aint *extra) \
	{ \
		struct datarep *d = malloc(sizeof *d); \
		if (!d) \
			return out_of_memory(); \
		*d = (struct datarep){read, write, extent, *extra}; \
		int code = MPI_Register_datarep##suffix(name, converts(read) ? read_items##suffix : NULL, \
		                                        converts(write) ? write_items##suffix : NULL, item_extent, d); \
		if (code != MPI_SUCCESS) \
			free(d); \
		return code; \
	}

REGISTER()
REGISTER(_c)
