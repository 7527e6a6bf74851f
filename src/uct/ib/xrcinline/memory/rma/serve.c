/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "serve.h"

#include <uct/ib/xrcinline/memory/md/region.h>

#include <queue/atomic.h>

static uct_xrcinline_shm_initiator_t *
uct_xrcinline_shm_serve_initiator(uct_xrcinline_shm_iface_t *iface,
                                  const xi_command_t        *job)
{
    uct_xrcinline_shm_initiator_t *known =
            &iface->initiators[(job->shared.process_id >> 1) %
                               UCT_XRCINLINE_SHM_NUM_INITIATORS];

    if ((known->process.id != job->shared.process_id) ||
        (known->process.pid != job->shared.pid)) {
        *known = (uct_xrcinline_shm_initiator_t){
            { job->shared.pid, job->shared.process_id, job->shared.id_address,
              0 },
            iface->copy != UCT_XRCINLINE_COPY_RING
        };
    }
    return known;
}

/* Copy chunks from the back. One that fails is left to the initiator. */
static uint64_t uct_xrcinline_shm_serve_shared(uct_xrcinline_shm_iface_t *iface,
                                               xi_mailbox_t       *mailbox,
                                               const xi_command_t *job,
                                               char               *memory)
{
    uct_xrcinline_shm_initiator_t *initiator =
            uct_xrcinline_shm_serve_initiator(iface, job);
    uint64_t chunk = job->shared.chunk_size;
    uint64_t end   = job->length, start;
    int      ret;

    while (initiator->may_copy && (chunk > 0) && (end > 0) &&
           xi_mailbox_claim_chunk(mailbox, 1)) {
        start = (end - 1) / chunk * chunk;
        ret   = xi_process_copy_one(
                  &initiator->process, job->kind == XI_COMMAND_SHARED_GET,
                  memory + start, job->shared.address + start, end - start);
        if (ret != 0) {
            initiator->may_copy = (ret == -EFAULT);
            break;
        }
        end = start;
    }
    return job->length - end;
}

/* One buffer's worth at most, so that other work gets its turn */
static uint64_t
uct_xrcinline_shm_serve_ring(xi_mailbox_t *mailbox, const xi_command_t *job,
                             char *memory, char *buffer, uint64_t served)
{
    uint64_t most   = ucs_min(job->length, served + XI_MAILBOX_BUFFER_SIZE);
    int      is_put = (job->kind == XI_COMMAND_PUT);
    uint64_t end, size;
    char    *slot;

    for (;;) {
        end = xi_mailbox_limit(mailbox);
        if (served >= ucs_min(end, most)) {
            return served;
        }
        size = xi_mailbox_piece(served, ucs_min(end, most));
        slot = buffer + (served % XI_MAILBOX_BUFFER_SIZE);
        memcpy(is_put ? (memory + served) : slot,
               is_put ? slot : (memory + served), size);
        served += size;
        if (served < most) {
            xi_mailbox_set_status(mailbox, XI_MAILBOX_BUSY, served);
        }
    }
}

static int
uct_xrcinline_shm_serve_is_sound(const xi_command_t *job, const char *buffer)
{
    if (job->kind == XI_COMMAND_ATOMIC) {
        return ((job->length == sizeof(uint32_t)) ||
                (job->length == sizeof(uint64_t))) &&
               ((job->address % job->length) == 0) &&
               (job->atomic.op < XI_ATOMIC_NUM_OPS);
    }
    return (job->kind < XI_COMMAND_ATOMIC) &&
           (!xi_command_needs_buffer(job->kind) || (buffer != NULL));
}

/* The job is read once, since the initiator could change it after the check. */
static void uct_xrcinline_shm_serve_job(uct_xrcinline_shm_iface_t *iface,
                                        xi_mailbox_t *mailbox, uint64_t served)
{
    uct_xrcinline_shm_md_t *md  = uct_xrcinline_shm_md(iface->super.super.md);
    xi_command_t            job = *(const volatile xi_command_t *)&mailbox->job;
    char *buffer = xi_layout_mailbox_buffer(&iface->rxq.layout, mailbox);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): keys have integers */
    char                       *memory = (char *)job.address;
    xi_mailbox_state_t          state  = XI_MAILBOX_DONE;
    uct_xrcinline_shm_region_t *region;

    region = uct_xrcinline_shm_serve_is_sound(&job, buffer) ?
                     uct_xrcinline_shm_region_begin_service(md, &job) :
                     NULL;
    if (region == NULL) {
        xi_mailbox_set_status(mailbox, XI_MAILBOX_BAD_KEY, 0);
        return;
    }

    if (job.kind == XI_COMMAND_ATOMIC) {
        xi_atomic_apply(memory, job.length, job.atomic.op, job.atomic.operand,
                        job.atomic.compare, &mailbox->old_value);
        served = job.length;
    } else if (job.kind >= XI_COMMAND_SHARED_PUT) {
        served = uct_xrcinline_shm_serve_shared(iface, mailbox, &job, memory);
    } else {
        served = uct_xrcinline_shm_serve_ring(mailbox, &job, memory, buffer,
                                              served);
        state  = (served >= job.length) ? XI_MAILBOX_DONE : XI_MAILBOX_POSTED;
    }

    xi_mailbox_set_status(mailbox, state, served);
    uct_xrcinline_shm_region_end_service(md, region);
}

unsigned uct_xrcinline_shm_serve_service(uct_xrcinline_shm_iface_t *iface)
{
    uint64_t      service = xi_rxq_service(&iface->rxq);
    unsigned      count   = 0;
    uint32_t      mailboxes;
    uint64_t      status;
    xi_mailbox_t *mailbox;

    for (mailboxes = (uint32_t)service; mailboxes != 0;
         mailboxes &= mailboxes - 1) {
        mailbox = &iface->rxq.layout.mailboxes[__builtin_ctz(mailboxes)];
        status  = xi_mailbox_status(mailbox);
        if (xi_mailbox_has_work(mailbox, status) &&
            xi_mailbox_take_job(mailbox, status, XI_MAILBOX_BUSY)) {
            uct_xrcinline_shm_serve_job(iface, mailbox,
                                        xi_mailbox_status_served(status));
            iface->rxq.served_mailboxes |= mailboxes & -mailboxes;
            iface->has_news = 1;
            ++iface->num_served;
            ++count;
        }
    }

    /* There is no fence after the news, so this call may miss a sender that is
     * just falling asleep. The next one will not. */
    if (iface->has_news &&
        ((xi_rxq_service(&iface->rxq) >> XI_DOORBELL_MAX_MAILBOXES) != 0)) {
        iface->has_news = 0;
        xi_rxq_wake_waiters(&iface->rxq, &iface->socket);
    }
    return count;
}
