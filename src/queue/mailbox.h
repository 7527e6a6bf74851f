/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A mailbox: where an initiator asks a target to work on the target's memory.
 *
 * The initiator owns a mailbox for one command. The target may serve the
 * command's bytes up to a limit, which the initiator raises as it fills or
 * empties the mailbox's buffer. The target is busy only within one call, and
 * between those the initiator can withdraw the command. Neither waits for the
 * other.
 */

#ifndef XI_MAILBOX_H_
#define XI_MAILBOX_H_

#include <os/attach.h>
#include <os/compiler.h>

#include <assert.h>
#include <stdint.h>
#include <sys/uio.h>

#define XI_MAILBOX_BUFFER_SIZE 65536
#define XI_MAILBOX_PIECE_SIZE  8192
#define XI_MAILBOX_NUM_PIECES  (XI_MAILBOX_BUFFER_SIZE / XI_MAILBOX_PIECE_SIZE)

/* For a duplex or a piece: none, so the mailbox's own buffer is used */
#define XI_MAILBOX_NO_DUPLEX 0

/* Socket ids are odd, so neither of these is one. The target frees an orphan
 * when it has served its command. */
#define XI_MAILBOX_NO_OWNER 0
#define XI_MAILBOX_ORPHAN   2

typedef enum {
    XI_COMMAND_PUT, /* through the mailbox's buffer */
    XI_COMMAND_GET,
    XI_COMMAND_BURST_PUT, /* the buffer has entries, each a short access */
    XI_COMMAND_BURST_GET,
    XI_COMMAND_SHARED_PUT, /* each side copies chunks, straight across */
    XI_COMMAND_SHARED_GET,
    XI_COMMAND_ATOMIC
} xi_command_kind_t;

XI_INLINE int xi_command_needs_buffer(uint32_t kind)
{
    return kind <= XI_COMMAND_BURST_GET;
}

XI_INLINE int xi_command_is_burst(uint32_t kind)
{
    return (kind == XI_COMMAND_BURST_PUT) || (kind == XI_COMMAND_BURST_GET);
}

typedef struct {
    uint16_t kind;
    uint16_t may_be_unmapped; /* the kernel has refused to copy these bytes */
    uint32_t region_index;    /* these two are from the remote key */
    uint64_t region_token;
    uint64_t address; /* at the target */
    uint64_t length;
    union {
        struct {
            uint64_t address;
            uint64_t process_id;
            uint64_t id_address;
            int32_t  pid; /* as the target knows it */
            uint32_t chunk_size;
        } shared; /* all about the initiator */
        struct {
            uint64_t operand;
            uint64_t compare;
            uint32_t op;
        } atomic;
        uint32_t duplex;     /* of a get: 1 + the target's place for it */
        uint32_t block_size; /* of each access of a burst */
    };
} xi_command_t;

/* A burst's command names a whole region, and its limit counts these. They go
 * round the mailbox's buffer. */
typedef struct {
    uint64_t offset; /* into the region */
    char     block[];
} xi_burst_entry_t;

#define XI_BURST_MAX_BLOCK 16384

XI_INLINE size_t xi_burst_stride(size_t block_size)
{
    return sizeof(xi_burst_entry_t) + xi_align_up(block_size, sizeof(uint64_t));
}

/* Entries that the buffer holds at once */
XI_INLINE unsigned xi_burst_window(size_t block_size)
{
    return XI_MAILBOX_BUFFER_SIZE / (unsigned)xi_burst_stride(block_size);
}

XI_INLINE xi_burst_entry_t *
xi_burst_entry(char *buffer, size_t block_size, unsigned index)
{
    return (xi_burst_entry_t *)(buffer +
                                ((index % xi_burst_window(block_size)) *
                                 xi_burst_stride(block_size)));
}

/* Read once, since the other side could change it. Returns whether the block
 * lies within a region of this length. */
