/* Loads the engine, libtutti.so, at the first call that needs it. Until then the
   process has no Go runtime, so preloading this library or forking is harmless. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <limits.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "library.h"

struct tutti_library tutti_library;

static void first_call(struct tutti_call *call);
__thread void (*tutti_serve)(struct tutti_call *) = first_call;

static struct {
	char path[PATH_MAX];
	char problem[PATH_MAX + 256]; /* why it could not be loaded */
	void (*adopt_thread)(long threads);
	void (*stay)(void (*jump)(void));
	void (*serve)(struct tutti_call *);
	void (*exit)(void);
} engine;

#ifndef MPI_ABI
static int unweighted, weights_empty;
static MPI_Fint f_status_ignore[MPI_F_STATUS_SIZE], f_statuses_ignore[MPI_F_STATUS_SIZE];
static struct MPIR_T_pvar_handle_s { char unused; } all_handles;

MPI_F08_status MPIR_F08_MPI_STATUS_IGNORE_OBJ, MPIR_F08_MPI_STATUSES_IGNORE_OBJ[1];

int *const MPI_UNWEIGHTED = &unweighted;
int *const MPI_WEIGHTS_EMPTY = &weights_empty;
struct MPIR_T_pvar_handle_s *const MPI_T_PVAR_ALL_HANDLES = &all_handles;
MPI_Fint *MPI_F_STATUS_IGNORE = f_status_ignore;
MPI_Fint *MPI_F_STATUSES_IGNORE = f_statuses_ignore;
MPI_F08_status *MPI_F08_STATUS_IGNORE = &MPIR_F08_MPI_STATUS_IGNORE_OBJ;
MPI_F08_status *MPI_F08_STATUSES_IGNORE = MPIR_F08_MPI_STATUSES_IGNORE_OBJ;

int MPIR_Dup_fn(MPI_Comm oldcomm, int keyval, void *extra_state, void *value_in, void *value_out, int *flag)
{
	*(void **)value_out = value_in;
	*flag = 1;
	return MPI_SUCCESS;
}
#endif

/* Where a debugger finds the message-queue library. */
char MPIR_dll_name[PATH_MAX];

/* The engine lies beside this library. The name under which the library was found
   may be relative, so it is resolved before the program can change directory. */
__attribute__((constructor)) static void locate_engine(void)
{
	static const char name[] = "libtutti.so";
	Dl_info self;

	if (engine.path[0])
		return;
	char *file = engine.path;
	if (dladdr(&engine, &self) && realpath(self.dli_fname, engine.path))
		file = strrchr(engine.path, '/') + 1;
	snprintf(file, engine.path + sizeof engine.path - file, "%s", name);
	snprintf(MPIR_dll_name, sizeof MPIR_dll_name, "%.*slibtutti_mqd.so", (int)(file - engine.path), engine.path);
}

/* Go's threads do not survive a fork. */
static void in_forked_child(void)
{
	tutti_library.forked = 1;
	tutti_serve = first_call;
}

/* Loading Go installs handlers for faults, and moves the program's own to a small stack.
   That is undone, so that a fault is reported as its signal wherever it happens. The two
   signals that Go's threads never block keep the separate stack. Setting GOTRACEBACK
   keeps Go's handlers, and with them its stack traces. */
static void *open_engine(void)
{
	static struct sigaction actions[NSIG];

	for (int s = 1; s < NSIG; s++)
		sigaction(s, NULL, &actions[s]);
	void *handle = dlopen(engine.path, RTLD_NOW | RTLD_LOCAL);
	bool keep = getenv("GOTRACEBACK");
	for (int s = 1; s < NSIG && !keep; s++) {
		struct sigaction now;

		if (s != SIGCHLD && s != SIGPROF && sigaction(s, NULL, &now) == 0 &&
		    (now.sa_handler != actions[s].sa_handler || now.sa_flags != actions[s].sa_flags))
			sigaction(s, &actions[s], NULL);
	}
	return handle;
}

/* The threads that have entered the engine and still exist. */
static long threads;
static pthread_key_t thread_key;

static void at_thread_exit(void *unused) { __atomic_sub_fetch(&threads, 1, __ATOMIC_RELAXED); }

static void load_engine(void)
{
	struct rlimit files; /* which Go raises as it starts */

	getrlimit(RLIMIT_NOFILE, &files);
	locate_engine(); /* another library's constructor may call MPI before ours has run */
	pthread_atfork(NULL, NULL, in_forked_child);
	pthread_key_create(&thread_key, at_thread_exit);
	void *handle = open_engine();
	bool (*attach)(struct tutti_library *) = handle ? dlsym(handle, "tuttiAttach") : NULL;
	if (!attach) {
		snprintf(engine.problem, sizeof engine.problem, "%s", dlerror());
		return;
	}
#ifndef MPI_ABI
	tutti_library.mpich = 1;
#endif
	tutti_library.unweighted = (intptr_t)MPI_UNWEIGHTED;
	tutti_library.weights_empty = (intptr_t)MPI_WEIGHTS_EMPTY;
	tutti_library.dup_fn = (intptr_t)MPI_DUP_FN;
	tutti_library.all_handles = (intptr_t)MPI_T_PVAR_ALL_HANDLES;
	if (!attach(&tutti_library)) {
		strcpy(engine.problem, "this process already uses another of Tutti's MPI libraries");
		return;
	}
	setrlimit(RLIMIT_NOFILE, &files);
	engine.adopt_thread = dlsym(handle, "tuttiAdoptThread");
	engine.stay = dlsym(handle, "tuttiStay");
	engine.serve = dlsym(handle, "tuttiServe");
	engine.exit = dlsym(handle, "tuttiExit");
}

static jmp_buf outside;

static void jump_outside(void) { _longjmp(outside, 1); }

/* See bridge.Stay. It is for the main thread alone, since what it leaves behind would
   pile up if threads came and went. */
static void speed_up_main_thread(void)
{
	if (syscall(SYS_gettid) != getpid())
		return;
	if (!_setjmp(outside))
		engine.stay(jump_outside);
}

/* Signals stay blocked meanwhile for two reasons: Go's threads inherit the mask, and so
   leave signals to the program's; and this thread's Go stack has no room for a handler yet. */
static void adopt_thread(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	sigset_t all, mask;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &mask);
	pthread_once(&once, load_engine);
	if (engine.serve) {
		pthread_setspecific(thread_key, &threads);
		engine.adopt_thread(__atomic_add_fetch(&threads, 1, __ATOMIC_RELAXED));
		speed_up_main_thread();
		tutti_serve = engine.serve;
	}
	pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

static void first_call(struct tutti_call *call)
{
	if (tutti_library.forked) {
		dprintf(2, "tutti: %s: a forked child of an MPI process cannot use MPI\n", call->name);
		call->result = MPI_ERR_OTHER;
		return;
	}
	adopt_thread();
	if (!engine.serve) {
		dprintf(2, "tutti: %s: %s\n", call->name, engine.problem);
		exit(EXIT_FAILURE);
	}
	tutti_serve(call);
}

void tutti_raise(struct tutti_call *call)
{
	int code = call->code;

	((void (*)(void *, int *, ...))call->errhandler)(&call->handle, &code);
}

__attribute__((destructor)) static void at_exit(void)
{
	if (engine.exit && !tutti_library.forked) {
		if (tutti_serve == first_call)
			adopt_thread();
		engine.exit();
	}
}
