/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Commands: records that ask the receiver, a target, to work on its own memory
 * for an initiator. They keep their order among the initiator's messages.
 *
 * A write is done once its record is consumed. What a target has to say goes
 * in answers, which are records in the initiator's queue. So nothing is lent to
 * an initiator, and one that stops holds nothing that another needs.
 *
 * An initiator gives each byte that it asks for a position, never the same one
 * twice. An answer names that, and one that comes too late matches nothing.
 */

#ifndef XI_COMMAND_H_
#define XI_COMMAND_H_

#include <os/attach.h>
#include <os/compiler.h>
#include <os/process.h>

/* A record's id is one of these, each with what follows its xi_command_t. */
typedef enum {
    XI_COMMAND_PUT,        /* the bytes */
    XI_COMMAND_GET,        /* further ranges, at the next positions */
    XI_COMMAND_ATOMIC,     /* xi_command_atomic_t */
    XI_COMMAND_SHARED_PUT, /* xi_command_shared_t */
    XI_COMMAND_SHARED_GET,
    XI_COMMAND_ANSWER,      /* has an xi_answer_t instead, and then the bytes */
    XI_COMMAND_OPTIONAL = 8 /* a flag: the initiator may take it back */
} xi_command_kind_t;

/* Of a write that has returned to its user, and has no completion */
#define XI_COMMAND_NO_POSITION 0

typedef struct {
    uint64_t address; /* at the target */
    uint64_t length;
    uint64_t token; /* these two are from the remote key */
    uint32_t index;
    uint32_t may_be_unmapped; /* the kernel has refused to copy these bytes */
} xi_range_t;

XI_INLINE void *xi_range_pointer(const xi_range_t *range)
{
    return xi_process_range(range->address, 0).iov_base;
}

typedef struct {
    xi_socket_addr_t socket; /* these three lead to the initiator's queue */
    int32_t          pid;
    int32_t          queue_fd;
    uint64_t         position;
    xi_range_t       range;
} xi_command_t;

typedef struct {
    uint64_t operand;
    uint64_t compare;
    uint32_t op;
    uint32_t padding;
} xi_command_atomic_t;

/* The initiator's buffer */
typedef struct {
    uint64_t         address;
    uint64_t         chunk_size;
    xi_segment_ref_t ref;
} xi_command_shared_t;

typedef enum {
    XI_ANSWER_OK,
    XI_ANSWER_BAD_KEY,
    XI_ANSWER_UNMAPPED
} xi_answer_status_t;

typedef struct {
    uint64_t target; /* the id of its socket */
    uint64_t position;
    uint64_t status;
    uint64_t copy_time; /* in clock ticks */
} xi_answer_t;

static_assert((sizeof(xi_command_t) == 64) && (sizeof(xi_answer_t) == 32),
              "bump XI_LAYOUT_VERSION, and keep the bytes after them aligned");

#endif