XI_INLINE int xi_burst_offset(const xi_burst_entry_t *entry, size_t block_size,
                              uint64_t length, uint64_t *offset_p)
{
    *offset_p = __atomic_load_n(&entry->offset, __ATOMIC_RELAXED);
    return (block_size <= length) && (*offset_p <= length - block_size);
}

typedef enum {
    XI_MAILBOX_IDLE,
    XI_MAILBOX_POSTED,
    XI_MAILBOX_BUSY,
    XI_MAILBOX_DONE, /* the target will do no more */
    XI_MAILBOX_BAD_KEY,
    XI_MAILBOX_UNMAPPED,
    XI_MAILBOX_NUM_STATES = 8
} xi_mailbox_state_t;

typedef struct {
    uint64_t owner XI_LINE_ALIGNED;

    /* The state, and above it the bytes that the target has served */
    uint64_t     status XI_LINE_ALIGNED;
    uint64_t     old_value; /* from an atomic, in its first bytes */
    uint64_t     chunks;    /* unclaimed: the first, and above it their end */
    xi_command_t command;
    struct iovec
             chunk;  /* that the target last tried to claim, at the initiator */
    pid_t    thread; /* of the target, if it has tried; or else 0 */
    uint64_t copy_time; /* clock ticks that the target has spent on a bounce */
    uint8_t  pieces[XI_MAILBOX_NUM_PIECES]; /* 1 + the duplex's buffer that has
                                               each */

    uint64_t           limit XI_LINE_ALIGNED;
    xi_segment_place_t place; /* of the initiator's bytes, in a shared round */
} xi_mailbox_t;

static_assert(sizeof(xi_mailbox_t) == 384, "bump XI_LAYOUT_VERSION");

XI_INLINE xi_mailbox_state_t xi_mailbox_status_state(uint64_t status)
{
    return (xi_mailbox_state_t)(status % XI_MAILBOX_NUM_STATES);
}

XI_INLINE uint64_t xi_mailbox_status_served(uint64_t status)
{
    return status / XI_MAILBOX_NUM_STATES;
}

XI_INLINE uint64_t xi_mailbox_status_make(xi_mailbox_state_t state,
                                          uint64_t           served)
{
    return (served * XI_MAILBOX_NUM_STATES) + state;
}

/* Relaxed: a hint, which xi_mailbox_hand_over() confirms. */
XI_INLINE uint64_t xi_mailbox_owner(const xi_mailbox_t *mailbox)
{
    return __atomic_load_n(&mailbox->owner, __ATOMIC_RELAXED);
}

/* Acquire and release: one owner's use of the buffer ends before the next's. */
XI_INLINE int
xi_mailbox_hand_over(xi_mailbox_t *mailbox, uint64_t from, uint64_t to)
{
    return __atomic_compare_exchange_n(&mailbox->owner, &from, to, 0,
                                       __ATOMIC_ACQ_REL, __ATOMIC_RELAXED);
}

/*
 * The status and the limit pass bytes both ways: the command, the buffer, and
 * what was copied. So every store of either releases, and every load acquires.
 */
XI_INLINE uint64_t xi_mailbox_status(const xi_mailbox_t *mailbox)
{
    return __atomic_load_n(&mailbox->status, __ATOMIC_ACQUIRE);
}

XI_INLINE void xi_mailbox_set_status(xi_mailbox_t      *mailbox,
                                     xi_mailbox_state_t state, uint64_t served)
{
    __atomic_store_n(&mailbox->status, xi_mailbox_status_make(state, served),
                     __ATOMIC_RELEASE);
}

/* Both sides may leave the posted state: the target for busy, the other for
 * idle. */
XI_INLINE int xi_mailbox_take_command(xi_mailbox_t *mailbox, uint64_t status,
                                      xi_mailbox_state_t state)
{
    return __atomic_compare_exchange_n(
            &mailbox->status, &status,
            xi_mailbox_status_make(state, xi_mailbox_status_served(status)), 0,
            __ATOMIC_ACQ_REL, __ATOMIC_RELAXED);
}

