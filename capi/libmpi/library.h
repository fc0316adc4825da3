/* What the generated entry points need to reach the engine. */

#ifndef TUTTI_LIBRARY_H
#define TUTTI_LIBRARY_H

#include <mpi.h>

#include "../bridge/bridge.h"

#define TUTTI_PRIVATE __attribute__((visibility("hidden")))
#define TUTTI_ALIAS(name) extern __typeof__(name) name __attribute__((weak, alias("P" #name)))

#define TUTTI_LAST(name) extern __typeof__(Q##name) Q##name __attribute__((alias("last_" #name)))

/* A link of a chain of tools: see chain.c. */
typedef void tutti_function(void);
struct tutti_link {
	tutti_function *function;
	int id;
};

extern struct tutti_link tutti_first[MPI_LAST_FUNC_T] TUTTI_PRIVATE;
extern const char tutti_names[] TUTTI_PRIVATE; /* of all functions in order, each with its NUL */

/* The first link of the functions that start MPI. */
int tutti_open_chains(QMPI_Context, int function, intptr_t, intptr_t, intptr_t, intptr_t) TUTTI_PRIVATE;

/* Calls the first link of a chain. The context is the calling address. */
#define TUTTI_ENTER(name, number, ...) \
	((Q##name##_t *)tutti_first[number].function)((QMPI_Context){__builtin_return_address(0)}, tutti_first[number].id, ##__VA_ARGS__)

extern struct tutti_library tutti_library TUTTI_PRIVATE;

/* Serves a call. On a thread's first call, and after a fork, it is not yet the engine. */
extern __thread void (*tutti_serve)(struct tutti_call *) TUTTI_PRIVATE __attribute__((tls_model("initial-exec")));

/* Invokes the user's error handler. That happens here, after Go has returned,
   so that the handler may throw or longjmp. */
void tutti_raise(struct tutti_call *call) TUTTI_PRIVATE;

static inline int tutti_cross(struct tutti_call *call, QMPI_Context context, const char *name, int chapter, int index, int flags)
{
	call->name = name;
	call->caller = context.storage_stack;
	call->chapter = chapter;
	call->index = index;
	call->flags = flags;
	call->raise = 0;
	call->result = MPI_SUCCESS;
	tutti_serve(call);
	if (__builtin_expect(call->raise, 0))
		tutti_raise(call);
	return call->result;
}

#endif
