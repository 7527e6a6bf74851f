/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "zcopy.h"

#include "access.h"
#include <uct/ib/xrcinline/memory/rma/transfer.h>

#include <uct/base/uct_iov.inl>

static UCS_F_NOINLINE ucs_status_t uct_xrcinline_shm_zcopy_any(
        uct_xrcinline_shm_ep_t *ep, const uct_iov_t *iov, size_t iovcnt,
        uint64_t address, uct_xrcinline_shm_key_t *key, uct_completion_t *comp,
        int is_put)
{
    uct_xrcinline_shm_access_t access = { .key     = key,
                                          .address = address,
                                          .length  = uct_iov_total_length(
                                                   iov, iovcnt),
                                          .is_write = is_put };
    ucs_status_t               status;

    if (ucs_unlikely(iovcnt > UCT_XRCINLINE_SHM_MAX_IOV)) {
        return uct_xrcinline_ep_too_large("iovcnt", iovcnt,
                                          UCT_XRCINLINE_SHM_MAX_IOV);
    }
    if (ucs_unlikely(access.length == 0)) {
        return UCS_OK;
    }

    status = (is_put || (iovcnt > 1)) ?
                     uct_xrcinline_shm_access_begin(ep, &access) :
                     uct_xrcinline_shm_access_begin_block(
                             ep, &access,
                             &(uct_xrcinline_shm_block_t){
                                     uct_xrcinline_shm_request_unpack,
                                     iov->buffer, comp });
    if (status != UCS_OK) {
        return status;
    }

    status = uct_xrcinline_shm_transfer_start(
            &uct_xrcinline_shm_ep_peer(ep)->op, &access, iov, iovcnt);
    if (access.length <= XI_BURST_MAX_BLOCK) {
        uct_xrcinline_shm_stride_note_end(
                &uct_xrcinline_shm_ep_peer(ep)->target.stride);
    }
    return uct_xrcinline_shm_access_end(ep, &access, status,
                                        UCT_XRCINLINE_SHM_NEED_TURN, comp);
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

    uct_xrcinline_shm_access_count(ep, key, length);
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
