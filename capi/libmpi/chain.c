/* Chains of C tools: QMPI's calls, and the stacking of PMPI tools.

   Every function has a chain, whose first link is in tutti_first and whose last is the
   library. The chains are made once, by the first call that starts MPI, and never change. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "library.h"

enum { FUNCTIONS = MPI_LAST_FUNC_T };

/* No MPI function has more than 13 arguments, and each is an integer or a pointer. So one
   function can pass on the arguments of any: those that were not given are never used. */
typedef intptr_t word;
#define WORDS word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k, word l, word m
#define PASS a, b, c, d, e, f, g, h, i, j, k, l, m

static struct name {
	char text[QMPI_MAX_TOOL_NAME_LENGTH];
	void (*init)(int tool_id);
} *names;
static int name_count;

static tutti_function *library[FUNCTIONS]; /* the last links */

/* The instances, by id, from 1. */
static struct tool {
	void (*init)(int tool_id); /* NULL in a PMPI tool */
	void *storage;
	tutti_function **functions; /* NULL where it does not intercept */
} *tools;
static int tool_count;

static enum { NAMING, INITIALIZING, CLOSED } phase;
static pthread_mutex_t naming = PTHREAD_MUTEX_INITIALIZER;

/* The PMPI tool that this thread is in, and the call's context, which that tool cannot pass on. */
static __thread struct place {
	int tool;
	QMPI_Context context;
} place __attribute__((tls_model("initial-exec")));

static struct tutti_link link_after(int tool, int function);

/* Defines two links for functions with a given result.

   descend calls a PMPI tool. Its id names both the tool and the function.
   resume is the first link of every chain when there is a PMPI tool. Its id is the function.
   It leads on from the tool that makes the call, or from the top. */
#define PMPI_LINKS(result) \
	static result descend_##result(QMPI_Context context, int id, WORDS) \
	{ \
		struct place outer = place; \
		place = (struct place){id / FUNCTIONS, context}; \
		result out = ((result(*)(WORDS))tools[id / FUNCTIONS].functions[id % FUNCTIONS])(PASS); \
		place = outer; \
		return out; \
	} \
	static result resume_##result(QMPI_Context context, int function, WORDS) \
	{ \
		struct place outer = place; \
		struct tutti_link next = link_after(outer.tool, function); \
		place.tool = 0; \
		result out = ((result(*)(QMPI_Context, int, WORDS))next.function)(outer.tool ? outer.context : context, next.id, PASS); \
		place = outer; \
		return out; \
	}

PMPI_LINKS(word)
PMPI_LINKS(double)

#define FOR_RESULT(link, function) \
	((function) == MPI_WTIME_T || (function) == MPI_WTICK_T ? (tutti_function *)link##_double : (tutti_function *)link##_word)

static struct tutti_link link_after(int tool, int function)
{
	while (++tool <= tool_count) {
		if (tools[tool].functions[function] && tools[tool].init)
			return (struct tutti_link){tools[tool].functions[function], tool};
		if (tools[tool].functions[function])
			return (struct tutti_link){FOR_RESULT(descend, function), tool * FUNCTIONS + function};
	}
	return (struct tutti_link){library[function], 0};
}

/* Keeps the first problem, for the engine to report as the error of the call that starts MPI. */
__attribute__((format(printf, 1, 2))) static void refuse(const char *format, ...)
{
	static char text[1024];
	va_list args;

	if (tutti_library.tools_problem)
		return;
	va_start(args, format);
	vsnprintf(text, sizeof text, format, args);
	va_end(args);
	tutti_library.tools_problem = text;
}

static struct name *find_name(const char *text)
{
	for (int n = 0; n < name_count; n++)
		if (strcmp(names[n].text, text) == 0)
			return &names[n];
	return NULL;
}

/* Returns the new instance's functions, or NULL. */
static tutti_function **add_tool(void (*init)(int))
{
	struct tool *more = realloc(tools, (tool_count + 2) * sizeof *tools);
	tutti_function **functions = more ? calloc(FUNCTIONS, sizeof *functions) : NULL;

	tools = more ? more : tools;
	if (functions)
		tools[++tool_count] = (struct tool){.init = init, .functions = functions};
	else
		refuse("there is no memory for more than %d tools", tool_count);
	return functions;
}

static bool defines(void *file, void *address)
{
	void *own, *found;
	Dl_info info;

	return address && dlinfo(file, RTLD_DI_LINKMAP, &own) == 0 && dladdr1(address, &info, &found, RTLD_DL_LINKMAP) && found == own;
}

/* A file stands for the QMPI tools that it registered, and for its own MPI_ functions. */
static void add_file(const char *path)
{
	void *file = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
	tutti_function **wrappers = NULL;
	const char *name = tutti_names;
	int before = tool_count;

	if (!file)
		return; /* open_file has said why */
	for (int n = 0; n < name_count; n++)
		if (defines(file, names[n].init))
			add_tool(names[n].init);
	for (int function = 0; function < FUNCTIONS; function++, name += strlen(name) + 1) {
		void *wrapper = dlsym(file, name);

		if (defines(file, wrapper) && (wrappers || (wrappers = add_tool(NULL))))
			wrappers[function] = wrapper;
	}
	if (tool_count == before)
		refuse("the tool %s neither registered with QMPI nor defines an MPI function", path);
}

static void open_file(const char *item)
{
	if (strchr(item, '/') && !dlopen(item, RTLD_LAZY | RTLD_LOCAL))
		refuse("a tool cannot be loaded: %s", dlerror());
}

static char *go_tools;

/* A name that no C tool has registered is left to the engine, which has the Go tools. */
static void add_item(const char *item)
{
	struct name *name = find_name(item);

	if (name)
		add_tool(name->init);
	else if (strchr(item, '/'))
		add_file(item);
	else
		strcat(strcat(go_tools, item), ":");
}

static void each_item(const char *list, void (*visit)(const char *))
{
	char *copy = strdupa(list), *rest;

	for (char *item = strtok_r(copy, ":", &rest); item; item = strtok_r(NULL, ":", &rest))
		visit(item);
}

static const char *tool_list(void)
{
	static const char variables[][32] = {"TUTTI_TOOLS", "MPIR_CVAR_QMPI_TOOL_LIST", "MPIR_PARAM_QMPI_TOOL_LIST", "MPICH_QMPI_TOOL_LIST"};

	for (size_t v = 0; v < sizeof variables / sizeof *variables; v++) {
		const char *list = getenv(variables[v]);

		if (list && *list)
			return list;
	}
	return "";
}

static void make_chains(void)
{
	const char *list = tool_list();
	bool stacked = false;

	each_item(list, open_file);
	pthread_mutex_lock(&naming);
	phase = INITIALIZING;
	pthread_mutex_unlock(&naming);
	if ((tutti_library.go_tools = go_tools = calloc(strlen(list) + 2, 1)))
		each_item(list, add_item);
	if (tutti_library.tools_problem)
		tool_count = 0;

	for (int function = 0; function < FUNCTIONS; function++)
		library[function] = tutti_first[function].function;
	library[MPI_INIT_T] = (tutti_function *)QMPI_Init;
	library[MPI_INIT_THREAD_T] = (tutti_function *)QMPI_Init_thread;
	library[MPI_SESSION_INIT_T] = (tutti_function *)QMPI_Session_init;
	for (int id = 1; id <= tool_count; id++) {
		if (tools[id].init)
			tools[id].init(id);
		else
			stacked = true;
	}
	phase = CLOSED;
	for (int function = 0; function < FUNCTIONS; function++) {
		if (tutti_first[function].function != (tutti_function *)tutti_open_chains)
			tutti_first[function] = stacked ? (struct tutti_link){FOR_RESULT(resume, function), function} : link_after(0, function);
	}
}

/* It stays the first link of its functions, which several threads may call at once. */
int tutti_open_chains(QMPI_Context context, int function, word a, word b, word c, word d)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, make_chains);
	return resume_word(context, function, a, b, c, d, 0, 0, 0, 0, 0, 0, 0, 0, 0);
}

