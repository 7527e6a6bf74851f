/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A ring of fixed-size entries between one producer and one consumer, with a
 * flag and a state that they use to tell each other when to look.
 *
 * Every access is sequentially consistent. Each side stores one word and then
 * loads another ("publish, then is the consumer asleep?" against "sleep, then
 * is there anything?"), and no weaker ordering keeps both from missing.
 */

#ifndef SH_RING_H_
#define SH_RING_H_

#include <os/compiler.h>

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t value XI_LINE_ALIGNED;
} sh_word_t;

typedef struct {
    sh_word_t produced;
    sh_word_t consumed;
    sh_word_t flag;
    sh_word_t state;
} sh_ring_header_t;

/* One process's view */
typedef struct {
    sh_ring_header_t *header;
    uint32_t          capacity;
    uint32_t          entry_size;
} sh_ring_t;

XI_INLINE uint64_t sh_word_load(const sh_word_t *word)
{
    return __atomic_load_n(&word->value, __ATOMIC_SEQ_CST);
}

XI_INLINE void sh_word_store(sh_word_t *word, uint64_t value)
{
    __atomic_store_n(&word->value, value, __ATOMIC_SEQ_CST);
}

/* These return the old value. */
XI_INLINE uint64_t sh_word_swap(sh_word_t *word, uint64_t value)
{
    return __atomic_exchange_n(&word->value, value, __ATOMIC_SEQ_CST);
}

XI_INLINE uint64_t sh_word_add(sh_word_t *word, uint64_t value)
{
    return __atomic_fetch_add(&word->value, value, __ATOMIC_SEQ_CST);
}

XI_INLINE uint64_t sh_word_or(sh_word_t *word, uint64_t bits)
{
    return __atomic_fetch_or(&word->value, bits, __ATOMIC_SEQ_CST);
}

/* Bytes of shared memory, which may be followed by another ring */
XI_INLINE size_t sh_ring_size(const sh_ring_t *ring)
{
    return sizeof(sh_ring_header_t) +
           xi_align_up((size_t)ring->capacity * ring->entry_size, XI_LINE_SIZE);
}

XI_INLINE void *sh_ring_entry(const sh_ring_t *ring, uint64_t index)
{
    return (char *)(ring->header + 1) +
           ((index % ring->capacity) * ring->entry_size);
}

#endif
