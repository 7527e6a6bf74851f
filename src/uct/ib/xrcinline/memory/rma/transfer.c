/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "transfer.h"

#include <ucs/sys/sys.h>

#include <inttypes.h>

/* Bounds what the peer does for us in one progress call */
#define UCT_XRCINLINE_SHM_MAX_ROUND (4 * UCS_MBYTE)

/* Long enough to hide a system call, and short enough to end together */
#define UCT_XRCINLINE_SHM_MAX_CHUNK   (128 * UCS_KBYTE)
#define UCT_XRCINLINE_SHM_CHUNK_ALIGN 4096

/* About what we copy before the peer has seen the job */
#define UCT_XRCINLINE_SHM_HEAD_START 4096

/* A peer that leaves the ring alone for this long has other work. */
#define UCT_XRCINLINE_SHM_PATIENCE_SEC 30e-6

/* Turn the result of a copy across processes into a status. */
static ucs_status_t
uct_xrcinline_shm_transfer_judge(uct_xrcinline_shm_peer_t *peer, int ret,
                                 int is_put, uint64_t address, size_t length)
{
    uct_xrcinline_shm_iface_t *iface = peer->iface;

    if (ucs_likely(ret == 0)) {
        return UCS_OK;
    }

    if (ret == -EFAULT) {
        ucs_error("xrcinline: cannot copy %zu bytes %s the peer's 0x%" PRIx64
                  ": check that both buffers are mapped, and the destination "
                  "writable",
                  length, is_put ? "to" : "from", address);
        return UCS_ERR_INVALID_ADDR;
    }

    /* If the peer has ended, its mailboxes will show that. */
    peer->may_copy = 0;
    if (!iface->saw_denial &&
        !xi_socket_is_gone(&iface->socket, peer->socket.id)) {
        iface->saw_denial = 1;
        ucs_diag("xrcinline: cannot copy across processes (%s), so peers will "
                 "help through shared memory; to change that, allow ptrace "
                 "between them",
                 strerror(-ret));
    }
    return UCS_ERR_UNSUPPORTED;
}

ucs_status_t uct_xrcinline_shm_transfer_alone(uct_xrcinline_shm_peer_t *peer,
                                              int is_put, struct iovec *iov,
                                              unsigned count, uint64_t address,
                                              size_t length)
{
    ucs_status_t status = UCS_ERR_UNSUPPORTED;

    switch (uct_xrcinline_shm_job_enter(peer)) {
    case UCT_XRCINLINE_SHM_PERMIT_IN:
        if (peer->may_copy) {
            status = uct_xrcinline_shm_transfer_judge(
                    peer,
                    xi_process_copy(&peer->process, is_put, iov, count, address,
                                    length),
                    is_put, address, length);
        }
        uct_xrcinline_shm_permit_leave(&peer->job.permit);
        return status;
    case UCT_XRCINLINE_SHM_PERMIT_ASK:
        return status;
    default:
        return uct_xrcinline_shm_job_refused(peer);
    }
}

static char *
uct_xrcinline_shm_transfer_local(const uct_xrcinline_shm_job_t *job)
{
    return job->iov[job->iov_index].iov_base;
}

static void
uct_xrcinline_shm_transfer_advance(uct_xrcinline_shm_job_t *job, size_t length)
{
    struct iovec *entry = &job->iov[job->iov_index];

    if (job->skip > 0) {
        job->hole -= length;
        if (job->hole == 0) {
            length += job->skip;
            job->skip = 0;
        }
    }

    job->address += length;
    entry->iov_base = (char *)entry->iov_base + length;
    entry->iov_len -= length;
    job->iov_index += (entry->iov_len == 0);
}

/* Our own copy of part of a round. Returns 0 or a negative errno. */
static int uct_xrcinline_shm_transfer_copy_part(uct_xrcinline_shm_peer_t *peer,
                                                size_t offset, size_t length)
{
    uct_xrcinline_shm_job_t *job = &peer->job;
    char *local = uct_xrcinline_shm_transfer_local(job) + offset;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): keys have integers */
    char *mapped = (char *)(job->address + offset + job->shift);

    if (job->mapping == NULL) {
        return xi_process_copy_one(&peer->process, job->is_put, local,
                                   job->address + offset, length);
    }

    memcpy(job->is_put ? mapped : local, job->is_put ? local : mapped, length);
    return 0;
}

