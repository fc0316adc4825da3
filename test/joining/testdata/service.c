/* Publishes a value and waits for the other side's, which may be in another job. */

#include <mpi.h>

#include "check.h"

int main(int argc, char **argv)
{
	char value[MPI_MAX_PORT_NAME], seen[MPI_MAX_PORT_NAME];
	MPI_Info patient;

	MPI_Init(&argc, &argv);
	MPI_Info_create(&patient);
	MPI_Info_set(patient, "tutti_wait", "60");
	if (!strcmp(argv[1], "server")) {
		MPI_Publish_name("question", MPI_INFO_NULL, "who is there?");
		MPI_Lookup_name("answer", patient, value);
	} else {
		MPI_Lookup_name("question", patient, value);
		MPI_Publish_name("answer", MPI_INFO_NULL, "a client");
		MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
		while (MPI_Lookup_name("question", MPI_INFO_NULL, seen) == MPI_SUCCESS) /* it goes with its owner */
			usleep(1000);
	}
	puts(value);
	return MPI_Finalize();
}
