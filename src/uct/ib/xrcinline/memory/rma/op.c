/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "op.h"

#include <uct/ib/xrcinline/memory/ep.h>

#define UCT_XRCINLINE_SHM_JOB_NAP_USEC 50

/* The lowest keeps the fewest pages in use. */
xi_mailbox_t *
uct_xrcinline_shm_job_find_mailbox(const uct_xrcinline_shm_peer_t *peer,
                                   xi_command_kind_t               kind)
{
    int      needs_buffer = xi_command_needs_buffer(kind);
    unsigned end          = needs_buffer ? XI_LAYOUT_NUM_BUFFERED_MAILBOXES :
                                           XI_LAYOUT_NUM_MAILBOXES;
    unsigned i;

    for (i = needs_buffer ? 0 : XI_LAYOUT_NUM_BUFFERED_MAILBOXES; i < end;
         ++i) {
        if (xi_mailbox_owner(&peer->txq.layout.mailboxes[i]) ==
            XI_MAILBOX_NO_OWNER) {
            return &peer->txq.layout.mailboxes[i];
        }
    }
    return NULL;
}

int uct_xrcinline_shm_job_take_mailbox(uct_xrcinline_shm_peer_t *peer,
                                       xi_command_kind_t         kind)
{
    uct_xrcinline_shm_job_t *job = &peer->job;

    job->posted.kind = kind;
    do {
        job->mailbox = uct_xrcinline_shm_job_find_mailbox(peer, kind);
        if (job->mailbox == NULL) {
            return 0;
        }
    } while (!xi_mailbox_hand_over(job->mailbox, XI_MAILBOX_NO_OWNER,
                                   peer->txq.id));

    job->buffer =
            xi_command_needs_buffer(kind) ?
                    xi_layout_mailbox_buffer(&peer->txq.layout, job->mailbox) :
                    (char *)&job->mailbox->old_value;
    return 1;
}

static void uct_xrcinline_shm_job_ring(uct_xrcinline_shm_peer_t *peer)
{
    const xi_layout_t *layout = &peer->txq.layout;

    xi_bits_set(&layout->doorbell->service,
                UCS_BIT(peer->job.mailbox - layout->mailboxes));
}

void uct_xrcinline_shm_job_post(uct_xrcinline_shm_peer_t *peer, uint64_t limit)
{
    uct_xrcinline_shm_job_t *job = &peer->job;

    job->mailbox->job = job->posted;
    job->seen         = xi_mailbox_status_make(XI_MAILBOX_POSTED, 0);
    xi_mailbox_set_limit(job->mailbox, limit);
    xi_mailbox_set_status(job->mailbox, XI_MAILBOX_POSTED, 0);
    uct_xrcinline_shm_job_ring(peer);
}

void uct_xrcinline_shm_job_call(uct_xrcinline_shm_peer_t *peer)
{
    xi_doorbell_fence();
    uct_xrcinline_shm_job_ring(peer);
    xi_txq_wake(&peer->txq);
}

static void uct_xrcinline_shm_job_leave_mailbox(uct_xrcinline_shm_peer_t *peer,
                                                uint64_t next_owner)
{
    xi_mailbox_hand_over(peer->job.mailbox, peer->txq.id, next_owner);
    peer->job.mailbox = NULL;
}

int uct_xrcinline_shm_job_withdraw(uct_xrcinline_shm_peer_t *peer,
                                   uint64_t                  status)
{
    xi_mailbox_state_t state = xi_mailbox_status_state(status);

    if ((state == XI_MAILBOX_BUSY) ||
        ((state == XI_MAILBOX_POSTED) &&
         !xi_mailbox_take_job(peer->job.mailbox, status, XI_MAILBOX_IDLE))) {
        return 0;
    }

    uct_xrcinline_shm_job_leave_mailbox(peer, XI_MAILBOX_NO_OWNER);
    return 1;
}

ucs_status_t uct_xrcinline_shm_job_refused(const uct_xrcinline_shm_peer_t *peer)
{
    if (peer->job.permit.guard == UCT_XRCINLINE_SHM_GUARD_NONE) {
        ucs_error("xrcinline: the peer has no region for this remote key: keep "
                  "memory registered until every access to it has completed");
    } else {
        ucs_log(peer->iface->super.super.config.failure_level,
                "xrcinline: the peer has revoked this remote key, or freed its "
                "memory; see that "
                "process's output");
    }
    return UCS_ERR_INVALID_ADDR;
}

uct_xrcinline_shm_permit_result_t
uct_xrcinline_shm_job_enter(uct_xrcinline_shm_peer_t *peer)
{
    return uct_xrcinline_shm_permit_enter(&peer->job.permit, &peer->job.posted,
                                          peer->iface->socket.addr.id);
}

void uct_xrcinline_shm_job_start(
        uct_xrcinline_shm_ep_t *ep,
        ucs_status_t (*step)(uct_xrcinline_shm_peer_t *),
        uct_completion_t *comp)
{
    uct_xrcinline_shm_peer_t *peer = uct_xrcinline_shm_ep_peer(ep);

    ++peer->num_jobs;
    peer->job.ep   = ep;
    peer->job.step = step;
    peer->job.comp = comp;
    ++peer->super.num_pending;
    ucs_list_add_tail(&peer->iface->jobs, &peer->job.list);
    uct_xrcinline_shm_ep_block(ep);
}

