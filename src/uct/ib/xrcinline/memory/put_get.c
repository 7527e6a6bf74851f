/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "put_get.h"

#include "access.h"
#include "copy.h"
#include <uct/ib/xrcinline/memory/rma/transfer.h>

#include <ucs/debug/memtrack_int.h>

static UCS_F_ALWAYS_INLINE int
uct_xrcinline_shm_rma_is_tiny(const uct_xrcinline_shm_ep_t *ep,
                              uct_xrcinline_shm_key_t *key, uint64_t address,
                              size_t length)
{
    return ucs_likely(length - 1 < UCT_XRCINLINE_SHM_COPY_MAX_TINY) &&
           uct_xrcinline_shm_access_is_direct(ep, key, address, length);
}

static ucs_status_t
uct_xrcinline_shm_rma_copy_across(uct_xrcinline_shm_ep_t *ep, int is_put,
                                  void *buffer)
{
    uct_xrcinline_shm_peer_t *peer   = uct_xrcinline_shm_ep_peer(ep);
    const xi_command_t       *posted = &peer->job.posted;
    struct iovec              iov    = { buffer, posted->length };
    ucs_status_t              status;

    status = uct_xrcinline_shm_transfer_alone(peer, is_put, &iov, 1,
                                              posted->address, posted->length);
    if (status == UCS_OK) {
        uct_xrcinline_shm_access_count(ep);
    }
    return status;
}

/* Needs the access begun, on private memory. */
static ucs_status_t
uct_xrcinline_shm_rma_put_private(uct_xrcinline_shm_ep_t *ep,
                                  const void             *buffer)
{
    uct_xrcinline_shm_job_t *job = &uct_xrcinline_shm_ep_peer(ep)->job;
    ucs_status_t             status;

    status = uct_xrcinline_shm_rma_copy_across(ep, 1, (void *)buffer);
    if (status != UCS_ERR_UNSUPPORTED) {
        return status;
    }

    status = uct_xrcinline_shm_access_take_mailbox(ep, XI_COMMAND_PUT);
    if (status == UCS_OK) {
        memcpy(job->buffer, buffer, job->posted.length);
        uct_xrcinline_shm_job_request(ep, NULL, NULL, NULL);
    }
    return status;
}

static UCS_F_NOINLINE ucs_status_t uct_xrcinline_shm_rma_put(
        uct_xrcinline_shm_ep_t *ep, const void *buffer, size_t length,
        uint64_t address, uct_xrcinline_shm_key_t *key)
{
    ucs_status_t status;

    /* An empty put has no other use than to test the peer. */
    if (length == 0) {
        return uct_xrcinline_shm_ep_check(&ep->super.super.super, 0, NULL);
    }
    if (length > UCT_XRCINLINE_SHM_MAX_COPY) {
        return uct_xrcinline_ep_too_large("put_short length", length,
                                          UCT_XRCINLINE_SHM_MAX_COPY);
    }

    switch (uct_xrcinline_shm_access_begin(ep, key, address, length, &status)) {
    case UCT_XRCINLINE_SHM_REACH_DIRECT:
        memcpy(uct_xrcinline_shm_key_pointer(key, address), buffer, length);
        return uct_xrcinline_shm_access_end(ep);
    case UCT_XRCINLINE_SHM_REACH_PRIVATE:
        return uct_xrcinline_shm_rma_put_private(ep, buffer);
    default:
        return status;
    }
}

ucs_status_t uct_xrcinline_shm_ep_put_short(uct_ep_h tl_ep, const void *buffer,
                                            unsigned length, uint64_t address,
                                            uct_rkey_t rkey)
{
    uct_xrcinline_shm_ep_t  *ep  = uct_xrcinline_shm_ep(tl_ep);
    uct_xrcinline_shm_key_t *key = uct_xrcinline_shm_key(rkey);

    UCT_TL_EP_STAT_OP(&ep->super.super, PUT, SHORT, length);
    if (!uct_xrcinline_shm_rma_is_tiny(ep, key, address, length)) {
        return uct_xrcinline_shm_rma_put(ep, buffer, length, address, key);
    }

    uct_xrcinline_shm_access_count(ep);
    uct_xrcinline_shm_copy_word_or_tiny(
            uct_xrcinline_shm_key_pointer(key, address), buffer, length);
    return UCS_OK;
}

static UCS_F_NOINLINE ssize_t
uct_xrcinline_shm_rma_put_packed(uct_xrcinline_shm_ep_t *ep, size_t length,
                                 uint64_t address, uct_xrcinline_shm_key_t *key)
{
    ucs_status_t status = uct_xrcinline_shm_rma_put(
            ep, uct_xrcinline_shm_ep_iface(ep)->scratch, length, address, key);

    return (status == UCS_OK) ? (ssize_t)length : status;
}

