/* A program for tools to watch. With an argument it uses a session instead of MPI_Init. */

#include <assert.h>
#include <mpi.h>
#include <stdio.h>

static void late(int id) {}

int main(int argc, char **argv)
{
	MPI_Comm comm = MPI_COMM_SELF;
	MPI_Session session;
	MPI_Status status;
	MPI_Group group;
	int out = 7, in;

	if (argc > 1) {
		MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
		MPI_Group_from_session_pset(session, "mpi://SELF", &group);
		MPI_Comm_create_from_group(group, "subject", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
	} else {
		MPI_Init(&argc, &argv);
	}
	assert(QMPI_Register_tool_name("late", late) == MPI_ERR_OTHER);
	MPI_Barrier(comm);
	MPI_Barrier(comm);
	MPI_Sendrecv(&out, 1, MPI_INT, 0, 0, &in, 1, MPI_INT, 0, MPI_ANY_TAG, comm, &status);
	assert(in == out);
	printf("tag %d tick %.0f", status.MPI_TAG, MPI_Wtick());
	return argc > 1 ? MPI_Session_finalize(&session) : MPI_Finalize();
}