/* With no completion to carry an error, the endpoint's handler gets it. */
void uct_xrcinline_shm_job_end(uct_xrcinline_shm_peer_t *peer,
                               ucs_status_t              status)
{
    uct_xrcinline_shm_job_t *job = &peer->job;
    uct_xrcinline_shm_ep_t  *ep  = job->ep;

    job->ep = NULL;
    --peer->super.num_pending;
    ucs_list_del(&job->list);

    if ((status != UCS_OK) && (status != UCS_ERR_CANCELED) &&
        (job->comp == NULL) && (peer->super.failure == UCS_OK)) {
        uct_xrcinline_shm_peer_break(peer, status);
    }
    uct_xrcinline_ep_report_failure(&ep->super);
    if (job->comp != NULL) {
        uct_invoke_completion(job->comp, status);
    }
}

static ucs_status_t
uct_xrcinline_shm_job_step_request(uct_xrcinline_shm_peer_t *peer)
{
    uct_xrcinline_shm_job_t *job    = &peer->job;
    ucs_status_t             result = UCS_OK;

    job->seen = xi_mailbox_status(job->mailbox);
    switch (xi_mailbox_status_state(job->seen)) {
    case XI_MAILBOX_POSTED:
    case XI_MAILBOX_BUSY:
        return UCS_INPROGRESS;
    case XI_MAILBOX_DONE:
        if (job->unpack != NULL) {
            job->unpack(job->arg, job->buffer, job->posted.length);
        }
        break;
    default:
        result = uct_xrcinline_shm_job_refused(peer);
        break;
    }

    uct_xrcinline_shm_job_leave_mailbox(peer, XI_MAILBOX_NO_OWNER);
    return result;
}

void uct_xrcinline_shm_job_request(uct_xrcinline_shm_ep_t *ep,
                                   uct_unpack_callback_t unpack, void *arg,
                                   uct_completion_t *comp)
{
    uct_xrcinline_shm_peer_t *peer = uct_xrcinline_shm_ep_peer(ep);

    peer->job.unpack = unpack;
    peer->job.arg    = arg;
    peer->job.heard  = 0;
    ++peer->iface->super.counters.bounce_ops;
    uct_xrcinline_shm_job_post(peer, peer->job.posted.length);
    uct_xrcinline_shm_job_call(peer);
    uct_xrcinline_shm_job_start(ep, uct_xrcinline_shm_job_step_request, comp);
}

int uct_xrcinline_shm_job_cancel(uct_xrcinline_shm_peer_t *peer)
{
    uct_xrcinline_shm_job_t *job = &peer->job;

    if ((job->mailbox == NULL) ||
        xi_socket_is_inherited(&peer->iface->socket)) {
        /* It is between two rounds, or not ours, or the peer has failed. */
    } else if (job->step == uct_xrcinline_shm_job_step_request) {
        uct_xrcinline_shm_job_leave_mailbox(peer, XI_MAILBOX_ORPHAN);
    } else if (!uct_xrcinline_shm_job_withdraw(
                       peer, xi_mailbox_status(job->mailbox))) {
        while (xi_mailbox_claim_chunk(job->mailbox, 0)) {
        }
        return 0;
    }

    uct_xrcinline_shm_job_end(peer, UCS_ERR_CANCELED);
    return 1;
}

void uct_xrcinline_shm_job_abandon(uct_xrcinline_shm_peer_t *peer)
{
    ucs_time_t deadline = ucs_get_time() + peer->iface->super.linger;

    while (!uct_xrcinline_shm_job_cancel(peer)) {
        if (ucs_get_time() >= deadline) {
            ucs_warn("xrcinline: an endpoint is destroyed while its peer is "
                     "stopped in a copy, which it may yet finish: flush first, "
                     "or raise UCX_XRCINLINE_LINGER");
            uct_xrcinline_shm_job_leave_mailbox(peer, XI_MAILBOX_ORPHAN);
        } else {
            usleep(UCT_XRCINLINE_SHM_JOB_NAP_USEC);
            uct_xrcinline_shm_peer_stalled(peer);
        }
    }
}

int uct_xrcinline_shm_job_has_news(const uct_xrcinline_shm_peer_t *peer)
{
    const uct_xrcinline_shm_job_t *job = &peer->job;

    if (peer->super.failure != UCS_OK) {
        return 1;
    }
    return (job->mailbox != NULL) ?
                   (xi_mailbox_status(job->mailbox) != job->seen) :
                   (uct_xrcinline_shm_job_find_mailbox(
                            peer, job->posted.kind) != NULL);
}

int uct_xrcinline_shm_job_progress(uct_xrcinline_shm_peer_t *peer)
{
    uint64_t     before = peer->job.seen;
    ucs_status_t status = peer->super.failure;

    if (status == UCS_OK) {
        status = peer->job.step(peer);
    }

    if (status != UCS_INPROGRESS) {
        uct_xrcinline_shm_job_end(peer, status);
        return 1;
    }
    if (peer->job.seen != before) {
        return 1;
    }

    uct_xrcinline_shm_peer_stalled(peer);
    return peer->super.failure != UCS_OK;
}
