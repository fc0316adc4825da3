/* Sessions before, during and after the world of MPI_Init. ranks: 1 4 */

#include "check.h"

static void use(const char *set)
{
	MPI_Session session;
	MPI_Group group;
	MPI_Comm comm;
	MPI_Info info;
	char text[MPI_MAX_PSET_NAME_LEN];
	int sets, length = sizeof text, flag, members, sum, one = 1;

	CHECK(MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session) == MPI_SUCCESS);
	MPI_Session_get_num_psets(session, MPI_INFO_NULL, &sets);
	MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 0, &length, text);
	CHECK(sets >= 2 && strcmp(text, "mpi://WORLD") == 0 && length == 12);
	FAILS(MPI_Group_from_session_pset(session, "mpi://NOWHERE", &group), MPI_ERR_ARG, "NOWHERE");

	MPI_Group_from_session_pset(session, set, &group);
	MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
	MPI_Comm_size(comm, &members);
	MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, comm);
	MPI_Session_get_pset_info(session, set, &info);
	MPI_Info_get(info, "mpi_size", sizeof text - 1, text, &flag);
	CHECK(sum == members && flag && atoi(text) == members);

	MPI_Session_attach_buffer(session, MPI_BUFFER_AUTOMATIC, 0);
	MPI_Comm_rank(comm, &sum);
	MPI_Bsend(&one, 1, MPI_INT, sum, 0, comm);
	MPI_Recv(&one, 1, MPI_INT, sum, 0, comm, MPI_STATUS_IGNORE);

	MPI_Info_free(&info);
	MPI_Group_free(&group);
	MPI_Comm_disconnect(&comm);
	CHECK(MPI_Session_finalize(&session) == MPI_SUCCESS && session == MPI_SESSION_NULL);
}

static void abi_info(void)
{
	char value[8];
	int length = sizeof value, flag;
	MPI_Info info;

	MPI_Abi_get_info(&info);
	MPI_Info_get_string(info, "mpi_aint_size", &length, value, &flag);
	CHECK(flag && atoi(value) == sizeof(MPI_Aint));
	MPI_Info_free(&info);
}

int main(void)
{
	int flag;

	use("mpi://WORLD");
	use("mpi://WORLD");
	MPI_Initialized(&flag);
	CHECK(!flag);
	start(MPI_THREAD_SINGLE);
	abi_info();
	use("mpi://WORLD");
	finish();
	for (int i = 0; i < rank; i++) /* ranks need not open the same number */
		use("mpi://SELF");
	use("mpi://WORLD");
	return 0;
}
