/* All that the message-queue library knows of a rank: the symbol tutti_queues, which says
   where the engine keeps what. engine.Layout mirrors struct tutti_layout. */

#ifndef TUTTI_LAYOUT_H
#define TUTTI_LAYOUT_H

#include <stdint.h>

enum { TUTTI_QUEUES_VERSION = 1 };

/* Fields are offsets of 8-byte words, unless marked. A slice or a string is an address,
   then a length. */
struct tutti_layout {
	uint64_t engine, world_size; /* values; engine is 0 before the first session */
	/* Of the engine: slices of channels and of requests, and a list of messages. */
	uint64_t listed, requests, first_message;
	uint64_t channel_id, channel_peers, channel_rank, channel_name;
	/* A group has either a slice of peers, or a first and a stride. */
	uint64_t group_size, group_first, group_stride, group_peers;
	/* Of a request: its size; kind and stage have 1 byte, rank and tag 4. */
	uint64_t request_size, kind, stage, rank, tag, channel, buffer;
	uint64_t bytes, order, source, matched_tag, matched_bytes;
	/* The values of kind and of stage. */
	uint64_t sending, receiving, queued, offered, posted, complete, suspended;
	/* Of a message: its size; tag and source have 4 bytes. */
	uint64_t message_size, later, message_channel, message_tag;
	uint64_t message_source, message_bytes, message_data;
};

struct tutti_queues {
	uint64_t version;
	struct tutti_layout layout;
};

#endif
