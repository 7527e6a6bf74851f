/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A duplex: bounce buffers that two interfaces pass back and forth.
 *
 * A FIFO's buffer crosses between two caches twice for each message: to be
 * read, and back to be written again. A duplex's buffer stays with its reader,
 * who writes its own next message there, and so crosses once.
 *
 * Each buffer is held by one side, and goes to the other with the record that
 * names it, which also orders its bytes. Nothing asks for one back: a side that
 * holds none uses the FIFO's buffers.
 *
 * The buffers lie in the segment of one side, the host. The guest opens the
 * duplex, and holds them all at first.
 */

#ifndef XI_DUPLEX_H_
#define XI_DUPLEX_H_

#include <os/compiler.h>
#include <os/segment.h>

#include <assert.h>
#include <stdint.h>

/* Enough for 256 KiB on its way in each direction, which MPI_Send sends eagerly
 */
#define XI_DUPLEX_NUM_BUFFERS 64

/* The last ones have more room, for answers. That gains 6% from 24 KiB. */
#define XI_DUPLEX_NUM_LONG   16
#define XI_DUPLEX_FIRST_LONG (XI_DUPLEX_NUM_BUFFERS - XI_DUPLEX_NUM_LONG)
#define XI_DUPLEX_EXTRA_ROOM 24576

/* An interface's duplexes: those of its own segment, and then as a guest.
 * Either kind is enough for a stencil's six neighbours. */
#define XI_DUPLEX_NUM_HOSTED 6
#define XI_DUPLEX_MAX        12

#define XI_DUPLEX_NO_GUEST 0

/* Of one side. Each only ever moves to a later one, until the host frees it. */
typedef enum {
    XI_DUPLEX_UNUSED,
    XI_DUPLEX_OPEN,
    XI_DUPLEX_CLOSED, /* it will send no more */
    XI_DUPLEX_LEFT    /* and read no more; only a guest */
} xi_duplex_state_t;

typedef struct {
    uint64_t guest XI_LINE_ALIGNED; /* the id of its socket */
    uint32_t guest_index;
    uint32_t guest_state;
    uint32_t host_state;
} xi_duplex_control_t;

static_assert(sizeof(xi_duplex_control_t) == 128, "bump XI_LAYOUT_VERSION");

/* What a record carries in place of the message */
typedef struct {
    uint16_t index; /* the receiver's */
    uint16_t buffer;
    uint32_t length;
} xi_duplex_ref_t;

/* One side's private view. Zeroed memory is an unused duplex. */
typedef struct {
    xi_duplex_state_t state;
    uint64_t          partner;
    unsigned          partner_index;
    char             *payloads;     /* of buffer 0 */
    size_t            stride, room; /* of one that is not long */
    uint64_t          held;         /* a bit for each buffer */
    unsigned          num_free;
    uint8_t           stack[XI_DUPLEX_NUM_BUFFERS]; /* the last read on top */
    uint8_t  depths[XI_DUPLEX_NUM_BUFFERS];         /* to which each was read */
    unsigned reserved;                              /* its index in the stack */
    unsigned idle_sweeps;
    unsigned num_pins; /* buffers that the user keeps */
    xi_duplex_control_t *control;
    xi_segment_t         mapping; /* a guest's own, of the host's segment */
} xi_duplex_t;

/* Relaxed: a hint, which xi_duplex_claim() confirms. */
XI_INLINE uint64_t xi_duplex_guest(const xi_duplex_control_t *control)
{
    return __atomic_load_n(&control->guest, __ATOMIC_RELAXED);
}

