/* The C half of mixed.f90. */

#include <mpi.h>

static int barriers;

int MPI_Barrier(MPI_Comm comm)
{
	barriers++;
	return PMPI_Barrier(comm);
}

int c_barriers_(void) { return barriers; }

int c_agrees_(MPI_Fint *comm, MPI_Fint *key, MPI_Fint *ignored, MPI_Aint *address)
{
	MPI_Aint *value;
	int flag;

	MPI_Comm_get_attr(MPI_Comm_f2c(*comm), *key, &value, &flag);
	int agrees = flag && *value == 1L << 40 && ignored == MPI_F_STATUS_IGNORE;
	MPI_Comm_set_attr(MPI_Comm_f2c(*comm), *key, &barriers);
	*address = (MPI_Aint)&barriers;
	return agrees;
}
