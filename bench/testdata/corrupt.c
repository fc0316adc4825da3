/* Spoils the middle of what some calls deliver, through the profiling interface. */
#include <mpi.h>

int MPI_Recv(void *buf, int count, MPI_Datatype type, int from, int tag, MPI_Comm comm, MPI_Status *status) {
    int err = PMPI_Recv(buf, count, type, from, tag, comm, status);
    if (count > 0)
        ((char *)buf)[count / 2] ^= 1;
    return err;
}

int MPI_Allreduce(const void *src, void *dst, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
    int err = PMPI_Allreduce(src, dst, count, type, op, comm);
    if (count > 2)
        ((double *)dst)[count / 2] += 1;
    return err;
}