/* Acquire: pairs with xi_duplex_free(). */
XI_INLINE int xi_duplex_claim(xi_duplex_control_t *control, uint64_t guest)
{
    uint64_t none = XI_DUPLEX_NO_GUEST;

    return __atomic_compare_exchange_n(&control->guest, &none, guest, 0,
                                       __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

/* Release and acquire: whoever sees a state also sees the guest's index, and
 * every record that was sent before it. */
XI_INLINE void xi_duplex_set_state(uint32_t *word, xi_duplex_state_t state)
{
    __atomic_store_n(word, state, __ATOMIC_RELEASE);
}

XI_INLINE uint32_t xi_duplex_state(const uint32_t *word)
{
    return __atomic_load_n(word, __ATOMIC_ACQUIRE);
}

/* Release: the host's reads of the buffers come before the next guest's use. */
XI_INLINE void xi_duplex_free(xi_duplex_control_t *control)
{
    xi_duplex_set_state(&control->guest_state, XI_DUPLEX_UNUSED);
    xi_duplex_set_state(&control->host_state, XI_DUPLEX_UNUSED);
    __atomic_store_n(&control->guest, XI_DUPLEX_NO_GUEST, __ATOMIC_RELEASE);
}

/* Of a buffer, or of the end if that is XI_DUPLEX_NUM_BUFFERS */
XI_INLINE size_t xi_duplex_offset(size_t stride, unsigned buffer)
{
    return (buffer * stride) + ((size_t)(xi_max(buffer, XI_DUPLEX_FIRST_LONG) -
                                         XI_DUPLEX_FIRST_LONG) *
                                XI_DUPLEX_EXTRA_ROOM);
}

XI_INLINE int xi_duplex_is_long(unsigned buffer)
{
    return buffer >= XI_DUPLEX_FIRST_LONG;
}

XI_INLINE size_t xi_duplex_room(const xi_duplex_t *duplex, unsigned buffer)
{
    return duplex->room +
           (xi_duplex_is_long(buffer) ? XI_DUPLEX_EXTRA_ROOM : 0);
}

XI_INLINE uint8_t xi_duplex_depth(size_t length)
{
    return xi_min(length >> 10, UINT8_MAX);
}

/* A buffer to write about this many bytes in, or NULL. It may have less room,
 * and stays ours until xi_duplex_give(). Its lines are in our cache only as far
 * as we have read them, so one that had as many bytes comes first. */
XI_INLINE char *xi_duplex_next(xi_duplex_t *duplex, size_t length)
{
    int      is_long = (length > duplex->room);
    unsigned best    = duplex->num_free - 1, i;

    if ((duplex->state != XI_DUPLEX_OPEN) || (duplex->num_free == 0)) {
        return NULL;
    }

    for (i = duplex->num_free; i-- > 0;) {
        if (xi_duplex_is_long(duplex->stack[i]) != is_long) {
            continue;
        }
        if (duplex->depths[duplex->stack[i]] == xi_duplex_depth(length)) {
            best = i;
            break;
        }
        best = (xi_duplex_is_long(duplex->stack[best]) != is_long) ? i : best;
    }

    duplex->reserved = best;
    return duplex->payloads +
           xi_duplex_offset(duplex->stride, duplex->stack[best]);
}

XI_INLINE size_t xi_duplex_next_room(const xi_duplex_t *duplex)
{
    return xi_duplex_room(duplex, duplex->stack[duplex->reserved]);
}

/* Returns that buffer's number, for the partner. */
XI_INLINE unsigned xi_duplex_give(xi_duplex_t *duplex)
{
    unsigned buffer = duplex->stack[duplex->reserved], i;

    xi_assert(duplex->reserved < duplex->num_free);
    for (i = duplex->reserved + 1; i < duplex->num_free; ++i) {
        duplex->stack[i - 1] = duplex->stack[i];
    }
    --duplex->num_free;
    duplex->held &= ~(UINT64_C(1) << buffer);
    return buffer;
}

/* Take a buffer that the partner has named. Returns its payload, or NULL if the
 * partner cannot have held it, or written as much in it. */
XI_INLINE char *
xi_duplex_take(xi_duplex_t *duplex, unsigned buffer, size_t length)
{
    if ((buffer >= XI_DUPLEX_NUM_BUFFERS) || ((duplex->held >> buffer) & 1) ||
        (length > xi_duplex_room(duplex, buffer))) {
        return NULL;
    }

    duplex->held |= UINT64_C(1) << buffer;
    duplex->depths[buffer] = xi_duplex_depth(length);
    duplex->idle_sweeps    = 0;
    return duplex->payloads + xi_duplex_offset(duplex->stride, buffer);
}

/* A buffer that we took has been read, and is the next to write. */
XI_INLINE void xi_duplex_reuse(xi_duplex_t *duplex, unsigned buffer)
{
    xi_assert((duplex->held >> buffer) & 1);
    xi_assert(duplex->num_free < XI_DUPLEX_NUM_BUFFERS);
    duplex->stack[duplex->num_free++] = buffer;
}

#endif
