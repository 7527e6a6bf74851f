/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "serve.h"

#include <uct/ib/xrcinline/memory/md/region.h>

#include <queue/atomic.h>

static uct_xrcinline_shm_initiator_t *
uct_xrcinline_shm_serve_initiator(uct_xrcinline_shm_iface_t *iface,
                                  const xi_job_t            *job)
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
                                               xi_desk_t                 *desk,
                                               const xi_job_t            *job,
                                               char *memory)
{
    uct_xrcinline_shm_initiator_t *initiator =
            uct_xrcinline_shm_serve_initiator(iface, job);
    uint64_t chunk = job->shared.chunk_size;
    uint64_t end   = job->length, start;
    int      ret;

    while (initiator->may_copy && (chunk > 0) && (end > 0) &&
           xi_desk_claim_chunk(desk, 1)) {
        start = (end - 1) / chunk * chunk;
        ret   = xi_process_copy_one(
                  &initiator->process, job->kind == XI_JOB_SHARED_GET,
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
static uint64_t uct_xrcinline_shm_serve_ring(xi_desk_t      *desk,
                                             const xi_job_t *job, char *memory,
                                             char *buffer, uint64_t served)
{
    uint64_t most   = ucs_min(job->length, served + XI_DESK_BUFFER_SIZE);
    int      is_put = (job->kind == XI_JOB_PUT);
    uint64_t end, size;
    char    *slot;

    for (;;) {
        end = xi_desk_limit(desk);
        if (served >= ucs_min(end, most)) {
            return served;
        }
        size = xi_desk_piece(served, ucs_min(end, most));
        slot = buffer + (served % XI_DESK_BUFFER_SIZE);
        memcpy(is_put ? (memory + served) : slot,
               is_put ? slot : (memory + served), size);
        served += size;
        if (served < most) {
            xi_desk_set_status(desk, XI_DESK_BUSY, served);
        }
    }
}

static int
uct_xrcinline_shm_serve_is_sound(const xi_job_t *job, const char *buffer)
{
    if (job->kind == XI_JOB_ATOMIC) {
        return ((job->length == sizeof(uint32_t)) ||
                (job->length == sizeof(uint64_t))) &&
               ((job->address % job->length) == 0) &&
               (job->atomic.op < XI_ATOMIC_NUM_OPS);
    }
    return (job->kind < XI_JOB_ATOMIC) &&
           (!xi_job_needs_buffer(job->kind) || (buffer != NULL));
}

/* The job is read once, since the initiator could change it after the check. */
static void uct_xrcinline_shm_serve_job(uct_xrcinline_shm_iface_t *iface,
                                        xi_desk_t *desk, uint64_t served)
{
    uct_xrcinline_shm_md_t *md  = uct_xrcinline_shm_md(iface->super.super.md);
    xi_job_t                job = *(const volatile xi_job_t *)&desk->job;
    char *buffer = xi_layout_desk_buffer(&iface->rxq.layout, desk);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): keys have integers */
    char                       *memory = (char *)job.address;
    xi_desk_state_t             state  = XI_DESK_DONE;
    uct_xrcinline_shm_region_t *region;

    region = uct_xrcinline_shm_serve_is_sound(&job, buffer) ?
                     uct_xrcinline_shm_region_begin_service(md, &job) :
                     NULL;
    if (region == NULL) {
        xi_desk_set_status(desk, XI_DESK_BAD_KEY, 0);
        return;
    }

    if (job.kind == XI_JOB_ATOMIC) {
        xi_atomic_apply(memory, job.length, job.atomic.op, job.atomic.operand,
                        job.atomic.compare, &desk->old_value);
        served = job.length;
    } else if (job.kind >= XI_JOB_SHARED_PUT) {
        served = uct_xrcinline_shm_serve_shared(iface, desk, &job, memory);
    } else {
        served = uct_xrcinline_shm_serve_ring(desk, &job, memory, buffer,
                                              served);
        state  = (served >= job.length) ? XI_DESK_DONE : XI_DESK_POSTED;
    }

    xi_desk_set_status(desk, state, served);
    uct_xrcinline_shm_region_end_service(md, region);
}

unsigned uct_xrcinline_shm_serve_chores(uct_xrcinline_shm_iface_t *iface)
{
    uint64_t   chores = xi_rxq_chores(&iface->rxq);
    unsigned   count  = 0;
    uint32_t   desks;
    uint64_t   status;
    xi_desk_t *desk;

    for (desks = (uint32_t)chores; desks != 0; desks &= desks - 1) {
        desk   = &iface->rxq.layout.desks[__builtin_ctz(desks)];
        status = xi_desk_status(desk);
        if (xi_desk_has_work(desk, status) &&
            xi_desk_take_job(desk, status, XI_DESK_BUSY)) {
            uct_xrcinline_shm_serve_job(iface, desk, xi_status_served(status));
            iface->rxq.served_desks |= desks & -desks;
            iface->has_news = 1;
            ++iface->num_served;
            ++count;
        }
    }

    /* There is no fence after the news, so this call may miss a sender that is
     * just falling asleep. The next one will not. */
    if (iface->has_news &&
        ((xi_rxq_chores(&iface->rxq) >> XI_DOORBELL_MAX_DESKS) != 0)) {
        iface->has_news = 0;
        xi_rxq_wake_waiters(&iface->rxq, &iface->port);
    }
    return count;
}
