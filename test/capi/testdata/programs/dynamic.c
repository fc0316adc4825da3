/* Spawn, ports and joining over a socket. ranks: 1 3 */

#include "check.h"

#include <sys/socket.h>
#include <sys/un.h>

/* Checks an intercommunicator, and disconnects it. */
static void use(MPI_Comm *inter, int remote)
{
	int one = 1, sum, n;
	MPI_Comm all;

	MPI_Comm_remote_size(*inter, &n);
	CHECK(n == remote && !MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, *inter) && sum == remote);
	MPI_Comm_size(*inter, &n);
	CHECK(!MPI_Intercomm_merge(*inter, 0, &all) && !MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, all) && sum == n + remote);
	CHECK(!MPI_Comm_free(&all) && !MPI_Comm_disconnect(inter) && *inter == MPI_COMM_NULL);
}

/* The first parent and the first child meet at a local socket, which is named after a number. */
static int meet(int number, int listens, MPI_Comm inter)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	int fd = socket(AF_UNIX, SOCK_STREAM, 0);

	sprintf(address.sun_path + 1, "tutti-test-%d", number);
	if (listens) {
		CHECK(!bind(fd, (struct sockaddr *)&address, sizeof address) && !listen(fd, 1));
		MPI_Send(NULL, 0, MPI_INT, 0, 1, inter);
		return accept(fd, NULL, NULL);
	}
	MPI_Recv(NULL, 0, MPI_INT, 0, 1, inter, MPI_STATUS_IGNORE);
	CHECK(!connect(fd, (struct sockaddr *)&address, sizeof address));
	return fd;
}

static int child(MPI_Comm parent, int argc, char **argv)
{
	char text[MPI_MAX_PORT_NAME];
	int n, parents, *part, flag;
	MPI_Comm again;

	MPI_Comm_get_name(parent, text, &n);
	CHECK(!strcmp(text, "MPI_COMM_PARENT") && size == 3);
	MPI_Comm_get_attr(WORLD, MPI_APPNUM, &part, &flag);
	CHECK(flag && *part == (rank > 0));
	if (rank == 0) {
		CHECK(argc == 4 && !strcmp(argv[2], "") && !strcmp(argv[3], "two\nlines"));
		CHECK(!MPI_Comm_join(meet(atoi(argv[1]), 0, parent), &again));
		use(&again, 1);
	} else {
		CHECK(argc == 1 && !strcmp(getcwd(text, sizeof text), "/"));
	}
	MPI_Bcast(text, sizeof text, MPI_CHAR, 0, parent);
	MPI_Comm_remote_size(parent, &parents);
	MPI_Comm_get_parent(&again);
	CHECK(again == parent);
	use(&parent, parents);
	MPI_Comm_get_parent(&again);
	CHECK(again == MPI_COMM_NULL);
	CHECK(!MPI_Comm_connect(rank == 2 ? text : NULL, MPI_INFO_NULL, 2, WORLD, &again));
	use(&again, parents);
	return MPI_Finalize();
}

static void refusals(const char *port)
{
	int codes[2] = {0, 0};
	MPI_Comm none = WORLD;
	MPI_Info soon;

	FAILS(MPI_Comm_spawn("/no/such", MPI_ARGV_NULL, 2, MPI_INFO_NULL, 0, WORLD, &none, codes), MPI_ERR_SPAWN, rank ? "rank 0" : "/no/such");
	CHECK(none == MPI_COMM_NULL && (rank || (codes[0] == MPI_ERR_SPAWN && codes[1] == MPI_ERR_SPAWN)));
	FAILS(MPI_Comm_spawn("x", MPI_ARGV_NULL, -1, MPI_INFO_NULL, 0, WORLD, &none, codes), MPI_ERR_ARG, "");
	FAILS(MPI_Comm_spawn(NULL, MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, WORLD, &none, codes), MPI_ERR_ARG, "");
	FAILS(MPI_Comm_connect("elsewhere", MPI_INFO_NULL, 0, WORLD, &none), MPI_ERR_PORT, "");
	FAILS(MPI_Comm_accept(port, MPI_INFO_NULL, size, WORLD, &none), MPI_ERR_ROOT, "");
	FAILS(MPI_Close_port("elsewhere"), MPI_ERR_PORT, "no open port");
	FAILS(MPI_Comm_join(-1, &none), MPI_ERR_ARG, "socket");
	MPI_Info_create(&soon);
	MPI_Info_set(soon, "timeout", "0.05");
	FAILS(MPI_Comm_accept(port, soon, 0, WORLD, &none), MPI_ERR_PORT, rank ? "" : "nobody has connected");
	FAILS(MPI_Comm_connect(port, soon, 0, WORLD, &none), MPI_ERR_PORT, rank ? "" : "nobody has accepted");
	MPI_Info_set(soon, "timeout", "soon");
	FAILS(MPI_Comm_connect(port, soon, 0, WORLD, &none), MPI_ERR_INFO_VALUE, "");
	MPI_Info_free(&soon);
}

int main(int argc, char **argv)
{
	char port[MPI_MAX_PORT_NAME] = "", number[16], *first[] = {number, "", "two\nlines", NULL}, *second[] = {NULL};
	char *commands[] = {argv[0], argv[0]}, **arguments[] = {first, second};
	int counts[] = {1, 2}, codes[] = {-1, -1, -1};
	MPI_Info hints[] = {MPI_INFO_NULL, MPI_INFO_NULL};
	MPI_Comm children, other;

	start(MPI_THREAD_SINGLE);
	MPI_Comm_get_parent(&other);
	if (other != MPI_COMM_NULL)
		return child(other, argc, argv);
	return_errors();
	CHECK(rank || !MPI_Open_port(MPI_INFO_NULL, port));
	refusals(port); /* which leaves a caller at the port that has given up */

	sprintf(number, "%d", (int)getpid());
	MPI_Info_create(&hints[1]);
	MPI_Info_set(hints[1], "wdir", "/");
	if (rank == 0)
		CHECK(!MPI_Comm_spawn_multiple(2, commands, arguments, counts, hints, 0, WORLD, &children, codes));
	else
		CHECK(!MPI_Comm_spawn_multiple(-1, NULL, MPI_ARGVS_NULL, NULL, NULL, 0, WORLD, &children, codes));
	CHECK(!codes[0] && !codes[1] && !codes[2]);
	if (rank == 0) {
		CHECK(!MPI_Comm_join(meet(getpid(), 1, children), &other));
		use(&other, 1);
	}
	MPI_Bcast(port, sizeof port, MPI_CHAR, rank ? MPI_PROC_NULL : MPI_ROOT, children);
	use(&children, 3);
	CHECK(!MPI_Comm_accept(rank ? NULL : port, MPI_INFO_NULL, 0, WORLD, &other));
	CHECK(rank || !MPI_Close_port(port));
	use(&other, 3);
	return finish();
}