static uct_xrcinline_shm_choice_t *
uct_xrcinline_shm_round_choice(uct_xrcinline_shm_peer_t *peer)
{
    return uct_xrcinline_shm_choice_for(
            peer->choices[peer->job.mapping != NULL], peer->job.posted.length);
}

static void uct_xrcinline_shm_round_note(uct_xrcinline_shm_peer_t *peer)
{
    uct_xrcinline_shm_job_t *job = &peer->job;

    if (job->posted.length >= UCT_XRCINLINE_SHM_CHOICE_MIN_SIZE) {
        uct_xrcinline_shm_choice_note(uct_xrcinline_shm_round_choice(peer),
                                      job->way, job->posted.length,
                                      ucs_get_time() - job->started);
    }
}

/* Post the round, and copy chunks from its front until none is left. A copy
 * that fails leaves a hole, and is tried again to report it. */
static void uct_xrcinline_shm_shared_begin(uct_xrcinline_shm_peer_t *peer)
{
    uct_xrcinline_shm_job_t *job    = &peer->job;
    size_t                   length = job->posted.length;
    size_t                   chunk =
            ucs_min(xi_align_up((length / 2) + UCT_XRCINLINE_SHM_HEAD_START,
                                UCT_XRCINLINE_SHM_CHUNK_ALIGN),
                    UCT_XRCINLINE_SHM_MAX_CHUNK);
    size_t size;
    int    ret = 0;

    job->posted.shared.address =
            (uintptr_t)uct_xrcinline_shm_transfer_local(job);
    job->posted.shared.process_id = *xi_process_id();
    job->posted.shared.id_address = (uintptr_t)xi_process_id();
    job->posted.shared.pid        = peer->own_pid;
    job->posted.shared.chunk_size = chunk;
    xi_mailbox_set_chunks(job->mailbox, ucs_div_round_up(length, chunk));
    uct_xrcinline_shm_job_post(peer, length);

    while (xi_mailbox_claim_chunk(job->mailbox, 0)) {
        size = ucs_min(chunk, length - job->moved);
        if (ret == 0) {
            ret = uct_xrcinline_shm_transfer_copy_part(peer, job->moved, size);
            job->moved += (ret == 0) ? size : 0;
        }
    }
}

static ucs_status_t
uct_xrcinline_shm_shared_step(uct_xrcinline_shm_peer_t *peer)
{
    uct_xrcinline_shm_job_t *job    = &peer->job;
    size_t                   length = job->posted.length;
    xi_mailbox_state_t       state;
    size_t                   served;

    do {
        job->seen = xi_mailbox_status(job->mailbox);
        state     = xi_mailbox_status_state(job->seen);
        if (state == XI_MAILBOX_BUSY) {
            return UCS_INPROGRESS;
        }
    } while (!uct_xrcinline_shm_job_withdraw(peer, job->seen));

    if (state == XI_MAILBOX_BAD_KEY) {
        return uct_xrcinline_shm_job_refused(peer);
    }

    served = ucs_min(xi_mailbox_status_served(job->seen), length - job->moved);
    uct_xrcinline_shm_help_note(&peer->help, served, length);
    if (job->moved + served == length) {
        uct_xrcinline_shm_round_note(peer);
        uct_xrcinline_shm_transfer_advance(job, length);
    } else {
        uct_xrcinline_shm_transfer_advance(job, job->moved);
        job->hole     = length - job->moved - served;
        job->skip     = served;
        job->is_alone = 1;
    }
    return UCS_OK;
}

/* Copy our side of the ring as far as the peer's allows. */
static void
uct_xrcinline_shm_ring_move(uct_xrcinline_shm_job_t *job, size_t served)
{
    size_t length = job->posted.length;
    size_t end    = job->is_put ?
                            ucs_min(length, served + XI_MAILBOX_BUFFER_SIZE) :
                            served;
    char  *slot, *local;
    size_t size;

    while (job->moved < end) {
        size  = xi_mailbox_piece(job->moved, end);
        slot  = job->buffer + (job->moved % XI_MAILBOX_BUFFER_SIZE);
        local = uct_xrcinline_shm_transfer_local(job) + job->moved;
        memcpy(job->is_put ? slot : local, job->is_put ? local : slot, size);
        job->moved += size;
        xi_mailbox_set_limit(
                job->mailbox,
                job->is_put ?
                        job->moved :
                        ucs_min(length, job->moved + XI_MAILBOX_BUFFER_SIZE));
    }
}

