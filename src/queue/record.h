/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Records in a FIFO's ring: an 8-byte header, then the inline payload, or
 * else the slot of the bounce buffer that holds the payload.
 *
 * The header is written last, and carries a tag made from the record's
 * position. The receiver polls the word at its own position until the tag
 * fits. A sender clears the word after its record before it publishes, so bytes
 * left by an earlier lap, or by a sender that died, never pass for a header.
 */

#ifndef XI_RECORD_H_
#define XI_RECORD_H_

#include <os/compiler.h>

#include <stdint.h>

#define XI_RECORD_HEADER_SIZE 8
#define XI_RECORD_ALIGN       64
#define XI_RECORD_MAX_INLINE  2048
#define XI_RECORD_NUM_IDS     32

/* Bits 0-31 of a header are the tag, 32-36 the id, 37-39 these flags, 40-63 the
 * length. Every value of the id is valid, so it needs no check. A duplex's
 * record has an xi_duplex_ref_t inline. */
#define XI_RECORD_ID_SHIFT     32
#define XI_RECORD_BOUNCE       (UINT64_C(1) << 37)
#define XI_RECORD_DUPLEX       (UINT64_C(1) << 38)
#define XI_RECORD_COMMAND      (UINT64_C(1) << 39)
#define XI_RECORD_LENGTH_SHIFT 40

/* Ring bytes taken by a record with this many inline bytes */
#define XI_RECORD_SIZE(length) \
    xi_align_up((uint64_t)(length) + XI_RECORD_HEADER_SIZE, XI_RECORD_ALIGN)

#define XI_RECORD_MAX_SIZE XI_RECORD_SIZE(XI_RECORD_MAX_INLINE)

/* What a record holds */
typedef struct {
    void    *data;
    unsigned length;
    unsigned id;
    int      bounced;
    unsigned slot; /* if so */
    int      is_duplex_ref;
    int      is_command;
} xi_message_t;

typedef enum {
    XI_RECORD_NONE,
    XI_RECORD_SOUND,
    XI_RECORD_CORRUPT
} xi_record_state_t;

XI_INLINE uint64_t xi_message_ring_size(const xi_message_t *message)
{
    return XI_RECORD_SIZE(message->bounced ? 0 : message->length);
}

/* Positions are even, so no tag is zero and zeroed memory holds no record. */
XI_INLINE uint32_t xi_record_tag(uint64_t position)
{
    return (uint32_t)position + 1;
}

XI_INLINE uint64_t xi_record_header(uint64_t position, unsigned id,
                                    uint64_t length, uint64_t flags)
{
    return xi_record_tag(position) | ((uint64_t)id << XI_RECORD_ID_SHIFT) |
           flags | (length << XI_RECORD_LENGTH_SHIFT);
}

XI_INLINE int xi_record_is_at(uint64_t header, uint64_t position)
{
    return (uint32_t)header == xi_record_tag(position);
}

XI_INLINE unsigned xi_record_id(uint64_t header)
{
    return (header >> XI_RECORD_ID_SHIFT) % XI_RECORD_NUM_IDS;
}

XI_INLINE unsigned xi_record_length(uint64_t header)
{
    return (unsigned)(header >> XI_RECORD_LENGTH_SHIFT);
}

/*
 * Acquire: pairs with xi_record_publish(), and makes visible the payload, the
 * bounce buffer and the clearing of the next word.
 */
XI_INLINE uint64_t xi_record_poll(const void *record)
{
    return __atomic_load_n((const uint64_t *)record, __ATOMIC_ACQUIRE);
}

/* Relaxed: the header orders it. The FIFO has a power of 2 of slots. */
XI_INLINE unsigned xi_record_slot(const void *record, unsigned num_slots)
{
    return __atomic_load_n((const uint64_t *)record + 1, __ATOMIC_RELAXED) &
           (num_slots - 1);
}

XI_INLINE void xi_record_set_slot(void *record, unsigned slot)
{
    __atomic_store_n((uint64_t *)record + 1, slot, __ATOMIC_RELAXED);
}

/* The header is read once, and then checked. If the message is bounced, the
 * caller has to find its data from the slot. */
XI_INLINE xi_record_state_t xi_record_read(char *record, uint64_t position,
                                           unsigned      num_slots,
                                           unsigned      buffer_size,
                                           xi_message_t *message)
{
    uint64_t header = xi_record_poll(record);

    if (!xi_record_is_at(header, position)) {
        return XI_RECORD_NONE;
    }

    message->data          = record + XI_RECORD_HEADER_SIZE;
    message->id            = xi_record_id(header);
    message->length        = xi_record_length(header);
    message->bounced       = (header & XI_RECORD_BOUNCE) != 0;
    message->is_command    = (header & XI_RECORD_COMMAND) != 0;
    message->is_duplex_ref = (header & (XI_RECORD_BOUNCE | XI_RECORD_DUPLEX)) ==
                             XI_RECORD_DUPLEX;
    message->slot = xi_unlikely(message->bounced) ?
                            xi_record_slot(record, num_slots) :
                            0;
    return xi_likely(message->length <=
                     (message->bounced ? buffer_size : XI_RECORD_MAX_INLINE)) ?
                   XI_RECORD_SOUND :
                   XI_RECORD_CORRUPT;
}

/*
 * Make sure that the word where the next record will start does not look like
 * one. Testing first leaves that line in the receiver's cache; a blind store
 * would put a second cache miss in front of every message. Relaxed: nobody
 * reads the word until the xi_record_publish() that follows.
 */
XI_INLINE void xi_record_clear_stale(void *next, uint64_t position)
{
    uint64_t stale = __atomic_load_n((uint64_t *)next, __ATOMIC_RELAXED);

    if (xi_unlikely(xi_record_is_at(stale, position))) {
        __atomic_store_n((uint64_t *)next, 0, __ATOMIC_RELAXED);
    }
}

/* Release: pairs with xi_record_poll(). This one store sends the message. */
XI_INLINE void xi_record_publish(void *record, uint64_t header)
{
    __atomic_store_n((uint64_t *)record, header, __ATOMIC_RELEASE);
}

#endif
