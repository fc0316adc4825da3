/* A debugger in the small: consumer PID ADDRESS_OF_MPIR_dll_name [SYMBOL ADDRESS].
   It shares no header with the library, but uses the interface's offsets as numbers. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FAIL_UNLESS(ok) ((ok) ? (void)0 : (printf("line %d: %s\n", __LINE__, #ok), exit(1)))
#define AS(type, name) ((type(*)())entry("mqs_" #name))
#define CALL(name, ...) AS(int, name)(__VA_ARGS__)
#define FIELD(type, record, offset) (*(type *)((char *)(record) + (offset)))
enum { OK, NO_INFORMATION, END };

static void *library, *image_info, *process_info;
static char image, process, **symbol;
static int memory, blocks;

static void *entry(const char *name)
{
	void *function = dlsym(library, name);

	FAIL_UNLESS(function);
	return function;
}

static void *allocate(size_t size) { blocks++; return malloc(size); }
static void release(void *block) { blocks--; free(block); }
static void put_image(void *i, void *info) { FAIL_UNLESS(i == &image); image_info = info; }
static void *get_image(void *i) { FAIL_UNLESS(i == &image); return image_info; }
static void put_process(void *p, void *info) { FAIL_UNLESS(p == &process); process_info = info; }
static void *get_process(void *p) { FAIL_UNLESS(p == &process); return process_info; }
static void *image_of(void *p) { return &image; }
static int fetch(void *p, unsigned long address, int size, void *out) { return pread(memory, out, size, address) != size; }
static void convert(void *p, const void *in, void *out, int size) { memcpy(out, in, size); }

static int find_symbol(void *i, char *name, unsigned long *address)
{
	if (!symbol[0] || strcmp(name, symbol[0]))
		return NO_INFORMATION;
	*address = strtoul(symbol[1], NULL, 0);
	return OK;
}

static void show_queue(int queue)
{
	long op[416 / sizeof(long)];

	FAIL_UNLESS(CALL(setup_operation_iterator, &process, queue) == OK);
	while (CALL(next_operation, &process, op) == OK) {
		int status = FIELD(int, op, 0);

		printf("  queue %d status %d rank %ld/%ld tag %ld%s length %ld", queue, status, FIELD(long, op, 8), FIELD(long, op, 16),
		       FIELD(long, op, 32), FIELD(int, op, 24) ? " wild" : "", FIELD(long, op, 40));
		if (queue == 0 || status > 0)
			printf(" actual %ld/%ld tag %ld length %ld", FIELD(long, op, 64), FIELD(long, op, 72), FIELD(long, op, 80), FIELD(long, op, 88));
		if (FIELD(long, op, 8) < 0)
			printf(" at %p", FIELD(void *, op, 56));
		puts(FIELD(int, op, 48) ? " system" : "");
	}
	FAIL_UNLESS(CALL(next_operation, &process, op) == END);
}

static void show_communicators(void)
{
	long comm[88 / sizeof(long)];
	int group[16];

	FAIL_UNLESS(CALL(setup_communicator_iterator, &process) == OK);
	do {
		FAIL_UNLESS(CALL(get_communicator, &process, comm) == OK && FIELD(long, comm, 16) <= 16);
		FAIL_UNLESS(CALL(get_comm_group, &process, group) == OK);
		printf("%s: rank %ld of", (char *)comm + 24, FIELD(long, comm, 8));
		for (int i = 0; i < FIELD(long, comm, 16); i++)
			printf(" %d", group[i]);
		puts("");
		for (int queue = 0; queue < 3; queue++)
			show_queue(queue);
	} while (CALL(next_communicator, &process) == OK);
	FAIL_UNLESS(CALL(get_communicator, &process, comm) == END);
}

int main(int argc, char **argv)
{
	void *basic[] = {allocate, release, NULL, NULL, put_image, get_image, put_process, get_process};
	void *of_image[] = {NULL, NULL, find_symbol, NULL, NULL, NULL}, *of_process[] = {NULL, image_of, fetch, convert};
	char path[1024], *message;
	int result;

	symbol = argv + 3;
	snprintf(path, sizeof path, "/proc/%s/mem", argv[1]);
	FAIL_UNLESS((memory = open(path, O_RDONLY)) >= 0);
	FAIL_UNLESS(fetch(NULL, strtoul(argv[2], NULL, 0), sizeof path, path) == OK);
	FAIL_UNLESS((library = dlopen(path, RTLD_NOW)));
	FAIL_UNLESS(strstr(AS(char *, version_string)(), "Tutti"));
	FAIL_UNLESS(CALL(version_compatibility) == 2 && CALL(dll_taddr_width) == 8);
	AS(void, setup_basic_callbacks)(basic);
	FAIL_UNLESS(CALL(setup_image, &image, of_image) == OK && CALL(image_has_queues, &image, &message) == OK);
	FAIL_UNLESS(CALL(setup_process, &process, of_process) == OK);
	if ((result = CALL(process_has_queues, &process, &message)) == OK)
		result = CALL(update_communicator_list, &process);
	if (result == OK)
		show_communicators();
	else
		puts(AS(char *, dll_error_string)(result));
	AS(void, destroy_process_info)(process_info);
	AS(void, destroy_image_info)(image_info);
	FAIL_UNLESS(blocks == 0);
	return 0;
}
