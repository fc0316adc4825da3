/* The library beside a host that uses signals and processes. The argument names a case. */

#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "check.h"

static void ping_pong(void)
{
	int out[1000], in[1000];

	for (int i = 0; i < 1000; i++)
		out[i] = rank + i;
	MPI_Sendrecv(out, 1000, MPI_INT, right, 0, in, 1000, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE);
	for (int i = 0; i < 1000; i++)
		CHECK(in[i] == left + i);
}

static volatile sig_atomic_t signals;

/* Far more stack than a goroutine starts with. */
static void greedy_handler(int signal)
{
	volatile char room[48 << 10];

	for (unsigned i = 0; i < sizeof room; i += 8)
		room[i] = -1;
	signals++;
}

static void leaves_process_as_found(void)
{
	struct sigaction before[32], after;
	struct rlimit files;
	sigset_t mask;

	getrlimit(RLIMIT_NOFILE, &files);
	files.rlim_cur = 500;
	setrlimit(RLIMIT_NOFILE, &files);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGSEGV, greedy_handler);
	signal(SIGINT, greedy_handler);
	for (int s = 1; s < 32; s++)
		sigaction(s, NULL, &before[s]);
	sigemptyset(&mask);
	sigaddset(&mask, SIGCHLD);
	sigprocmask(SIG_SETMASK, &mask, NULL);
	start(MPI_THREAD_SINGLE);
	ping_pong();
	sigprocmask(SIG_SETMASK, NULL, &mask);
	for (int s = 1; s < 32; s++) {
		sigaction(s, NULL, &after);
		CHECK(after.sa_handler == before[s].sa_handler && sigismember(&mask, s) == (s == SIGCHLD));
	}
	getrlimit(RLIMIT_NOFILE, &files);
	CHECK(files.rlim_cur == 500);

	/* A signal that the program blocks in its own threads is not taken by ours. */
	int taken;
	sigemptyset(&mask);
	sigaddset(&mask, SIGTERM);
	sigprocmask(SIG_BLOCK, &mask, NULL);
	kill(getpid(), SIGTERM);
	CHECK(sigwait(&mask, &taken) == 0 && taken == SIGTERM);
}

/* The handler is installed late and without SA_ONSTACK. The types make Go collect garbage. */
static void timer(void)
{
	struct itimerval often = {{0, 200}, {0, 200}};
	static int displacements[20000];

	start(MPI_THREAD_SINGLE);
	sigaction(SIGALRM, &(struct sigaction){.sa_handler = greedy_handler}, NULL);
	setitimer(ITIMER_REAL, &often, NULL);
	for (int round = 0; round < 1000; round++) {
		MPI_Datatype type;

		MPI_Type_create_indexed_block(20000, 1, displacements, MPI_INT, &type);
		MPI_Type_free(&type);
		ping_pong();
	}
	setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
	CHECK(signals > 0);
}

/* system blocks SIGCHLD in its caller, so the handler runs on one of the library's threads. */
static void children(void)
{
	char line[16];
	int status, value;

	start(MPI_THREAD_SINGLE);
	signal(SIGCHLD, greedy_handler);
	for (int round = 0; round < 10; round++) {
		usleep(5000);
		CHECK(WEXITSTATUS(system("exit 7")) == 7);
		FILE *pipe = popen("echo hello", "r");
		CHECK(fgets(line, sizeof line, pipe) && strcmp(line, "hello\n") == 0 && pclose(pipe) == 0);
		pid_t child = fork();
		if (child == 0) {
			close(2);
			exit(MPI_Barrier(WORLD) != MPI_SUCCESS && MPI_Comm_rank(WORLD, &value) != MPI_SUCCESS &&
			     MPI_Finalize() != MPI_SUCCESS ? 9 : 0);
		}
		CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 9);
		ping_pong();
	}
}

static void fork_before_init(void)
{
	int flag, status;

	MPI_Initialized(&flag);
	if (fork() != 0) {
		wait(&status);
		exit(status != 0);
	}
	start(MPI_THREAD_SINGLE);
	ping_pong();
}

static void late_setting(void)
{
	setenv("TUTTI_TRANSPORT", "pigeon", 1);
	start(MPI_THREAD_SINGLE);
}

static int *volatile nowhere = (int *)0x10000;

static void *crash(void *unused) { return *nowhere = 1, NULL; }
static void crash_in_op(void *in, void *inout, int *count, MPI_Datatype *type) { crash(NULL); }

static void segfault(const char *where)
{
	int a = 1, b = 2;
	pthread_t thread;
	MPI_Op op;

	setrlimit(RLIMIT_CORE, &(struct rlimit){0});
	start(MPI_THREAD_MULTIPLE);
	if (strcmp(where, "main") == 0)
		crash(NULL);
	if (strcmp(where, "thread") == 0 && pthread_create(&thread, NULL, crash, NULL) == 0)
		pthread_join(thread, NULL);
	if (strcmp(where, "callback") == 0 && MPI_Op_create(crash_in_op, 1, &op) == MPI_SUCCESS)
		MPI_Reduce_local(&a, &b, 1, MPI_INT, op);
	if (strcmp(where, "buffer") == 0)
		MPI_Sendrecv(nowhere, 1, MPI_INT, 0, 0, &b, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
	if (strcmp(where, "kill") == 0 && kill(getpid(), SIGSEGV) == 0)
		sleep(5);
}

int main(int argc, char **argv)
{
#define CASE(name) if (strcmp(argv[1], #name) == 0) return name(), finish()
	CASE(leaves_process_as_found);
	CASE(timer);
	CASE(children);
	CASE(fork_before_init);
	CASE(late_setting);
	segfault(argv[1]);
	return 2;
}
