/* What the generated entry points need to reach the engine. */

#ifndef TUTTI_LIBRARY_H
#define TUTTI_LIBRARY_H

#include <mpi.h>

#include "../bridge/bridge.h"

#define TUTTI_PRIVATE __attribute__((visibility("hidden")))
#define TUTTI_ALIAS(name) extern __typeof__(name) name __attribute__((weak, alias("P" #name)))

extern struct tutti_library tutti_library TUTTI_PRIVATE;

/* Serves a call. On a thread's first call, and after a fork, it is not yet the engine. */
extern __thread void (*tutti_serve)(struct tutti_call *) TUTTI_PRIVATE __attribute__((tls_model("initial-exec")));

/* Invokes the user's error handler. That happens here, after Go has returned,
   so that the handler may throw or longjmp. */
void tutti_raise(struct tutti_call *call) TUTTI_PRIVATE;

static inline int tutti_cross(struct tutti_call *call, const char *name, int chapter, int index, int flags)
{
	call->name = name;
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
