/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "zcopy.h"

#include "access.h"
#include <uct/ib/xrcinline/memory/rma/transfer.h>

#include <uct/base/uct_iov.inl>

static void uct_xrcinline_shm_zcopy_copy_list(const uct_iov_t *iov,
                                              size_t iovcnt, char *remote,
                                              int is_put)
{
    size_t length, i;

    for (i = 0; i < iovcnt; remote += length, ++i) {
        length = uct_iov_get_length(&iov[i]);
        if (length > 0) {
            memcpy(is_put ? remote : iov[i].buffer,
                   is_put ? iov[i].buffer : remote, length);
        }
    }
}

/* The key is NULL for private memory. */
static ucs_status_t
uct_xrcinline_shm_zcopy_transfer(uct_xrcinline_shm_ep_t *ep,
                                 const uct_iov_t *iov, size_t iovcnt,
                                 const uct_xrcinline_shm_key_t *mapped,
                                 uct_completion_t *comp, int is_put)
{
    uct_xrcinline_shm_job_t *job = &uct_xrcinline_shm_ep_peer(ep)->job;
    size_t                   i;

    uct_xrcinline_shm_mapping_replace(
            &job->mapping, (mapped != NULL) ? mapped->mapping : NULL);
    job->shift     = (mapped != NULL) ? mapped->shift : 0;
    job->is_put    = is_put;
    job->address   = job->posted.address;
    job->iov_count = 0;
    for (i = 0; i < iovcnt; ++i) {
        job->iov[job->iov_count] =
                (struct iovec){ iov[i].buffer, uct_iov_get_length(&iov[i]) };
        job->iov_count += (job->iov[job->iov_count].iov_len > 0);
    }
    return uct_xrcinline_shm_transfer_start(ep, job->posted.length, comp);
}

static int
uct_xrcinline_shm_zcopy_may_get_help(const uct_xrcinline_shm_ep_t  *ep,
                                     const uct_xrcinline_shm_key_t *key,
                                     size_t                         length)
{
    const uct_xrcinline_shm_peer_t *peer = uct_xrcinline_shm_ep_peer(ep);

    return (length >= UCT_XRCINLINE_SHM_MIN_SHARED_MAPPED) &&
           (key->mapping != NULL) && uct_xrcinline_shm_peer_is_attached(peer) &&
           (key->process_id == peer->process.id) &&
           (peer->iface->copy != UCT_XRCINLINE_COPY_RING);
}

static UCS_F_NOINLINE ucs_status_t uct_xrcinline_shm_zcopy_any(
        uct_xrcinline_shm_ep_t *ep, const uct_iov_t *iov, size_t iovcnt,
        uint64_t address, uct_xrcinline_shm_key_t *key, uct_completion_t *comp,
        int is_put)
{
    size_t       length = uct_iov_total_length(iov, iovcnt);
    ucs_status_t status;

    if (ucs_unlikely(iovcnt > UCT_XRCINLINE_SHM_MAX_IOV)) {
        return uct_xrcinline_ep_too_large("iovcnt", iovcnt,
                                          UCT_XRCINLINE_SHM_MAX_IOV);
    }
    if (ucs_unlikely(length == 0)) {
        return UCS_OK;
    }

    switch (uct_xrcinline_shm_access_begin(ep, key, address, length, &status)) {
    case UCT_XRCINLINE_SHM_REACH_DIRECT:
        if (uct_xrcinline_shm_zcopy_may_get_help(ep, key, length)) {
            uct_xrcinline_shm_permit_leave(
                    &uct_xrcinline_shm_ep_peer(ep)->job.permit);
            return uct_xrcinline_shm_zcopy_transfer(ep, iov, iovcnt, key, comp,
                                                    is_put);
        }
        uct_xrcinline_shm_zcopy_copy_list(
                iov, iovcnt, uct_xrcinline_shm_key_pointer(key, address),
                is_put);
        return uct_xrcinline_shm_access_end(ep);
    case UCT_XRCINLINE_SHM_REACH_PRIVATE:
        return uct_xrcinline_shm_zcopy_transfer(ep, iov, iovcnt, NULL, comp,
                                                is_put);
    default:
        return status;
    }
}

static UCS_F_ALWAYS_INLINE ucs_status_t uct_xrcinline_shm_zcopy(
        uct_xrcinline_shm_ep_t *ep, const uct_iov_t *iov, size_t iovcnt,
        uint64_t address, uct_xrcinline_shm_key_t *key, uct_completion_t *comp,
        int is_put)
{
    size_t length = (iovcnt == 1) ? uct_iov_get_length(iov) : 0;
    char  *remote;

    if ((length - 1 >= UCT_XRCINLINE_SHM_MIN_SHARED_MAPPED - 1) ||
        !uct_xrcinline_shm_access_is_direct(ep, key, address, length)) {
        return uct_xrcinline_shm_zcopy_any(ep, iov, iovcnt, address, key, comp,
                                           is_put);
    }

    uct_xrcinline_shm_access_count(ep);
    remote = uct_xrcinline_shm_key_pointer(key, address);
    memcpy(is_put ? remote : iov->buffer, is_put ? iov->buffer : remote,
           length);
    return UCS_OK;
}

ucs_status_t uct_xrcinline_shm_ep_put_zcopy(uct_ep_h         tl_ep,
                                            const uct_iov_t *iov, size_t iovcnt,
                                            uint64_t address, uct_rkey_t rkey,
                                            uct_completion_t *comp)
{
    UCT_TL_EP_STAT_OP(&uct_xrcinline_shm_ep(tl_ep)->super.super, PUT, ZCOPY,
                      uct_iov_total_length(iov, iovcnt));
    return uct_xrcinline_shm_zcopy(uct_xrcinline_shm_ep(tl_ep), iov, iovcnt,
                                   address, uct_xrcinline_shm_key(rkey), comp,
                                   1);
}

ucs_status_t uct_xrcinline_shm_ep_get_zcopy(uct_ep_h         tl_ep,
                                            const uct_iov_t *iov, size_t iovcnt,
                                            uint64_t address, uct_rkey_t rkey,
                                            uct_completion_t *comp)
{
    UCT_TL_EP_STAT_OP(&uct_xrcinline_shm_ep(tl_ep)->super.super, GET, ZCOPY,
                      uct_iov_total_length(iov, iovcnt));
    return uct_xrcinline_shm_zcopy(uct_xrcinline_shm_ep(tl_ep), iov, iovcnt,
                                   address, uct_xrcinline_shm_key(rkey), comp,
                                   0);
}
