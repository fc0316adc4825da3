/* The private interface between a C library (capi/libmpi) and the engine
   (capi/libtutti). bridge.go mirrors these structures. */

#ifndef TUTTI_BRIDGE_H
#define TUTTI_BRIDGE_H

#include <pthread.h>
#include <stdint.h>

/* Flags of a call. */
enum {
	TUTTI_NONBLOCKING = 1,
	TUTTI_PERSISTENT = 2,
	TUTTI_LARGE = 4,   /* the large-count form */
	TUTTI_RETURNS = 8, /* a failure is returned without invoking an error handler */
};

/* What the Fortran library passes for an array that it cannot turn into a buffer. */
enum { TUTTI_BAD_SECTION = -77 };

/* One MPI call, on the stack of the thread that makes it. */
struct tutti_call {
	const char *name;
	uint8_t chapter, index; /* the function's place in the table */
	uint8_t flags;
	uint8_t raise;  /* out: invoke errhandler(&handle, &code) */
	int32_t result; /* out */
	intptr_t errhandler, handle, code;
	intptr_t args[13];
	void *caller;      /* where the program made the call */
};

/* What the C library may say about a handle without entering Go. */
struct tutti_answer {
	int32_t handle; /* 0 in a vacant entry */
	int32_t rank;
	int64_t size;
};

enum { TUTTI_ANSWERS = 1024 };

/* The state that the C library shares with the engine. */
struct tutti_library {
	int32_t mpich; /* which ABI it has */
	int32_t initialized, finalized, forked;
	pthread_t main_thread;
	intptr_t unweighted, weights_empty, dup_fn, all_handles; /* the values of those MPI_ constants */
	const char *go_tools;      /* the listed tools that are not C's, each followed by a colon */
	const char *tools_problem; /* why C's tools cannot be used, or NULL */
	struct tutti_answer comms[TUTTI_ANSWERS], types[TUTTI_ANSWERS];
};

#endif