/* The length is known only after the packing. So that goes straight to the
 * target only where the longest would still be within the key. */
ssize_t uct_xrcinline_shm_ep_put_bcopy(uct_ep_h            tl_ep,
                                       uct_pack_callback_t pack_cb, void *arg,
                                       uint64_t address, uct_rkey_t rkey)
{
    uct_xrcinline_shm_ep_t  *ep  = uct_xrcinline_shm_ep(tl_ep);
    uct_xrcinline_shm_key_t *key = uct_xrcinline_shm_key(rkey);
    uint64_t room = uct_xrcinline_shm_access_may_be_direct(ep, key) ?
                            uct_xrcinline_shm_key_direct_room(key, address) :
                            0;
    size_t   length;

    if (room >= UCT_XRCINLINE_SHM_MAX_COPY) {
        uct_xrcinline_shm_access_count(ep);
        length = pack_cb(uct_xrcinline_shm_key_pointer(key, address), arg);
        UCT_TL_EP_STAT_OP(&ep->super.super, PUT, BCOPY, length);
        return (ssize_t)length;
    }

    length = pack_cb(uct_xrcinline_shm_ep_iface(ep)->scratch, arg);
    UCT_TL_EP_STAT_OP(&ep->super.super, PUT, BCOPY, length);
    if (ucs_unlikely((length != sizeof(uint64_t)) || (room < length))) {
        return uct_xrcinline_shm_rma_put_packed(ep, length, address, key);
    }

    uct_xrcinline_shm_access_count(ep);
    memcpy(uct_xrcinline_shm_key_pointer(key, address),
           uct_xrcinline_shm_ep_iface(ep)->scratch, sizeof(uint64_t));
    return sizeof(uint64_t);
}

static void
uct_xrcinline_shm_rma_keep_fetched(void *arg, const void *data, size_t length)
{
    uct_xrcinline_shm_fetched_t *fetched = arg;

    memcpy(fetched->bytes, data, length);
    fetched->has_come = 1;
}

/* A short get has no completion. If the peer must serve it, it is refused until
 * the bytes have come, and the same call then gets them. */
static ucs_status_t
uct_xrcinline_shm_rma_get_short_served(uct_xrcinline_shm_ep_t *ep, void *buffer)
{
    const xi_command_t *wanted = &uct_xrcinline_shm_ep_peer(ep)->job.posted;
    uct_xrcinline_shm_fetched_t *fetched = ep->fetched;
    ucs_status_t                 status;

    if ((fetched != NULL) && fetched->has_come &&
        (fetched->address == wanted->address) &&
        (fetched->length == wanted->length) &&
        (fetched->serial == uct_xrcinline_shm_ep_peer(ep)->num_jobs)) {
        memcpy(buffer, fetched->bytes, fetched->length);
        fetched->has_come = 0;
        return UCS_OK;
    }

    fetched = ucs_realloc(fetched, sizeof(*fetched) + wanted->length,
                          "xrcinline short get");
    if (fetched == NULL) {
        return UCS_ERR_NO_MEMORY;
    }

    ep->fetched = fetched;
    *fetched    = (uct_xrcinline_shm_fetched_t){
           wanted->address, wanted->length,
           uct_xrcinline_shm_ep_peer(ep)->num_jobs + 1, 0
    };
    status = uct_xrcinline_shm_access_take_mailbox(ep, XI_COMMAND_GET);
    if (status != UCS_OK) {
        return status;
    }

    uct_xrcinline_shm_job_request(ep, uct_xrcinline_shm_rma_keep_fetched,
                                  fetched, NULL);
    return uct_xrcinline_shm_ep_refuse(ep, UCT_XRCINLINE_SHM_NEED_TURN);
}

static UCS_F_NOINLINE ucs_status_t uct_xrcinline_shm_rma_get_short(
        uct_xrcinline_shm_ep_t *ep, void *buffer, size_t length,
        uint64_t address, uct_xrcinline_shm_key_t *key)
{
    ucs_status_t status;

    if (length == 0) {
        return UCS_OK;
    }
    if (length > UCT_XRCINLINE_SHM_MAX_COPY) {
        return uct_xrcinline_ep_too_large("get_short length", length,
                                          UCT_XRCINLINE_SHM_MAX_COPY);
    }

    switch (uct_xrcinline_shm_access_begin(ep, key, address, length, &status)) {
    case UCT_XRCINLINE_SHM_REACH_DIRECT:
        memcpy(buffer, uct_xrcinline_shm_key_pointer(key, address), length);
        return uct_xrcinline_shm_access_end(ep);
    case UCT_XRCINLINE_SHM_REACH_PRIVATE:
        status = uct_xrcinline_shm_rma_copy_across(ep, 0, buffer);
        return (status == UCS_ERR_UNSUPPORTED) ?
                       uct_xrcinline_shm_rma_get_short_served(ep, buffer) :
                       status;
    default:
        return status;
    }
}

