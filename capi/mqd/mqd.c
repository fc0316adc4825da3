/* The library that a debugger loads to show a rank's message queues. It reads the engine's
   own structures, through the debugger's callbacks alone. The rank may have been stopped in
   the middle of a change, so every length and list is bounded. */

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "interface.h"
#include "../bridge/layout.h"

enum { no_memory = mqs_first_user_code, no_session, other_version, unreadable };
enum { MOST_ENTRIES = 1 << 22, LARGEST_RECORD = 1024 };

static const mqs_basic_callbacks *debugger;

struct mqs_image_info {
	const mqs_image_callbacks *calls;
};

struct communicator {
	mqs_communicator public;
	uint64_t channel, first, stride, peers;
};

/* An operation, in the order of its communicator, its queue and its turn to be matched. */
struct entry {
	uint64_t channel;
	int queue;
	uint64_t order;
	int status, rank, tag, actual_rank, actual_tag;
	uint64_t bytes, actual_bytes, buffer;
};

struct list {
	void *items;
	size_t length, room;
};

struct mqs_process_info {
	const mqs_process_callbacks *calls;
	mqs_process *process;
	struct tutti_layout at;
	int problem; /* the first since the last update */
	struct list communicators, entries;
	size_t communicator, entry; /* the iterators */
	int queue;
};

static void fail(mqs_process_info *p, int problem)
{
	if (!p->problem)
		p->problem = problem;
}

/* After a failure, the result is all zeros. */
static void fetch(mqs_process_info *p, uint64_t address, size_t size, void *out)
{
	if (p->problem || p->calls->fetch_data(p->process, address, size, out) != mqs_ok) {
		memset(out, 0, size);
		fail(p, unreadable);
	}
}

static uint64_t word_in(mqs_process_info *p, const void *record, uint64_t offset)
{
	uint64_t value = 0;

	if (offset <= LARGEST_RECORD - sizeof value)
		p->calls->target_to_host(p->process, (const char *)record + offset, &value, sizeof value);
	return value;
}

/* Ranks run only on little-endian machines, where a narrow field is the low part of a word. */
static int int_in(mqs_process_info *p, const void *record, uint64_t offset) { return (int32_t)word_in(p, record, offset); }
static uint8_t byte_in(mqs_process_info *p, const void *record, uint64_t offset) { return word_in(p, record, offset); }

static uint64_t word_at(mqs_process_info *p, uint64_t address)
{
	uint64_t raw;

	fetch(p, address, sizeof raw, &raw);
	return word_in(p, &raw, 0);
}

static uint64_t length_at(mqs_process_info *p, uint64_t address)
{
	uint64_t length = word_at(p, address);

	if (length <= MOST_ENTRIES)
		return length;
	fail(p, unreadable);
	return 0;
}

static void append(mqs_process_info *p, struct list *list, const void *item, size_t size)
{
	if (list->length == list->room) {
		size_t room = 2 * list->room + 16;
		void *items = debugger->malloc(room * size);

		if (!items) {
			fail(p, no_memory);
			return;
		}
		if (list->items) {
			memcpy(items, list->items, list->length * size);
			debugger->free(list->items);
		}
		list->items = items;
		list->room = room;
	}
	memcpy((char *)list->items + size * list->length++, item, size);
}

static void read_communicator(mqs_process_info *p, uint64_t channel)
{
	const struct tutti_layout *at = &p->at;
	uint64_t group = word_at(p, channel + at->channel_peers);
	uint64_t length = word_at(p, channel + at->channel_name + 8);
	struct communicator c = {
		.channel = word_at(p, channel + at->channel_id),
		.public.local_rank = word_at(p, channel + at->channel_rank),
		.public.size = length_at(p, group + at->group_size),
		.first = word_at(p, group + at->group_first),
		.stride = word_at(p, group + at->group_stride),
		.peers = word_at(p, group + at->group_peers),
	};

	c.public.unique_id = c.channel >> 1; /* whose low bit is 0; padb takes no negative number */
	if (length >= sizeof c.public.name)
		length = sizeof c.public.name - 1;
	if (length > 0)
		fetch(p, word_at(p, channel + at->channel_name), length, c.public.name);
	append(p, &p->communicators, &c, sizeof c);
}

