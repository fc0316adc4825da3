/* The MPI Forum's Message Queue Dumping interface, version 1.0, on a 64-bit machine. */

#ifndef TUTTI_MQD_INTERFACE_H
#define TUTTI_MQD_INTERFACE_H

#include <stddef.h>

typedef unsigned long mqs_taddr_t;
typedef long mqs_tword_t;

/* The debugger's objects, and what this library attaches to them. */
typedef struct mqs_image mqs_image;
typedef struct mqs_process mqs_process;
typedef struct mqs_image_info mqs_image_info;
typedef struct mqs_process_info mqs_process_info;

enum { MQS_INTERFACE_COMPATIBILITY = 2, MQS_INVALID_PROCESS = -1 };
enum { mqs_ok, mqs_no_information, mqs_end_of_list, mqs_first_user_code = 100 };
enum { mqs_pending_sends, mqs_pending_receives, mqs_unexpected_messages };
enum { mqs_st_pending, mqs_st_matched, mqs_st_complete };

typedef struct {
	mqs_taddr_t unique_id;
	mqs_tword_t local_rank, size;
	char name[64];
} mqs_communicator;

typedef struct {
	int status;
	mqs_tword_t desired_local_rank, desired_global_rank;
	int tag_wild;
	mqs_tword_t desired_tag, desired_length;
	int system_buffer;
	mqs_taddr_t buffer;
	mqs_tword_t actual_local_rank, actual_global_rank, actual_tag, actual_length;
	char extra_text[5][64];
} mqs_pending_operation;

/* The callbacks that this library does without have no prototype here. */
typedef void (*mqs_unused_fp)(void);

typedef struct {
	void *(*malloc)(size_t);
	void (*free)(void *);
	mqs_unused_fp dprints, errorstring;
	void (*put_image_info)(mqs_image *, mqs_image_info *);
	mqs_image_info *(*get_image_info)(mqs_image *);
	void (*put_process_info)(mqs_process *, mqs_process_info *);
	mqs_process_info *(*get_process_info)(mqs_process *);
} mqs_basic_callbacks;

typedef struct {
	mqs_unused_fp get_type_sizes, find_function;
	int (*find_symbol)(mqs_image *, char *, mqs_taddr_t *);
	mqs_unused_fp find_type, field_offset, size_of;
} mqs_image_callbacks;

typedef struct {
	mqs_unused_fp get_global_rank;
	mqs_image *(*get_image)(mqs_process *);
	int (*fetch_data)(mqs_process *, mqs_taddr_t, int, void *);
	void (*target_to_host)(mqs_process *, const void *, void *, int);
} mqs_process_callbacks;

#endif
