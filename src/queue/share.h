/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A copy that a FIFO's leaseholder shares with the receiver. It is cut into
 * chunks, which the one claims from the front and the other from the back.
 */

#ifndef XI_SHARE_H_
#define XI_SHARE_H_

#include <os/compiler.h>

#include <stdint.h>
#include <sys/uio.h>

typedef struct {
    uint64_t chunks; /* unclaimed: the first, and above it their end */
    uint64_t
            served; /* bytes that the receiver has copied; the head orders it */
    struct iovec chunk;  /* that it last tried to claim, at the initiator */
    pid_t        thread; /* that did so; or else 0 */
} xi_share_t;

/* Relaxed: the command's record orders it. */
XI_INLINE void xi_share_offer(xi_share_t *share, uint32_t num_chunks)
{
    share->served = 0;
    __atomic_store_n(&share->chunks, (uint64_t)num_chunks << 32,
                     __ATOMIC_RELAXED);
    __atomic_store_n(&share->thread, 0, __ATOMIC_RELAXED);
}

/* Release: pairs with xi_share_cancel(). */
XI_INLINE int xi_share_claim(xi_share_t *share, uint64_t step)
{
    uint64_t chunks = __atomic_load_n(&share->chunks, __ATOMIC_RELAXED);

    while ((uint32_t)chunks < (chunks >> 32)) {
        if (__atomic_compare_exchange_n(&share->chunks, &chunks, chunks + step,
                                        0, __ATOMIC_RELEASE,
                                        __ATOMIC_RELAXED)) {
            return 1;
        }
    }
    return 0;
}

XI_INLINE int xi_share_claim_first(xi_share_t *share)
{
    return xi_share_claim(share, 1);
}

/* The receiver must then give the kernel share->chunk itself, or a restartable
 * copy its length as the permit. Relaxed: the claim orders the stores. */
XI_INLINE int
xi_share_claim_last(xi_share_t *share, struct iovec chunk, pid_t thread)
{
    __atomic_store_n(&share->chunk.iov_base, chunk.iov_base, __ATOMIC_RELAXED);
    __atomic_store_n(&share->chunk.iov_len, chunk.iov_len, __ATOMIC_RELAXED);
    __atomic_store_n(&share->thread, thread, __ATOMIC_RELAXED);
    return xi_share_claim(share, -(UINT64_C(1) << 32));
}

/*
 * Leave the receiver no chunk to claim, and empty the one that it has claimed.
 * A copy that has not begun by now will copy nothing. Returns the thread that
 * may be within one, or 0.
 *
 * Acquire: pairs with xi_share_claim(), so our zero lands after the length of
 * any chunk that was claimed. The fence puts it before our look at that thread.
 */
XI_INLINE pid_t xi_share_cancel(xi_share_t *share)
{
    __atomic_exchange_n(&share->chunks, 0, __ATOMIC_ACQUIRE);
    __atomic_store_n(&share->chunk.iov_len, 0, __ATOMIC_RELAXED);
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    return __atomic_load_n(&share->thread, __ATOMIC_RELAXED);
}

#endif