static void read_request(mqs_process_info *p, uint64_t address)
{
	const struct tutti_layout *at = &p->at;
	char r[LARGEST_RECORD] = {0};

	fetch(p, address, at->request_size, r);
	uint8_t kind = byte_in(p, r, at->kind), stage = byte_in(p, r, at->stage);
	uint64_t channel = word_in(p, r, at->channel);
	if ((kind != at->sending && kind != at->receiving) || !channel)
		return;
	bool pending = stage == at->queued || stage == at->offered || stage == at->posted || stage == at->suspended;
	struct entry e = {
		.channel = word_at(p, channel + at->channel_id),
		.queue = kind == at->sending ? mqs_pending_sends : mqs_pending_receives,
		.order = word_in(p, r, at->order),
		.status = pending ? mqs_st_pending : stage == at->complete ? mqs_st_complete : mqs_st_matched,
		.rank = int_in(p, r, at->rank),
		.tag = int_in(p, r, at->tag),
		.bytes = word_in(p, r, at->bytes),
		.buffer = word_in(p, r, at->buffer),
	};
	bool matched = kind == at->receiving && !pending;

	e.actual_rank = matched ? int_in(p, r, at->source) : e.rank;
	e.actual_tag = matched ? int_in(p, r, at->matched_tag) : e.tag;
	e.actual_bytes = matched ? word_in(p, r, at->matched_bytes) : e.bytes;
	append(p, &p->entries, &e, sizeof e);
}

static void read_messages(mqs_process_info *p)
{
	const struct tutti_layout *at = &p->at;
	uint64_t address = word_at(p, at->engine + at->first_message), milestone = 0;

	for (uint64_t n = 1; address && !p->problem; n++) {
		char m[LARGEST_RECORD] = {0};

		if (address == milestone || n > MOST_ENTRIES)
			fail(p, unreadable);
		if (!(n & (n - 1))) /* so that a circle is noticed soon */
			milestone = address;
		fetch(p, address, at->message_size, m);
		struct entry e = {.channel = word_in(p, m, at->message_channel), .queue = mqs_unexpected_messages, .order = n};

		e.status = mqs_st_pending;
		e.rank = e.actual_rank = int_in(p, m, at->message_source);
		e.tag = e.actual_tag = int_in(p, m, at->message_tag);
		e.bytes = e.actual_bytes = word_in(p, m, at->message_bytes);
		e.buffer = word_in(p, m, at->message_data + 8) ? word_in(p, m, at->message_data) : 0;
		append(p, &p->entries, &e, sizeof e);
		address = word_in(p, m, at->later);
	}
}

static void read_slice(mqs_process_info *p, uint64_t slice, void (*read)(mqs_process_info *, uint64_t))
{
	uint64_t items = word_at(p, slice), length = length_at(p, slice + 8);

	for (uint64_t i = 0; i < length && !p->problem; i++) {
		uint64_t item = word_at(p, items + 8 * i);

		if (item)
			read(p, item);
	}
}

static int compare_entries(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	if (a->channel != b->channel)
		return a->channel < b->channel ? -1 : 1;
	if (a->queue != b->queue)
		return a->queue - b->queue;
	return (a->order > b->order) - (a->order < b->order);
}

static int read_layout(mqs_process_info *p)
{
	mqs_image *image = p->calls->get_image(p->process);
	struct tutti_queues raw;
	mqs_taddr_t root;

	p->problem = mqs_ok;
	if (debugger->get_image_info(image)->calls->find_symbol(image, "tutti_queues", &root) != mqs_ok)
		return no_session;
	if (word_at(p, root) != TUTTI_QUEUES_VERSION)
		return p->problem ? p->problem : other_version;
	fetch(p, root, sizeof raw, &raw);
	for (size_t i = 0; i < sizeof p->at; i += 8) {
		uint64_t word = word_in(p, &raw.layout, i);

		memcpy((char *)&p->at + i, &word, 8);
	}
	if (p->at.request_size > LARGEST_RECORD || p->at.message_size > LARGEST_RECORD)
		fail(p, unreadable);
	return p->problem || p->at.engine ? p->problem : no_session;
}

/* The communicator of the iterator, or NULL at the end. */
static struct communicator *current(mqs_process_info *p)
{
	return p->communicator < p->communicators.length ? (struct communicator *)p->communicators.items + p->communicator : NULL;
}

static int world_rank(mqs_process_info *p, const struct communicator *c, int rank)
{
	if (rank < 0 || rank >= c->public.size)
		return MQS_INVALID_PROCESS;
	uint64_t peer = c->peers ? word_at(p, c->peers + 8 * (uint64_t)rank) : c->first + c->stride * rank;

	return peer < p->at.world_size && !p->problem ? (int)peer : MQS_INVALID_PROCESS;
}

char *mqs_version_string(void) { return "Tutti message queues, version 1"; }
int mqs_version_compatibility(void) { return MQS_INTERFACE_COMPATIBILITY; }
int mqs_dll_taddr_width(void) { return sizeof(mqs_taddr_t); }
void mqs_setup_basic_callbacks(const mqs_basic_callbacks *calls) { debugger = calls; }

char *mqs_dll_error_string(int code)
{
	switch (code) {
	case no_memory:
		return "the debugger is out of memory";
	case no_session:
		return "MPI is not initialized in this process";
	case other_version:
		return "the process uses another release of Tutti than this library";
	case unreadable:
		return "the queues cannot be read; if the process was changing them, let it run a little";
	}
	return "not an error of Tutti's message-queue library";
}