static void uct_xrcinline_shm_ring_begin(uct_xrcinline_shm_peer_t *peer)
{
    uct_xrcinline_shm_job_t *job = &peer->job;

    uct_xrcinline_shm_job_post(
            peer, job->is_put ?
                          0 :
                          ucs_min(job->posted.length, XI_MAILBOX_BUFFER_SIZE));
    uct_xrcinline_shm_ring_move(job, 0);
    uct_xrcinline_shm_job_call(peer);
    job->heard      = job->may_copy ? ucs_get_time() : 0;
    job->num_served = peer->iface->num_served;
}

static ucs_status_t uct_xrcinline_shm_ring_step(uct_xrcinline_shm_peer_t *peer)
{
    uct_xrcinline_shm_job_t *job    = &peer->job;
    size_t                   length = job->posted.length;
    uint64_t                 status = xi_mailbox_status(job->mailbox);
    size_t served  = ucs_min(xi_mailbox_status_served(status), length);
    size_t before  = job->moved;
    int    is_news = (status != job->seen);

    job->seen = status;
    if (xi_mailbox_status_state(status) > XI_MAILBOX_DONE) {
        uct_xrcinline_shm_job_withdraw(peer, status);
        return uct_xrcinline_shm_job_refused(peer);
    }

    uct_xrcinline_shm_ring_move(job, served);
    if (served == length) {
        if (!uct_xrcinline_shm_job_withdraw(peer, status)) {
            return UCS_INPROGRESS;
        }
        if (peer->iface->num_served != job->num_served) {
            /* Transfers go both ways, so neither core is spare. */
            uct_xrcinline_shm_help_note(&peer->help, 0, length);
        }
        uct_xrcinline_shm_round_note(peer);
        uct_xrcinline_shm_transfer_advance(job, length);
        return UCS_OK;
    }

    if (job->moved != before) {
        uct_xrcinline_shm_job_call(peer);
    }
    if (job->heard == 0) {
        return UCS_INPROGRESS;
    }
    if (is_news) {
        job->heard = ucs_get_time();
    } else if ((ucs_get_time() - job->heard >
                ucs_time_from_sec(UCT_XRCINLINE_SHM_PATIENCE_SEC)) &&
               uct_xrcinline_shm_job_withdraw(peer, status)) {
        uct_xrcinline_shm_help_note(&peer->help, 0, length);
        uct_xrcinline_shm_transfer_advance(job, served);
        return UCS_OK;
    }
    return UCS_INPROGRESS;
}

/* Returns 0 if we should do this round alone. */
static int uct_xrcinline_shm_round_choose(uct_xrcinline_shm_peer_t *peer)
{
    uct_xrcinline_shm_job_t *job     = &peer->job;
    uct_xrcinline_copy_t     setting = peer->iface->copy;

    job->way = UCT_XRCINLINE_SHM_WAY_PLAIN;
    if (!job->may_copy) {
        return 1;
    }
    if (job->is_alone ||
        (job->posted.length < UCT_XRCINLINE_SHM_CHOICE_MIN_SIZE) ||
        (setting == UCT_XRCINLINE_COPY_ALONE)) {
        return 0;
    }

    if ((setting != UCT_XRCINLINE_COPY_SHARED) &&
        uct_xrcinline_shm_help_is_idle(&peer->help)) {
        job->way = uct_xrcinline_shm_choice_next(
                uct_xrcinline_shm_round_choice(peer));
    } else if ((setting == UCT_XRCINLINE_COPY_SHARED) ||
               uct_xrcinline_shm_help_is_worth_asking(&peer->help)) {
        job->way = UCT_XRCINLINE_SHM_WAY_SHARED;
    } else {
        return 0;
    }
    return (job->mapping == NULL) || (job->way == UCT_XRCINLINE_SHM_WAY_SHARED);
}

static xi_command_kind_t
uct_xrcinline_shm_round_kind(const uct_xrcinline_shm_job_t *job)
{
    if (job->way == UCT_XRCINLINE_SHM_WAY_SHARED) {
        return job->is_put ? XI_COMMAND_SHARED_PUT : XI_COMMAND_SHARED_GET;
    }
    return job->is_put ? XI_COMMAND_PUT : XI_COMMAND_GET;
}

