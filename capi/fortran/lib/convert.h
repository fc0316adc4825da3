/* Converts arguments between gfortran and C. Handles other than files, logicals and statuses
   have the same bits in both, and need nothing. */

#ifndef TUTTI_CONVERT_H
#define TUTTI_CONVERT_H

#include <mpi.h>
#include <stdbool.h>
#include <stdlib.h>

/* Gives a procedure another name, which a profiling tool may replace. */
#define ALIAS(name, target) __asm__(".weak " #name "\n.set " #name ", " #target)

/* The constants that are known by their addresses: the common blocks of mpif.h and of the
   module mpi, and the variables of mpi_f08. */
extern struct priv1 { int bottom, in_place, status_ignore[MPI_F_STATUS_SIZE]; } mpipriv1_;
extern struct priv2 { int statuses_ignore[MPI_F_STATUS_SIZE], errcodes_ignore; } mpipriv2_;
extern struct privc { char argvs_null, argv_null; } mpiprivc_;
extern int mpifcmb5_, mpifcmb9_, mpifcmba_; /* unweighted, weights empty, buffer automatic */

#define F08(name) __mpi_f08_link_constants_MOD_mpi_##name
extern int F08(buffer_automatic), F08(errcodes_ignore), F08(unweighted), F08(weights_empty);
extern char F08(argv_null), F08(argvs_null);
extern int MPIR_F08_MPI_BOTTOM, MPIR_F08_MPI_IN_PLACE;
extern MPI_F08_status MPIR_F08_MPI_STATUS_IGNORE_OBJ, MPIR_F08_MPI_STATUSES_IGNORE_OBJ;

#pragma GCC visibility push(hidden)

/* In mpi_f08, ierror is optional. */
static inline void report(int *ierror, int code)
{
	if (ierror)
		*ierror = code;
}

static inline void *buffer_in(void *p)
{
	return p == &mpipriv1_.bottom ? MPI_BOTTOM :
	       p == &mpipriv1_.in_place ? MPI_IN_PLACE :
	       p == &mpifcmba_ ? MPI_BUFFER_AUTOMATIC : p;
}

static inline void *buffer08_in(void *p)
{
	return p == &MPIR_F08_MPI_BOTTOM ? MPI_BOTTOM :
	       p == &MPIR_F08_MPI_IN_PLACE ? MPI_IN_PLACE :
	       p == &F08(buffer_automatic) ? MPI_BUFFER_AUTOMATIC : p;
}

void detached_out(void **address);
void *status_in(void *status);
int *weights_in(int *weights);
int *errcodes_in(int *errcodes);
void indices_out(int *indices, int count);

/* OWNED marks a pointer that is freed with its scope. The functions that fill one return NULL
   when memory runs out, which the C library then reports. */
#define OWNED __attribute__((cleanup(free_owned)))
static inline void free_owned(void *variable) { free(*(void **)variable); }

MPI_Aint *widen(const int *values, int count);

enum { LONGEST_TEXT = MPI_MAX_LIBRARY_VERSION_STRING };

char *text_in(const char *text, size_t length, bool trim_start);
void text_out(char *text, size_t length, const char *from);
int room_in(int room);

/* The commands and arguments of a spawn may be read only at its root. */
bool is_root(int root, MPI_Comm comm);
char **texts_in(const char *texts, size_t length, int count);
char **argv_in(const char *argv, size_t length);
char ***argvs_in(const char *argvs, size_t length, int count);

/* Attributes; capi/handler/fortran_attr.go has the other side. */
int keyval_in(int keyval);
void *attribute_in(MPI_Aint value);
MPI_Aint attribute_out(int keyval, void *attribute);

enum { OWNER_COMM, OWNER_TYPE, OWNER_WIN };
#define CREATE_KEYVAL(owner, copy, delete, keyval, extra) \
	PMPIX_Fortran_create_keyval(OWNER_##owner, sizeof *(extra), copy, delete, *(extra), keyval)

/* The calls whose callbacks take other arguments in Fortran than in C. */
int proxy_Grequest_start(void *query, void *release, void *cancel, MPI_Aint *extra, MPI_Request *request);
int proxy_Register_datarep(const char *name, void *read, void *write, void *extent, MPI_Aint *extra);
int proxy_Register_datarep_c(const char *name, void *read, void *write, void *extent, MPI_Aint *extra);

#pragma GCC visibility pop

#endif
