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

/* Enough for 128 KiB on its way in each direction */
#define XI_DUPLEX_NUM_BUFFERS 32

/* An interface's places: those of its own segment, and then as a guest */
#define XI_DUPLEX_NUM_HOSTED 4
#define XI_DUPLEX_NUM_PLACES 8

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
    uint32_t guest_place;
    uint32_t guest_state;
    uint32_t host_state;
} xi_duplex_control_t;

static_assert(sizeof(xi_duplex_control_t) == 128, "bump XI_LAYOUT_VERSION");

/* What a record carries in place of the message */
typedef struct {
    uint16_t place; /* the receiver's */
    uint16_t buffer;
    uint32_t length;
} xi_duplex_ref_t;

/* One side's private view. Zeroed memory is an unused place. */
typedef struct {
    xi_duplex_state_t state;
    uint64_t          partner;
    unsigned          partner_place;
    char             *payloads; /* of buffer 0 */
    size_t            stride;
    uint32_t          held; /* a bit for each buffer */
    unsigned          num_free;
    uint8_t           stack[XI_DUPLEX_NUM_BUFFERS]; /* the last read on top */
    unsigned          idle_looks;
    unsigned          num_pins; /* buffers that the user keeps */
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

/* Release and acquire: whoever sees a state also sees the guest's place, and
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

/* The buffer to write next, or NULL. It stays ours until xi_duplex_give(). */
XI_INLINE char *xi_duplex_next(const xi_duplex_t *duplex)
{
    return ((duplex->state == XI_DUPLEX_OPEN) && (duplex->num_free > 0)) ?
                   (duplex->payloads +
                    (duplex->stack[duplex->num_free - 1] * duplex->stride)) :
                   NULL;
}

/* Returns that buffer's number, for the partner. */
XI_INLINE unsigned xi_duplex_give(xi_duplex_t *duplex)
{
    unsigned buffer;

    xi_assert(duplex->num_free > 0);
    buffer = duplex->stack[--duplex->num_free];
    duplex->held &= ~(UINT32_C(1) << buffer);
    return buffer;
}

/* Take a buffer that the partner has named. Returns its payload, or NULL if the
 * partner cannot have held it. */
XI_INLINE char *xi_duplex_take(xi_duplex_t *duplex, unsigned buffer)
{
    if ((buffer >= XI_DUPLEX_NUM_BUFFERS) || ((duplex->held >> buffer) & 1)) {
        return NULL;
    }

    duplex->held |= UINT32_C(1) << buffer;
    duplex->idle_looks = 0;
    return duplex->payloads + (buffer * duplex->stride);
}

/* A buffer that we took has been read, and is the next to write. */
XI_INLINE void xi_duplex_reuse(xi_duplex_t *duplex, unsigned buffer)
{
    xi_assert((duplex->held >> buffer) & 1);
    xi_assert(duplex->num_free < XI_DUPLEX_NUM_BUFFERS);
    duplex->stack[duplex->num_free++] = buffer;
}

#endif
