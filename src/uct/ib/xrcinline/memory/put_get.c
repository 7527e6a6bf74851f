/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "put_get.h"

#include "access.h"
#include "copy.h"

static UCS_F_ALWAYS_INLINE int
uct_xrcinline_shm_is_tiny(const uct_xrcinline_shm_ep_t *ep,
                          uct_xrcinline_shm_key_t *key, uint64_t address,
                          size_t length)
{
    return ucs_likely(length - 1 < UCT_XRCINLINE_SHM_COPY_MAX_TINY) &&
           uct_xrcinline_shm_access_is_direct(ep, key, address, length);
}

static UCS_F_ALWAYS_INLINE int
uct_xrcinline_shm_is_short_and_direct(const uct_xrcinline_shm_ep_t *ep,
                                      uct_xrcinline_shm_key_t      *key,
                                      uint64_t address, size_t length)
{
    return (length - 1 < UCT_XRCINLINE_SHM_MAX_COPY) &&
           uct_xrcinline_shm_access_is_direct(ep, key, address, length);
}

/* Begin an access of this kind, and make it. It is over unless it is left to
 * the target, or has gone in a burst. */
static ucs_status_t
uct_xrcinline_shm_copy_short(uct_xrcinline_shm_ep_t *ep, const char *kind,
                             uct_xrcinline_shm_access_t *access, void *buffer,
                             const uct_xrcinline_shm_block_t *block)
{
    struct iovec iov = { buffer, access->length };
    ucs_status_t status;

    if (access->length > UCT_XRCINLINE_SHM_MAX_COPY) {
        return uct_xrcinline_ep_too_large(kind, access->length,
                                          UCT_XRCINLINE_SHM_MAX_COPY);
    }

    status = uct_xrcinline_shm_access_begin_block(ep, access, block);
    if (status != UCS_OK) {
        return status;
    }

    status = uct_xrcinline_shm_target_copy(
            &uct_xrcinline_shm_ep_peer(ep)->target, access, &iov, 1, 0,
            access->length);
    if (status == UCS_OK) {
        uct_xrcinline_shm_stride_note_end(
                &uct_xrcinline_shm_ep_peer(ep)->target.stride);
        ++uct_xrcinline_ep_iface(&ep->super)->counters.zcopy_ops;
    }
    return status;
}

static int
uct_xrcinline_shm_is_left_to_target(const uct_xrcinline_shm_access_t *access,
                                    ucs_status_t                      status)
{
    return (status == UCS_ERR_UNSUPPORTED) &&
           (access->path == UCT_XRCINLINE_SHM_PATH_TARGET);
}

static UCS_F_NOINLINE ucs_status_t uct_xrcinline_shm_put_any(
        uct_xrcinline_shm_ep_t *ep, const void *buffer, size_t length,
        uint64_t address, uct_xrcinline_shm_key_t *key)
{
    uct_xrcinline_shm_access_t access = {
        .key = key, .address = address, .length = length, .is_write = 1
    };
    ucs_status_t status;

    if (uct_xrcinline_shm_is_short_and_direct(ep, key, address, length)) {
        uct_xrcinline_shm_access_count(ep, key, length);
        memcpy(uct_xrcinline_shm_key_pointer(key, address), buffer, length);
        return UCS_OK;
    }

    /* An empty put has no other use than to test the peer. */
    if (length == 0) {
        return uct_xrcinline_shm_ep_check(&ep->super.super.super, 0, NULL);
    }

    status = uct_xrcinline_shm_copy_short(
            ep, "put_short length", &access, (void *)buffer,
            &(uct_xrcinline_shm_block_t){ .arg = (void *)buffer });
    if (uct_xrcinline_shm_is_left_to_target(&access, status)) {
        status = uct_xrcinline_shm_access_end(
                ep, &access,
                uct_xrcinline_shm_request_put(
                        &uct_xrcinline_shm_ep_peer(ep)->op, &access, buffer),
                UCT_XRCINLINE_SHM_NEED_BUFFERED_MAILBOX, NULL);
    }
    return (status == UCS_INPROGRESS) ? UCS_OK : status;
}

ucs_status_t uct_xrcinline_shm_ep_put_short(uct_ep_h tl_ep, const void *buffer,
                                            unsigned length, uint64_t address,
                                            uct_rkey_t rkey)
{
    uct_xrcinline_shm_ep_t  *ep  = uct_xrcinline_shm_ep(tl_ep);
    uct_xrcinline_shm_key_t *key = uct_xrcinline_shm_key(rkey);

    UCT_TL_EP_STAT_OP(&ep->super.super, PUT, SHORT, length);
    if (!uct_xrcinline_shm_is_tiny(ep, key, address, length)) {
        return uct_xrcinline_shm_put_any(ep, buffer, length, address, key);
    }

    uct_xrcinline_shm_access_count(ep, key, length);
    uct_xrcinline_shm_copy_word_or_tiny(
            uct_xrcinline_shm_key_pointer(key, address), buffer, length);
    return UCS_OK;
}