ucs_status_t uct_xrcinline_shm_ep_get_short(uct_ep_h tl_ep, void *buffer,
                                            unsigned length, uint64_t address,
                                            uct_rkey_t rkey)
{
    uct_xrcinline_shm_ep_t  *ep  = uct_xrcinline_shm_ep(tl_ep);
    uct_xrcinline_shm_key_t *key = uct_xrcinline_shm_key(rkey);

    UCT_TL_EP_STAT_OP(&ep->super.super, GET, SHORT, length);
    if (!uct_xrcinline_shm_rma_is_tiny(ep, key, address, length)) {
        return uct_xrcinline_shm_rma_get_short(ep, buffer, length, address,
                                               key);
    }

    uct_xrcinline_shm_access_count(ep);
    uct_xrcinline_shm_copy_word_or_tiny(
            buffer, uct_xrcinline_shm_key_pointer(key, address), length);
    return UCS_OK;
}

static ucs_status_t
uct_xrcinline_shm_rma_get_private(uct_xrcinline_shm_ep_t *ep,
                                  uct_unpack_callback_t unpack_cb, void *arg,
                                  size_t length, uct_completion_t *comp)
{
    char        *scratch = uct_xrcinline_shm_ep_iface(ep)->scratch;
    ucs_status_t status;

    status = uct_xrcinline_shm_rma_copy_across(ep, 0, scratch);
    if (status == UCS_OK) {
        unpack_cb(arg, scratch, length);
    }
    if (status != UCS_ERR_UNSUPPORTED) {
        return status;
    }

    status = uct_xrcinline_shm_access_take_mailbox(ep, XI_COMMAND_GET);
    if (status != UCS_OK) {
        return status;
    }

    uct_xrcinline_shm_job_request(ep, unpack_cb, arg, comp);
    return UCS_INPROGRESS;
}

static UCS_F_NOINLINE ucs_status_t uct_xrcinline_shm_rma_get_bcopy(
        uct_xrcinline_shm_ep_t *ep, uct_unpack_callback_t unpack_cb, void *arg,
        size_t length, uint64_t address, uct_xrcinline_shm_key_t *key,
        uct_completion_t *comp)
{
    ucs_status_t status;

    if (length == 0) {
        return UCS_OK;
    }
    if (length > UCT_XRCINLINE_SHM_MAX_COPY) {
        return uct_xrcinline_ep_too_large("get_bcopy length", length,
                                          UCT_XRCINLINE_SHM_MAX_COPY);
    }

    switch (uct_xrcinline_shm_access_begin(ep, key, address, length, &status)) {
    case UCT_XRCINLINE_SHM_REACH_DIRECT:
        unpack_cb(arg, uct_xrcinline_shm_key_pointer(key, address), length);
        return uct_xrcinline_shm_access_end(ep);
    case UCT_XRCINLINE_SHM_REACH_PRIVATE:
        return uct_xrcinline_shm_rma_get_private(ep, unpack_cb, arg, length,
                                                 comp);
    default:
        return status;
    }
}

ucs_status_t
uct_xrcinline_shm_ep_get_bcopy(uct_ep_h tl_ep, uct_unpack_callback_t unpack_cb,
                               void *arg, size_t length, uint64_t address,
                               uct_rkey_t rkey, uct_completion_t *comp)
{
    uct_xrcinline_shm_ep_t  *ep  = uct_xrcinline_shm_ep(tl_ep);
    uct_xrcinline_shm_key_t *key = uct_xrcinline_shm_key(rkey);

    UCT_TL_EP_STAT_OP(&ep->super.super, GET, BCOPY, length);
    if ((length - 1 >= UCT_XRCINLINE_SHM_MAX_COPY) ||
        !uct_xrcinline_shm_access_is_direct(ep, key, address, length)) {
        return uct_xrcinline_shm_rma_get_bcopy(ep, unpack_cb, arg, length,
                                               address, key, comp);
    }

    uct_xrcinline_shm_access_count(ep);
    unpack_cb(arg, uct_xrcinline_shm_key_pointer(key, address), length);
    return UCS_OK;
}
