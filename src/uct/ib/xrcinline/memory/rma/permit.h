/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * What an operation needs before it touches a peer's memory itself. With a key
 * that can be revoked, that is a pass through the peer's gate. A pass is never
 * held from one call to the next, so a revocation needs no progress from us.
 */

#ifndef UCT_XRCINLINE_SHM_PERMIT_H_
#define UCT_XRCINLINE_SHM_PERMIT_H_

#include <uct/ib/xrcinline/memory/md/key.h>

typedef struct {
    uct_xrcinline_shm_guard_t guard;
    xi_gate_t *gate; /* these three only for UCT_XRCINLINE_SHM_GUARD_GATE */
    uct_xrcinline_shm_mapping_t *mapping;
    xi_pass_t                   *pass; /* while we are in, or else NULL */
} uct_xrcinline_shm_permit_t;

typedef enum {
    UCT_XRCINLINE_SHM_PERMIT_IN,
    UCT_XRCINLINE_SHM_PERMIT_ASK, /* the target has to do it */
    UCT_XRCINLINE_SHM_PERMIT_REVOKED
} uct_xrcinline_shm_permit_result_t;

static UCS_F_ALWAYS_INLINE void
uct_xrcinline_shm_permit_leave(uct_xrcinline_shm_permit_t *permit)
{
    if (permit->pass != NULL) {
        xi_pass_return(permit->pass);
        permit->pass = NULL;
    }
}

/* The job names the region, and the id is our socket's. */
static UCS_F_ALWAYS_INLINE uct_xrcinline_shm_permit_result_t
uct_xrcinline_shm_permit_enter(uct_xrcinline_shm_permit_t *permit,
                               const xi_command_t *job, uint64_t id)
{
    if (permit->guard != UCT_XRCINLINE_SHM_GUARD_GATE) {
        return (permit->guard == UCT_XRCINLINE_SHM_GUARD_NONE) ?
                       UCT_XRCINLINE_SHM_PERMIT_IN :
                       UCT_XRCINLINE_SHM_PERMIT_ASK;
    }

    permit->pass = xi_gate_take_pass(permit->gate, id);
    if (permit->pass != NULL) {
        xi_pass_show(permit->pass, job->region_token);
    }
    if (!xi_gate_is_open(permit->gate, job->region_index, job->region_token)) {
        uct_xrcinline_shm_permit_leave(permit);
        return UCT_XRCINLINE_SHM_PERMIT_REVOKED;
    }
    return (permit->pass != NULL) ? UCT_XRCINLINE_SHM_PERMIT_IN :
                                    UCT_XRCINLINE_SHM_PERMIT_ASK;
}

#endif