int QMPI_Register_tool_name(const char *tool_name, void (*init_function_ptr)(int tool_id))
{
	int result = MPI_SUCCESS;
	struct name *more;

	if (!tool_name || !init_function_ptr || !*tool_name || strchr(tool_name, ':') || strlen(tool_name) >= QMPI_MAX_TOOL_NAME_LENGTH)
		return MPI_ERR_ARG;
	pthread_mutex_lock(&naming);
	if (phase != NAMING) {
		result = MPI_ERR_OTHER;
	} else if (find_name(tool_name)) {
		result = MPI_ERR_ARG;
	} else if (!(more = realloc(names, (name_count + 1) * sizeof *names))) {
		result = MPI_ERR_NO_MEM;
	} else {
		names = more;
		strcpy(names[name_count].text, tool_name);
		names[name_count++].init = init_function_ptr;
	}
	pthread_mutex_unlock(&naming);
	return result;
}

static bool is_tool(int id) { return id >= 1 && id <= tool_count; }
static bool is_function(int function) { return function >= 0 && function < FUNCTIONS; }

int QMPI_Register_tool_storage(int tool_id, void *tool_storage)
{
	if (phase != INITIALIZING)
		return MPI_ERR_OTHER;
	if (!is_tool(tool_id))
		return MPI_ERR_ARG;
	tools[tool_id].storage = tool_storage;
	return MPI_SUCCESS;
}

int QMPI_Register_function(int calling_tool_id, int function_enum, void (*function_ptr)(void))
{
	if (phase != INITIALIZING)
		return MPI_ERR_OTHER;
	if (!is_tool(calling_tool_id) || !is_function(function_enum))
		return MPI_ERR_ARG;
	tools[calling_tool_id].functions[function_enum] = function_ptr;
	return MPI_SUCCESS;
}

int QMPI_Get_function(int calling_tool_id, int function_enum, void (**function_ptr)(void), int *next_tool_id)
{
	if (!is_tool(calling_tool_id) || !is_function(function_enum) || !function_ptr || !next_tool_id)
		return MPI_ERR_ARG;
	struct tutti_link next = link_after(calling_tool_id, function_enum);
	*function_ptr = next.function;
	*next_tool_id = next.id;
	return MPI_SUCCESS;
}

int QMPI_Get_tool_storage(QMPI_Context context, int tool_id, void **storage)
{
	if (!is_tool(tool_id) || !storage)
		return MPI_ERR_ARG;
	*storage = tools[tool_id].storage;
	return MPI_SUCCESS;
}

int QMPI_Get_calling_address(QMPI_Context context, void **address)
{
	if (!address)
		return MPI_ERR_ARG;
	*address = context.storage_stack;
	return MPI_SUCCESS;
}
