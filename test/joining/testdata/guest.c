/* A long-lived host whose threads are the ranks of one world after another. */

#include <dirent.h>
#include <mpi.h>
#include <pthread.h>
#include <stdint.h>

#include "check.h"

enum { THREADS = 4, ROUNDS = 10 };

static char ticket[MPIX_MAX_TICKET];

static int is_error(int code, int class, const char *text)
{
	char message[MPI_MAX_ERROR_STRING];
	int actual, length;

	MPI_Error_class(code, &actual);
	MPI_Error_string(code, message, &length);
	return actual == class && strstr(message, text);
}

static int join(MPI_Session *session, const char *where, int rank)
{
	MPI_Info info;
	char digits[16];

	sprintf(digits, "%d", rank);
	MPI_Info_create(&info);
	MPI_Info_set(info, "tutti_join", where);
	MPI_Info_set(info, "tutti_rank", digits);
	MPI_Info_set(info, "tutti_name", rank % 2 ? "odd" : "even");
	int code = MPI_Session_init(info, MPI_ERRORS_RETURN, session);
	MPI_Info_free(&info);
	return code;
}

static MPI_Comm comm_of(MPI_Session session, const char *set, int want_rank)
{
	MPI_Group group;
	MPI_Comm comm;
	int rank;

	OK(MPI_Group_from_session_pset(session, set, &group));
	OK(MPI_Group_rank(group, &rank));
	CHECK(rank == want_rank);
	OK(MPI_Comm_create_from_group(group, set, MPI_INFO_NULL, MPI_ERRORS_RETURN, &comm));
	MPI_Group_free(&group);
	return comm;
}

static void use_names(MPI_Session session, MPI_Comm world, MPI_Comm half, int rank)
{
	char text[MPI_MAX_PORT_NAME];
	int count, length = sizeof text, ranks[THREADS];
	MPI_Info patient;

	OK(MPI_Session_get_num_psets(session, MPI_INFO_NULL, &count));
	OK(MPI_Session_get_nth_pset(session, MPI_INFO_NULL, 3, &length, text));
	CHECK(count == 4 && !strcmp(text, "name://odd"));
	OK(MPIX_Name_ranks(world, "odd", 0, 0, THREADS, ranks, &count));
	CHECK(count == 2 && ranks[0] == 1 && ranks[1] == 3);
	CHECK(is_error(MPIX_Name_ranks(world, "nobody", 1, 1, THREADS, ranks, &count), MPI_ERR_NAME, "nobody"));
	if (rank >= 2)
		OK(MPIX_Name_add(world, "late"));
	OK(MPIX_Name_ranks(half, "late", 2, -1, THREADS, ranks, &count));
	CHECK(count == 1 && ranks[0] == 1);

	if (rank == 3)
		OK(MPI_Publish_name("a service", MPI_INFO_NULL, "any; text = at all"));
	MPI_Info_create(&patient);
	MPI_Info_set(patient, "tutti_wait", "60");
	OK(MPI_Lookup_name("a service", patient, text));
	MPI_Info_free(&patient);
	CHECK(!strcmp(text, "any; text = at all"));
	CHECK(is_error(MPI_Publish_name("a service", MPI_INFO_NULL, "other"), MPI_ERR_SERVICE, "already"));
	OK(MPI_Barrier(world));
	if (rank == 3)
		OK(MPI_Unpublish_name("a service", MPI_INFO_NULL, text));
	OK(MPI_Barrier(world));
	CHECK(is_error(MPI_Lookup_name("a service", MPI_INFO_NULL, text), MPI_ERR_NAME, "a service"));
}

static void *member(void *argument)
{
	int rank = (intptr_t)argument, sum;
	MPI_Session session, extra;

	for (int round = 0; round < ROUNDS; round++) {
		OK(join(&session, ticket, rank));
		MPI_Comm world = comm_of(session, "mpi://WORLD", rank);
		MPI_Comm half = comm_of(session, rank % 2 ? "name://odd" : "name://even", rank / 2);
		OK(MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, half));
		CHECK(sum == (rank % 2 ? 4 : 2));
		CHECK(is_error(join(&extra, ticket, rank), MPI_ERR_OTHER, "late"));
		use_names(session, world, half, rank);
		OK(MPI_Comm_free(&half));
		OK(MPI_Comm_free(&world));
		OK(MPI_Session_finalize(&session));
	}
	return NULL;
}

static int descriptors(void)
{
	int count = 0;
	DIR *folder = opendir("/proc/self/fd");

	while (readdir(folder))
		count++;
	closedir(folder);
	return count;
}

static void run_worlds(void)
{
	pthread_t threads[THREADS];

	OK(MPIX_Ticket_create(THREADS, MPI_INFO_NULL, ticket));
	for (intptr_t i = 0; i < THREADS; i++)
		OK(pthread_create(&threads[i], NULL, member, (void *)i));
	for (int i = 0; i < THREADS; i++)
		OK(pthread_join(threads[i], NULL));
	OK(MPIX_Ticket_free(ticket));
}

static unsigned hash_environment(void)
{
	extern char **environ;
	unsigned hash = 0;

	for (char **setting = environ; *setting; setting++)
		for (char *c = *setting; *c; c++)
			hash = hash * 31 + *c;
	return hash;
}

int main(void)
{
	MPI_Session session;
	int size;
	unsigned environment = hash_environment();

	CHECK(is_error(join(&session, "nowhere", 0), MPI_ERR_ARG, "host:port"));
	CHECK(MPI_Group_size(MPI_GROUP_NULL, &size) != MPI_SUCCESS); /* and the host lives on */
	run_worlds();
	int before = descriptors();
	run_worlds();
	CHECK(descriptors() == before);
	CHECK(hash_environment() == environment);
	puts("passed");
	return 0;
}
