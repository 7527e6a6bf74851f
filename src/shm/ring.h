/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A ring of fixed-size entries between one producer and one consumer, with a
 * flag and a state that they use to tell each other when to look.
 *
 * Every access is sequentially consistent. Each side stores one word and then
 * loads another ("publish, then is the consumer asleep?" against "sleep, then
 * is there anything?"), and no weaker ordering keeps both from missing.
 */

#ifndef XI_RING_H_
#define XI_RING_H_

#include "compiler.h"

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t value XI_LINE_ALIGNED;
} xi_word_t;

typedef struct {
    xi_word_t produced;
    xi_word_t consumed;
    xi_word_t flag;
    xi_word_t state;
} xi_ring_header_t;

/* One process's view */
typedef struct {
    xi_ring_header_t *header;
    uint32_t          capacity;
    uint32_t          entry_size;
} xi_ring_t;

XI_INLINE uint64_t xi_word_load(const xi_word_t *word)
{
    return __atomic_load_n(&word->value, __ATOMIC_SEQ_CST);
}

XI_INLINE void xi_word_store(xi_word_t *word, uint64_t value)
{
    __atomic_store_n(&word->value, value, __ATOMIC_SEQ_CST);
}

/* These return the old value. */
XI_INLINE uint64_t xi_word_swap(xi_word_t *word, uint64_t value)
{
    return __atomic_exchange_n(&word->value, value, __ATOMIC_SEQ_CST);
}

XI_INLINE uint64_t xi_word_add(xi_word_t *word, uint64_t value)
{
    return __atomic_fetch_add(&word->value, value, __ATOMIC_SEQ_CST);
}

XI_INLINE uint64_t xi_word_or(xi_word_t *word, uint64_t bits)
{
    return __atomic_fetch_or(&word->value, bits, __ATOMIC_SEQ_CST);
}

/* Bytes of shared memory, which may be followed by another ring */
XI_INLINE size_t xi_ring_size(const xi_ring_t *ring)
{
    return sizeof(xi_ring_header_t) +
           xi_align_up((size_t)ring->capacity * ring->entry_size, XI_LINE_SIZE);
}

XI_INLINE void *xi_ring_entry(const xi_ring_t *ring, uint64_t index)
{
    return (char *)(ring->header + 1) +
           ((index % ring->capacity) * ring->entry_size);
}

#endif