static ucs_status_t
uct_xrcinline_shm_round_begin(uct_xrcinline_shm_peer_t *peer)
{
    uct_xrcinline_shm_job_t *job = &peer->job;
    size_t                   left =
            (job->skip > 0) ? job->hole : job->iov[job->iov_index].iov_len;
    ucs_status_t status;

    job->posted.address = job->address;
    job->posted.length  = ucs_min(left, UCT_XRCINLINE_SHM_MAX_ROUND);
    job->moved          = 0;
    job->heard          = 0;
    job->started        = ucs_get_time();

    if (uct_xrcinline_shm_round_choose(peer) &&
        uct_xrcinline_shm_job_take_mailbox(peer,
                                           uct_xrcinline_shm_round_kind(job))) {
        if (job->way == UCT_XRCINLINE_SHM_WAY_SHARED) {
            uct_xrcinline_shm_shared_begin(peer);
        } else {
            uct_xrcinline_shm_ring_begin(peer);
        }
        return UCS_OK;
    }

    job->is_alone = 0;
    if (!job->may_copy) {
        return UCS_INPROGRESS;
    }

    status = uct_xrcinline_shm_transfer_judge(
            peer,
            uct_xrcinline_shm_transfer_copy_part(peer, 0, job->posted.length),
            job->is_put, job->address, job->posted.length);
    if (status == UCS_OK) {
        if ((job->mapping != NULL) &&
            (job->way == UCT_XRCINLINE_SHM_WAY_PLAIN)) {
            uct_xrcinline_shm_round_note(peer);
        }
        uct_xrcinline_shm_transfer_advance(job, job->posted.length);
    }
    return (status == UCS_ERR_UNSUPPORTED) ? UCS_OK : status;
}

/* All our own copies of a round are made as it begins. */
static ucs_status_t
uct_xrcinline_shm_round_enter(uct_xrcinline_shm_peer_t *peer)
{
    uct_xrcinline_shm_permit_result_t result =
            uct_xrcinline_shm_job_enter(peer);
    ucs_status_t status;

    if (result == UCT_XRCINLINE_SHM_PERMIT_REVOKED) {
        return uct_xrcinline_shm_job_refused(peer);
    }

    peer->job.may_copy = (peer->may_copy || (peer->job.mapping != NULL)) &&
                         (result == UCT_XRCINLINE_SHM_PERMIT_IN);
    status = uct_xrcinline_shm_round_begin(peer);
    uct_xrcinline_shm_permit_leave(&peer->job.permit);
    return status;
}

static ucs_status_t
uct_xrcinline_shm_transfer_step(uct_xrcinline_shm_peer_t *peer)
{
    uct_xrcinline_shm_job_t *job    = &peer->job;
    ucs_status_t             status = UCS_OK;

    while ((status == UCS_OK) && (job->iov_index < job->iov_count)) {
        status = (job->mailbox == NULL) ? uct_xrcinline_shm_round_enter(peer) :
                 (job->way == UCT_XRCINLINE_SHM_WAY_SHARED) ?
                                          uct_xrcinline_shm_shared_step(peer) :
                                          uct_xrcinline_shm_ring_step(peer);
    }
    return status;
}

ucs_status_t uct_xrcinline_shm_transfer_start(uct_xrcinline_shm_ep_t *ep,
                                              size_t                  length,
                                              uct_completion_t       *comp)
{
    uct_xrcinline_shm_peer_t *peer     = uct_xrcinline_shm_ep_peer(ep);
    uct_xrcinline_counters_t *counters = &peer->iface->super.counters;
    struct iovec              iov[UCT_XRCINLINE_SHM_MAX_IOV];
    uct_xrcinline_shm_job_t  *job    = &peer->job;
    ucs_status_t              status = UCS_ERR_UNSUPPORTED;

    /* A short list goes in one system call. */
    if (length < UCT_XRCINLINE_SHM_CHOICE_MIN_SIZE) {
        memcpy(iov, job->iov, job->iov_count * sizeof(*iov));
        status = uct_xrcinline_shm_transfer_alone(
                peer, job->is_put, iov, job->iov_count, job->address, length);
    }

    if (status == UCS_ERR_UNSUPPORTED) {
        job->iov_index = 0;
        job->skip      = 0;
        job->is_alone  = 0;
        status         = uct_xrcinline_shm_transfer_step(peer);
    }

    ++*((peer->may_copy || (job->mapping != NULL)) ? &counters->zcopy_ops :
                                                     &counters->bounce_ops);
    if (status == UCS_INPROGRESS) {
        uct_xrcinline_shm_job_start(ep, uct_xrcinline_shm_transfer_step, comp);
    }
    return status;
}
