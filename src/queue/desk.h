/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A desk: where one process asks another to work on that one's private memory.
 *
 * The initiator owns a desk for one job. The target may serve the job's bytes
 * up to a limit, which the initiator raises as it fills or empties the desk's
 * buffer. The target is busy only within one call, and between those the
 * initiator can take the job back. Neither waits for the other.
 */

#ifndef XI_DESK_H_
#define XI_DESK_H_

#include <os/compiler.h>

#include <assert.h>
#include <stdint.h>

#define XI_DESK_BUFFER_SIZE 131072
#define XI_DESK_PIECE_SIZE  16384

/* Port ids are odd, so neither of these is one. */
#define XI_DESK_NO_OWNER 0
#define XI_DESK_ORPHAN   2 /* the target frees it when it has served the job */

typedef enum {
    XI_JOB_PUT, /* through the desk's buffer */
    XI_JOB_GET,
    XI_JOB_SHARED_PUT, /* each side copies chunks, straight across */
    XI_JOB_SHARED_GET,
    XI_JOB_ATOMIC
} xi_job_kind_t;

XI_INLINE int xi_job_needs_buffer(uint32_t kind)
{
    return kind <= XI_JOB_GET;
}

typedef struct {
    uint32_t kind;
    uint32_t region_index; /* these two are from the remote key */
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
    };
} xi_job_t;

typedef enum {
    XI_DESK_IDLE,
    XI_DESK_POSTED,
    XI_DESK_BUSY,
    XI_DESK_DONE, /* the target will do no more */
    XI_DESK_BAD_KEY,
    XI_DESK_NUM_STATES = 8
} xi_desk_state_t;

typedef struct {
    uint64_t owner XI_LINE_ALIGNED;

    /* The state, and above it the bytes that the target has served */
    uint64_t status XI_LINE_ALIGNED;
    uint64_t old_value; /* from an atomic, in its first bytes */
    uint64_t chunks;    /* unclaimed: the first, and above it their end */
    xi_job_t job;

    uint64_t limit XI_LINE_ALIGNED;
} xi_desk_t;

static_assert(sizeof(xi_desk_t) == 384, "bump XI_LAYOUT_VERSION");

XI_INLINE xi_desk_state_t xi_status_state(uint64_t status)
{
    return (xi_desk_state_t)(status % XI_DESK_NUM_STATES);
}

XI_INLINE uint64_t xi_status_served(uint64_t status)
{
    return status / XI_DESK_NUM_STATES;
}

XI_INLINE uint64_t xi_status_make(xi_desk_state_t state, uint64_t served)
{
    return (served * XI_DESK_NUM_STATES) + state;
}

/* Relaxed: a hint, which xi_desk_hand_over() confirms. */
XI_INLINE uint64_t xi_desk_owner(const xi_desk_t *desk)
{
    return __atomic_load_n(&desk->owner, __ATOMIC_RELAXED);
}

/* Acquire and release: one owner's use of the buffer ends before the next's. */
XI_INLINE int xi_desk_hand_over(xi_desk_t *desk, uint64_t from, uint64_t to)
{
    return __atomic_compare_exchange_n(&desk->owner, &from, to, 0,
                                       __ATOMIC_ACQ_REL, __ATOMIC_RELAXED);
}

/*
 * The status and the limit pass bytes both ways: the job, the buffer, and what
 * was copied. So every store of either releases, and every load acquires.
 */
XI_INLINE uint64_t xi_desk_status(const xi_desk_t *desk)
{
    return __atomic_load_n(&desk->status, __ATOMIC_ACQUIRE);
}

XI_INLINE void
xi_desk_set_status(xi_desk_t *desk, xi_desk_state_t state, uint64_t served)
{
    __atomic_store_n(&desk->status, xi_status_make(state, served),
                     __ATOMIC_RELEASE);
}

/* Both sides may leave the posted state: the target for busy, the other for
 * idle. */
XI_INLINE int
xi_desk_take_job(xi_desk_t *desk, uint64_t status, xi_desk_state_t state)
{
    return __atomic_compare_exchange_n(
            &desk->status, &status,
            xi_status_make(state, xi_status_served(status)), 0,
            __ATOMIC_ACQ_REL, __ATOMIC_RELAXED);
}

XI_INLINE uint64_t xi_desk_limit(const xi_desk_t *desk)
{
    return __atomic_load_n(&desk->limit, __ATOMIC_ACQUIRE);
}

XI_INLINE void xi_desk_set_limit(xi_desk_t *desk, uint64_t limit)
{
    __atomic_store_n(&desk->limit, limit, __ATOMIC_RELEASE);
}

XI_INLINE int xi_desk_has_work(const xi_desk_t *desk, uint64_t status)
{
    return (xi_status_state(status) == XI_DESK_POSTED) &&
           (xi_status_served(status) < xi_desk_limit(desk));
}

/* Relaxed, like the claims: they only divide the work, and the status orders
 * it. */
XI_INLINE void xi_desk_set_chunks(xi_desk_t *desk, uint32_t count)
{
    __atomic_store_n(&desk->chunks, (uint64_t)count << 32, __ATOMIC_RELAXED);
}

/* The initiator claims from the front, and the target from the back. */
XI_INLINE int xi_desk_claim_chunk(xi_desk_t *desk, int from_back)
{
    uint64_t chunks = __atomic_load_n(&desk->chunks, __ATOMIC_RELAXED);

    while ((uint32_t)chunks < (chunks >> 32)) {
        if (__atomic_compare_exchange_n(
                    &desk->chunks, &chunks,
                    from_back ? (chunks - (UINT64_C(1) << 32)) : (chunks + 1),
                    0, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
            return 1;
        }
    }
    return 0;
}

/* The bytes from this position that go in one piece, without passing the end */
XI_INLINE uint64_t xi_desk_piece(uint64_t position, uint64_t end)
{
    uint64_t room = XI_DESK_PIECE_SIZE - (position % XI_DESK_PIECE_SIZE);

    return (end - position < room) ? (end - position) : room;
}

#endif
