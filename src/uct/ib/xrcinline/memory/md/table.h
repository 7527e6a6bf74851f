/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A gate: how a process takes back memory that peers reach without its help.
 *
 * A peer holds a pass for as long as one copy takes, and starts the copy only
 * if the region is still open. Once the owner has closed a region, and no pass
 * is for it, no peer touches it again. Nobody waits here.
 */

#ifndef XI_GATE_H_
#define XI_GATE_H_

#include <os/compiler.h>

#include <assert.h>
#include <stddef.h>
#include <stdint.h>

#define XI_GATE_NUM_PASSES  64
#define XI_GATE_NUM_REGIONS 65536

typedef struct {
    uint64_t holder XI_LINE_ALIGNED; /* a socket's id, or 0 */
    uint64_t token;                  /* of the region that it is in, or 0 */
} xi_pass_t;

typedef struct {
    xi_pass_t passes[XI_GATE_NUM_PASSES];
    uint64_t  open[XI_GATE_NUM_REGIONS]; /* by index, a region's token or 0 */
} xi_gate_t;

static_assert(sizeof(xi_gate_t) == 532480, "bump XI_LAYOUT_VERSION");

/* Relaxed: the key that a peer needs is sent afterwards. */
XI_INLINE void xi_gate_open(xi_gate_t *gate, unsigned index, uint64_t token)
{
    __atomic_store_n(&gate->open[index], token, __ATOMIC_RELAXED);
}

/*
 * The owner closes and then looks at the passes. A peer shows its pass and then
 * looks whether the region is open. All four are sequentially consistent, so at
 * least one of them sees the other.
 */
XI_INLINE void xi_gate_close(xi_gate_t *gate, unsigned index)
{
    __atomic_store_n(&gate->open[index], 0, __ATOMIC_SEQ_CST);
}

XI_INLINE int xi_pass_is_for(const xi_pass_t *pass, uint64_t token)
{
    return __atomic_load_n(&pass->token, __ATOMIC_SEQ_CST) == token;
}

XI_INLINE void xi_pass_show(xi_pass_t *pass, uint64_t token)
{
    __atomic_store_n(&pass->token, token, __ATOMIC_SEQ_CST);
}

XI_INLINE int
xi_gate_is_open(const xi_gate_t *gate, unsigned index, uint64_t token)
{
    return __atomic_load_n(&gate->open[index], __ATOMIC_SEQ_CST) == token;
}

/* Relaxed: a hint, which xi_pass_hand_over() confirms. */
XI_INLINE uint64_t xi_pass_holder(const xi_pass_t *pass)
{
    return __atomic_load_n(&pass->holder, __ATOMIC_RELAXED);
}

/* Acquire: pairs with xi_pass_return(), whose token must land before ours. */
XI_INLINE int xi_pass_hand_over(xi_pass_t *pass, uint64_t from, uint64_t to)
{
    return __atomic_compare_exchange_n(&pass->holder, &from, to, 0,
                                       __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

/* Release: pairs with xi_pass_is_for(). The holder's copy is over before the
 * owner reuses the memory. */
XI_INLINE void xi_pass_return(xi_pass_t *pass)
{
    __atomic_store_n(&pass->token, 0, __ATOMIC_RELEASE);
    __atomic_store_n(&pass->holder, 0, __ATOMIC_RELEASE);
}

/* NULL if all are taken. The id picks the first to try, so that it stays in
 * one process's cache. */
XI_INLINE xi_pass_t *xi_gate_take_pass(xi_gate_t *gate, uint64_t id)
{
    xi_pass_t *pass;
    unsigned   i;

    for (i = 0; i < XI_GATE_NUM_PASSES; ++i) {
        pass = &gate->passes[((id >> 1) + i) % XI_GATE_NUM_PASSES];
        if ((xi_pass_holder(pass) == 0) && xi_pass_hand_over(pass, 0, id)) {
            return pass;
        }
    }
    return NULL;
}

#endif