XI_INLINE uint64_t xi_mailbox_limit(const xi_mailbox_t *mailbox)
{
    return __atomic_load_n(&mailbox->limit, __ATOMIC_ACQUIRE);
}

XI_INLINE void xi_mailbox_set_limit(xi_mailbox_t *mailbox, uint64_t limit)
{
    __atomic_store_n(&mailbox->limit, limit, __ATOMIC_RELEASE);
}

XI_INLINE int xi_mailbox_has_work(const xi_mailbox_t *mailbox, uint64_t status)
{
    return (xi_mailbox_status_state(status) == XI_MAILBOX_POSTED) &&
           (xi_mailbox_status_served(status) < xi_mailbox_limit(mailbox));
}

/* Relaxed: posting the command orders it. */
XI_INLINE void xi_mailbox_set_chunks(xi_mailbox_t *mailbox, uint32_t count)
{
    __atomic_store_n(&mailbox->chunks, (uint64_t)count << 32, __ATOMIC_RELAXED);
    __atomic_store_n(&mailbox->thread, 0, __ATOMIC_RELAXED);
}

/* Release: pairs with xi_mailbox_cancel_chunks(). */
XI_INLINE int xi_mailbox_claim(xi_mailbox_t *mailbox, uint64_t step)
{
    uint64_t chunks = __atomic_load_n(&mailbox->chunks, __ATOMIC_RELAXED);

    while ((uint32_t)chunks < (chunks >> 32)) {
        if (__atomic_compare_exchange_n(&mailbox->chunks, &chunks,
                                        chunks + step, 0, __ATOMIC_RELEASE,
                                        __ATOMIC_RELAXED)) {
            return 1;
        }
    }
    return 0;
}

/* The initiator claims chunks from the front. */
XI_INLINE int xi_mailbox_claim_first(xi_mailbox_t *mailbox)
{
    return xi_mailbox_claim(mailbox, 1);
}

/* The target claims from the back. It must then give the kernel mailbox->chunk
 * itself, or a restartable copy its length as the permit. Relaxed: the claim
 * orders the stores. */
XI_INLINE int
xi_mailbox_claim_last(xi_mailbox_t *mailbox, struct iovec chunk, pid_t thread)
{
    __atomic_store_n(&mailbox->chunk.iov_base, chunk.iov_base,
                     __ATOMIC_RELAXED);
    __atomic_store_n(&mailbox->chunk.iov_len, chunk.iov_len, __ATOMIC_RELAXED);
    __atomic_store_n(&mailbox->thread, thread, __ATOMIC_RELAXED);
    return xi_mailbox_claim(mailbox, -(UINT64_C(1) << 32));
}

/*
 * Leave the target no chunk to claim, and empty the one that it has claimed. A
 * copy that has not begun by now will copy nothing. Returns the
 * thread that may be within one, or 0.
 *
 * Acquire: pairs with xi_mailbox_claim(), so our zero lands after the length of
 * any chunk that was claimed. The fence puts it before our look at that thread.
 */
XI_INLINE pid_t xi_mailbox_cancel_chunks(xi_mailbox_t *mailbox)
{
    __atomic_exchange_n(&mailbox->chunks, 0, __ATOMIC_ACQUIRE);
    __atomic_store_n(&mailbox->chunk.iov_len, 0, __ATOMIC_RELAXED);
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    return __atomic_load_n(&mailbox->thread, __ATOMIC_RELAXED);
}

XI_INLINE uint8_t *xi_mailbox_piece_at(xi_mailbox_t *mailbox, uint64_t position)
{
    return &mailbox->pieces[(position / XI_MAILBOX_PIECE_SIZE) %
                            XI_MAILBOX_NUM_PIECES];
}

/* The bytes from this position that go in one piece, without passing the end */
XI_INLINE uint64_t xi_mailbox_piece(uint64_t position, uint64_t end)
{
    uint64_t room = XI_MAILBOX_PIECE_SIZE - (position % XI_MAILBOX_PIECE_SIZE);

    return (end - position < room) ? (end - position) : room;
}

#endif
