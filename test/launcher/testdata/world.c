/* A rank for any MPI. Without an argument, rank 0 prints the size of the world
 * as a reduction counts it, and how many ranks share its host. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int count(MPI_Comm comm) {
    int one = 1, sum = 0;
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, comm);
    return sum;
}

static void names(int rank, int size) {
    char port[MPI_MAX_PORT_NAME] = "the-port";
    if (rank == size - 1)
        MPI_Publish_name("ocean", MPI_INFO_NULL, port);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        port[0] = 0;
        MPI_Lookup_name("ocean", MPI_INFO_NULL, port);
        printf("%s\n", port);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == size - 1)
        MPI_Unpublish_name("ocean", MPI_INFO_NULL, port);
}

#ifdef MPI_SESSION_NULL
static int session(void) {
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    int rank, size;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Comm_rank(comm, &rank);
    size = count(comm);
    if (rank == 0)
        printf("session %d\n", size);
    MPI_Comm_free(&comm);
    MPI_Group_free(&group);
    return MPI_Session_finalize(&session);
}
#endif

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    int rank, size, *appnum, known;
    MPI_Comm host;
#ifdef MPI_SESSION_NULL
    if (!strcmp(mode, "session"))
        return session();
#endif
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 1 && !strcmp(mode, "abort"))
        MPI_Abort(MPI_COMM_WORLD, 3);
    if (rank == 1 && !strcmp(mode, "kill"))
        raise(SIGKILL);
    if (rank == 1 && !strcmp(mode, "leave"))
        return 0;
    if (rank == 1 && !strcmp(mode, "child") && system(argv[0]) == -1)
        return 1;
    size = count(MPI_COMM_WORLD);
    if (!strcmp(mode, "names")) {
        names(rank, size);
    } else if (!strcmp(mode, "appnum")) {
        MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &appnum, &known);
        printf("rank %d of %d is in program %d\n", rank, size, known ? *appnum : -1);
    } else {
        MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
        int local = count(host);
        if (rank == 0)
            printf("world %d, host %d\n", size, local);
        MPI_Comm_free(&host);
    }
    return MPI_Finalize();
}