int mqs_setup_image(mqs_image *image, const mqs_image_callbacks *calls)
{
	mqs_image_info *info = debugger->malloc(sizeof *info);

	if (!info)
		return no_memory;
	info->calls = calls;
	debugger->put_image_info(image, info);
	return mqs_ok;
}

/* The engine is loaded only at the first call, so it is looked for in each process. */
int mqs_image_has_queues(mqs_image *image, char **message)
{
	*message = NULL;
	return mqs_ok;
}

void mqs_destroy_image_info(mqs_image_info *info) { debugger->free(info); }

int mqs_setup_process(mqs_process *process, const mqs_process_callbacks *calls)
{
	mqs_process_info *p = debugger->malloc(sizeof *p);

	if (!p)
		return no_memory;
	*p = (mqs_process_info){.calls = calls, .process = process};
	debugger->put_process_info(process, p);
	return mqs_ok;
}

int mqs_process_has_queues(mqs_process *process, char **message)
{
	int result = read_layout(debugger->get_process_info(process));

	*message = result == mqs_ok ? NULL : mqs_dll_error_string(result);
	return result;
}

void mqs_destroy_process_info(mqs_process_info *p)
{
	if (p->communicators.items)
		debugger->free(p->communicators.items);
	if (p->entries.items)
		debugger->free(p->entries.items);
	debugger->free(p);
}

/* This reads all that the iterators then show. */
int mqs_update_communicator_list(mqs_process *process)
{
	mqs_process_info *p = debugger->get_process_info(process);
	int result = read_layout(p);

	p->communicators.length = p->entries.length = 0;
	if (result != mqs_ok)
		return result;
	read_slice(p, p->at.engine + p->at.listed, read_communicator);
	read_slice(p, p->at.engine + p->at.requests, read_request);
	read_messages(p);
	if (p->problem)
		p->communicators.length = 0;
	else if (p->entries.length > 0)
		qsort(p->entries.items, p->entries.length, sizeof(struct entry), compare_entries);
	return p->problem;
}

int mqs_setup_communicator_iterator(mqs_process *process)
{
	mqs_process_info *p = debugger->get_process_info(process);

	p->communicator = 0;
	return current(p) ? mqs_ok : mqs_end_of_list;
}

int mqs_get_communicator(mqs_process *process, mqs_communicator *out)
{
	struct communicator *c = current(debugger->get_process_info(process));

	if (!c)
		return mqs_end_of_list;
	*out = c->public;
	return mqs_ok;
}

int mqs_get_comm_group(mqs_process *process, int *world_ranks)
{
	mqs_process_info *p = debugger->get_process_info(process);
	struct communicator *c = current(p);

	if (!c)
		return mqs_end_of_list;
	for (int rank = 0; rank < c->public.size; rank++)
		world_ranks[rank] = world_rank(p, c, rank);
	return p->problem;
}

int mqs_next_communicator(mqs_process *process)
{
	mqs_process_info *p = debugger->get_process_info(process);

	p->communicator++;
	return current(p) ? mqs_ok : mqs_end_of_list;
}

int mqs_setup_operation_iterator(mqs_process *process, int queue)
{
	mqs_process_info *p = debugger->get_process_info(process);
	struct communicator *c = current(p);

	if (!c || queue < mqs_pending_sends || queue > mqs_unexpected_messages)
		return mqs_no_information;
	struct entry first = {.channel = c->channel, .queue = queue}, *entries = p->entries.items;
	size_t end = p->entries.length;

	for (p->queue = queue, p->entry = 0; p->entry < end;) {
		size_t middle = (p->entry + end) / 2;

		if (compare_entries(&entries[middle], &first) < 0)
			p->entry = middle + 1;
		else
			end = middle;
	}
	return mqs_ok;
}

int mqs_next_operation(mqs_process *process, mqs_pending_operation *out)
{
	mqs_process_info *p = debugger->get_process_info(process);
	struct communicator *c = current(p);

	if (!c || p->entry >= p->entries.length)
		return mqs_end_of_list;
	struct entry *e = (struct entry *)p->entries.items + p->entry;

	if (e->channel != c->channel || e->queue != p->queue)
		return mqs_end_of_list;
	p->entry++;
	*out = (mqs_pending_operation){
		.status = e->status,
		.desired_local_rank = e->rank,
		.desired_global_rank = world_rank(p, c, e->rank),
		.tag_wild = e->tag < 0,
		.desired_tag = e->tag < 0 ? -1 : e->tag,
		.desired_length = e->bytes,
		.system_buffer = e->queue == mqs_unexpected_messages,
		.buffer = e->buffer,
		.actual_local_rank = e->actual_rank,
		.actual_global_rank = world_rank(p, c, e->actual_rank),
		.actual_tag = e->actual_tag,
		.actual_length = e->actual_bytes,
	};
	return p->problem;
}