static UCS_F_NOINLINE ssize_t
uct_xrcinline_shm_put_packed(uct_xrcinline_shm_ep_t *ep, size_t length,
                             uint64_t address, uct_xrcinline_shm_key_t *key)
{
    ucs_status_t status = uct_xrcinline_shm_put_any(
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
        length = pack_cb(uct_xrcinline_shm_key_pointer(key, address), arg);
        uct_xrcinline_shm_access_count(ep, key, length);
        UCT_TL_EP_STAT_OP(&ep->super.super, PUT, BCOPY, length);
        return (ssize_t)length;
    }

    length = pack_cb(uct_xrcinline_shm_ep_iface(ep)->scratch, arg);
    UCT_TL_EP_STAT_OP(&ep->super.super, PUT, BCOPY, length);
    if (ucs_unlikely((length != sizeof(uint64_t)) || (room < length))) {
        return uct_xrcinline_shm_put_packed(ep, length, address, key);
    }

    uct_xrcinline_shm_access_count(ep, key, length);
    memcpy(uct_xrcinline_shm_key_pointer(key, address),
           uct_xrcinline_shm_ep_iface(ep)->scratch, sizeof(uint64_t));
    return sizeof(uint64_t);
}

static UCS_F_NOINLINE ucs_status_t uct_xrcinline_shm_get_short_any(
        uct_xrcinline_shm_ep_t *ep, void *buffer, size_t length,
        uint64_t address, uct_xrcinline_shm_key_t *key)
{
    uct_xrcinline_shm_access_t access = { .key     = key,
                                          .address = address,
                                          .length  = length };
    ucs_status_t               status;

    if (uct_xrcinline_shm_is_short_and_direct(ep, key, address, length)) {
        uct_xrcinline_shm_access_count(ep, key, length);
        memcpy(buffer, uct_xrcinline_shm_key_pointer(key, address), length);
        return UCS_OK;
    }

    status = (length > 0) ?
                     uct_xrcinline_shm_copy_short(
                             ep, "get_short length", &access, buffer,
                             &(uct_xrcinline_shm_block_t){ .comp = NULL }) :
                     UCS_OK;
    if (uct_xrcinline_shm_is_left_to_target(&access, status)) {
        status = uct_xrcinline_shm_access_end(
                ep, &access,
                uct_xrcinline_shm_request_get_now(
                        &uct_xrcinline_shm_ep_peer(ep)->op, &access, buffer),
                UCT_XRCINLINE_SHM_NEED_BUFFERED_MAILBOX, NULL);
    }
    return status;
}

ucs_status_t uct_xrcinline_shm_ep_get_short(uct_ep_h tl_ep, void *buffer,
                                            unsigned length, uint64_t address,
                                            uct_rkey_t rkey)
{
    uct_xrcinline_shm_ep_t  *ep  = uct_xrcinline_shm_ep(tl_ep);
    uct_xrcinline_shm_key_t *key = uct_xrcinline_shm_key(rkey);

    UCT_TL_EP_STAT_OP(&ep->super.super, GET, SHORT, length);
    if (!uct_xrcinline_shm_is_tiny(ep, key, address, length)) {
        return uct_xrcinline_shm_get_short_any(ep, buffer, length, address,
                                               key);
    }

    uct_xrcinline_shm_access_count(ep, key, length);
    uct_xrcinline_shm_copy_word_or_tiny(
            buffer, uct_xrcinline_shm_key_pointer(key, address), length);
    return UCS_OK;
}

static UCS_F_NOINLINE ucs_status_t uct_xrcinline_shm_get_bcopy_any(
        uct_xrcinline_shm_ep_t *ep, uct_unpack_callback_t unpack_cb, void *arg,
        size_t length, uint64_t address, uct_xrcinline_shm_key_t *key,
        uct_completion_t *comp)
{
    uct_xrcinline_shm_access_t access = { .key     = key,
                                          .address = address,
                                          .length  = length };
    char        *scratch              = uct_xrcinline_shm_ep_iface(ep)->scratch;
    ucs_status_t status;

    if (length == 0) {
        return UCS_OK;
    }

    status = uct_xrcinline_shm_copy_short(
            ep, "get_bcopy length", &access, scratch,
            &(uct_xrcinline_shm_block_t){ unpack_cb, arg, comp });
    if (status == UCS_OK) {
        unpack_cb(arg, scratch, length);
    } else if (uct_xrcinline_shm_is_left_to_target(&access, status)) {
        status = uct_xrcinline_shm_access_end(
                ep, &access,
                uct_xrcinline_shm_request_get(
                        &uct_xrcinline_shm_ep_peer(ep)->op, &access, unpack_cb,
                        arg),
                UCT_XRCINLINE_SHM_NEED_BUFFERED_MAILBOX, comp);
    }
    return status;
}

ucs_status_t
uct_xrcinline_shm_ep_get_bcopy(uct_ep_h tl_ep, uct_unpack_callback_t unpack_cb,
                               void *arg, size_t length, uint64_t address,
                               uct_rkey_t rkey, uct_completion_t *comp)
{
    uct_xrcinline_shm_ep_t  *ep  = uct_xrcinline_shm_ep(tl_ep);
    uct_xrcinline_shm_key_t *key = uct_xrcinline_shm_key(rkey);

    UCT_TL_EP_STAT_OP(&ep->super.super, GET, BCOPY, length);
    if (!uct_xrcinline_shm_is_short_and_direct(ep, key, address, length)) {
        return uct_xrcinline_shm_get_bcopy_any(ep, unpack_cb, arg, length,
                                               address, key, comp);
    }

    uct_xrcinline_shm_access_count(ep, key, length);
    unpack_cb(arg, uct_xrcinline_shm_key_pointer(key, address), length);
    return UCS_OK;
}
