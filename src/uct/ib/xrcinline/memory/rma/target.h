/* SPDX-License-Identifier: BSD-3-Clause */

/* What an initiator knows of a target, and its own copies to and from it. */

#ifndef UCT_XRCINLINE_SHM_RMA_TARGET_H_
#define UCT_XRCINLINE_SHM_RMA_TARGET_H_

#include "exchange.h"
#include "share.h"
#include "stride.h"

#include <queue/duplexes.h>
#include <uct/ib/xrcinline/base/report.h>
#include <uct/ib/xrcinline/base/settings.h>
#include <uct/ib/xrcinline/memory/md/key.h>

/* Bounds what either side copies of one transfer in one call */
#define UCT_XRCINLINE_SHM_MAX_ROUND (4 * UCS_MBYTE)

/* What the targets of one interface have in common */
typedef struct {
    uct_xrcinline_copy_t setting;
    ucs_log_level_t      failure_level;
    int                  is_under_valgrind;
    int                  saw_denial;
    size_t               quota; /* a round starts only while this is not 0 */
    uct_xrcinline_shm_exchange_t exchange;
    xi_duplexes_t               *duplexes;
    uct_xrcinline_shm_exports_t *exports;
    uct_xrcinline_counters_t    *counters;
} uct_xrcinline_shm_initiator_t;

/* Zeroed memory is a target that is not attached, and can only be mapped. */
typedef struct {
    uct_xrcinline_shm_initiator_t *initiator;
    xi_txq_t                      *txq; /* has its mailboxes */
    xi_process_t                   process;
    pid_t                          own_pid;  /* as it knows us */
    int                            may_copy; /* we, across processes */
    int                        may_share; /* it, in a way that we can cancel */
    uct_xrcinline_shm_share_t  share;
    uct_xrcinline_shm_stride_t stride;
    const xi_segment_t        *segment; /* of the txq */
    xi_duplex_demand_t         demand;
    unsigned exchanges; /* rounds for which it still counts as exchanging */
    uct_xrcinline_shm_timing_t
            timings[2][UCT_XRCINLINE_SHM_NUM_SIZE_CLASSES]; /* private, and
                                                               mapped */
} uct_xrcinline_shm_target_t;

/* The remote side of a put, a get or an atomic */
typedef struct {
    uct_xrcinline_shm_key_t *key;
    uint64_t                 address;
    size_t                   length;
    int                      is_write;
    uct_xrcinline_shm_path_t path;
    int has_faulted; /* the kernel refused one of the two buffers */
} uct_xrcinline_shm_access_t;

void uct_xrcinline_shm_target_init(uct_xrcinline_shm_target_t *target,
                                   xi_txq_t *txq, const xi_attach_t *attach);

/* Our open duplex with an attached target, or NULL. Valgrind would take what we
 * receive in a buffer for as undefined as what we last sent in it. */
static UCS_F_ALWAYS_INLINE xi_duplex_t *
uct_xrcinline_shm_target_duplex(const uct_xrcinline_shm_target_t *target)
{
    return target->initiator->is_under_valgrind ?
                   NULL :
                   xi_duplexes_find(target->initiator->duplexes,
                                    target->txq->receiver_id);
}

/* This many buffers could have been a duplex's, if it had one. */
static inline void
uct_xrcinline_shm_target_wants_duplex(uct_xrcinline_shm_target_t *target,
                                      unsigned                    count)
{
    if (!target->initiator->is_under_valgrind) {
        xi_duplexes_note(target->initiator->duplexes, &target->demand, count,
                         target->txq, target->segment);
    }
}

/*
 * Copy a list of this total length to or from the access's address plus offset.
 * UCS_ERR_UNSUPPORTED means that the target has to, and the path then says so.
 */
ucs_status_t uct_xrcinline_shm_target_copy(uct_xrcinline_shm_target_t *target,
                                           uct_xrcinline_shm_access_t *access,
                                           const struct iovec         *iov,
                                           unsigned count, size_t offset,
                                           size_t length);

/* After a fault, our own copy could crash where the kernel's only failed. */
ucs_status_t
uct_xrcinline_shm_access_check_local(const uct_xrcinline_shm_access_t *access,
                                     const void *buffer, size_t length);

/* Log why the target's mailbox, in this state, has refused an access. */
ucs_status_t
uct_xrcinline_shm_target_refused(const uct_xrcinline_shm_target_t *target,
                                 xi_mailbox_state_t state, int key_may_expire);

#endif
