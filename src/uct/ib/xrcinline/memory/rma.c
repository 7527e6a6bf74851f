/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "rma.h"

#include "copy.h"
#include "submit.h"

#include <uct/base/uct_iov.inl>

#include <inttypes.h>

/* Set the access's path. Any other status than UCS_OK is the operation's. */
static ucs_status_t
uct_xrcinline_shm_access_route(uct_xrcinline_shm_ep_t     *ep,
                               uct_xrcinline_shm_access_t *access)
{
    uct_xrcinline_shm_peer_t *peer = uct_xrcinline_shm_ep_peer(ep);
    uct_xrcinline_shm_key_t  *key  = access->key;

    if (!uct_xrcinline_shm_key_is_given(key)) {
        ucs_error("xrcinline: a remote access has no key: unpack one with "
                  "uct_rkey_unpack()");
        return UCS_ERR_INVALID_PARAM;
    }
    if (!uct_xrcinline_shm_is_within(access->address, access->size,
                                     key->address, key->length)) {
        ucs_error("xrcinline: %zu bytes at 0x%" PRIx64
                  " are outside the remote key's %" PRIu64
                  " bytes at 0x%" PRIx64
                  ": check the address, the length and the key",
                  access->size, access->address, key->length, key->address);
        return UCS_ERR_INVALID_ADDR;
    }

    /* Its memory may still be there, and a transfer would seem to have arrived.
     */
    if (ucs_unlikely(uct_xrcinline_shm_peer_has_closed(peer))) {
        uct_xrcinline_shm_peer_check(peer);
    }
    if (!uct_xrcinline_shm_ep_take_turn(ep)) {
        return uct_xrcinline_shm_ep_refuse(ep, UCT_XRCINLINE_SHM_NEED_TURN);
    }

    access->path = uct_xrcinline_shm_key_find_path(
            key, access->kind != UCT_XRCINLINE_SHM_GET);
    if (access->path == UCT_XRCINLINE_SHM_PATH_MAPPED) {
        return UCS_OK;
    }
    if (access->path == UCT_XRCINLINE_SHM_PATH_UNKNOWN) {
        return uct_xrcinline_shm_ep_await_mapping(
                ep, key, access->kind != UCT_XRCINLINE_SHM_GET);
    }

    if (!uct_xrcinline_shm_peer_try_attach(peer)) {
        return uct_xrcinline_shm_ep_refuse(ep, UCT_XRCINLINE_SHM_NEED_PEER);
    }
    if (key->process_id != peer->list.process.id) {
        ucs_error("xrcinline: the remote key is of another process than the "
                  "endpoint leads to: use each peer's own keys");
        return UCS_ERR_INVALID_PARAM;
    }

    /* It is memory to map, and that has failed. */
    peer->tx->iface->counters.fallbacks +=
            (access->path == UCT_XRCINLINE_SHM_PATH_KERNEL) &&
            (key->segment != NULL);
    return UCS_OK;
}

ucs_status_t uct_xrcinline_shm_access(uct_xrcinline_shm_ep_t     *ep,
                                      uct_xrcinline_shm_access_t *access,
                                      const uct_iov_t *iov, size_t iovcnt)
{
    uct_xrcinline_shm_peer_t *peer = uct_xrcinline_shm_ep_peer(ep);
    ucs_status_t status            = uct_xrcinline_shm_access_route(ep, access);

    if (status != UCS_OK) {
        return status;
    }

    status = uct_xrcinline_shm_submit(peer, &ep->super, access, iov, iovcnt);
    if (status != UCS_ERR_NO_RESOURCE) {
        return status;
    }

    ++peer->tx->iface->counters.refused;
    uct_xrcinline_shm_peer_stalled(peer);
    return uct_xrcinline_shm_ep_refuse(ep, peer->is_busy ?
                                                   UCT_XRCINLINE_SHM_NEED_STEP :
                                                   UCT_XRCINLINE_SHM_NEED_ROOM);
}

/* A short or bcopy access, which is not empty */
static ucs_status_t
uct_xrcinline_shm_access_buffer(uct_xrcinline_shm_ep_t *ep, const char *what,
                                uct_xrcinline_shm_access_t *access,
                                void                       *buffer)
{
    return (access->size <= UCT_XRCINLINE_SHM_MAX_COPY) ?
                   uct_xrcinline_shm_access(
                           ep, access,
                           &(uct_iov_t){ buffer, access->size, NULL, 0, 1 },
                           1) :
                   uct_xrcinline_ep_too_large(what, access->size,
                                              UCT_XRCINLINE_SHM_MAX_COPY);
}

static UCS_F_ALWAYS_INLINE int
uct_xrcinline_shm_is_short_and_direct(const uct_xrcinline_shm_ep_t *ep,
                                      uct_xrcinline_shm_key_t      *key,
                                      uint64_t address, size_t length)
{
    return (length - 1 < UCT_XRCINLINE_SHM_MAX_COPY) &&
           uct_xrcinline_shm_access_is_direct(ep, key, address, length);
}

static UCS_F_NOINLINE ucs_status_t uct_xrcinline_shm_short_any(
        uct_xrcinline_shm_ep_t *ep, void *buffer, size_t length,
        uint64_t address, uct_xrcinline_shm_key_t *key, int is_put)
{
    uct_xrcinline_shm_access_t access = {
        .kind     = is_put ? UCT_XRCINLINE_SHM_PUT : UCT_XRCINLINE_SHM_GET,
        .key      = key,
        .address  = address,
        .size     = length,
        .is_short = 1
    };
    ucs_status_t status;

    /* An empty put has no other use than to test the peer. */
    if (length == 0) {
        return is_put ? uct_xrcinline_shm_ep_check(&ep->super.super.super, 0,
                                                   NULL) :
                        UCS_OK;
    }

    status = uct_xrcinline_shm_access_buffer(
            ep, is_put ? "put_short length" : "get_short length", &access,
            buffer);
    return (is_put && (status == UCS_INPROGRESS)) ? UCS_OK : status;
}

static UCS_F_NOINLINE ucs_status_t uct_xrcinline_shm_short_copy(void *dest,
                                                                const void *src,
                                                                size_t length)
{
    xi_copy(dest, src, length);
    return UCS_OK;
}

/* A tiny one calls nothing, and so saves no registers. */
static UCS_F_ALWAYS_INLINE ucs_status_t uct_xrcinline_shm_short(
        uct_xrcinline_shm_ep_t *ep, char *buffer, size_t length,
        uint64_t address, uct_xrcinline_shm_key_t *key, int is_put)
{
    char *remote;

    if (!uct_xrcinline_shm_is_short_and_direct(ep, key, address, length)) {
        return uct_xrcinline_shm_short_any(ep, buffer, length, address, key,
                                           is_put);
    }

    uct_xrcinline_shm_access_count(ep, key, length);
    remote = uct_xrcinline_shm_key_pointer(key, address);
    if (ucs_unlikely(length > UCT_XRCINLINE_SHM_COPY_MAX_TINY)) {
        return uct_xrcinline_shm_short_copy(is_put ? remote : buffer,
                                            is_put ? buffer : remote, length);
    }

    uct_xrcinline_shm_copy_word_or_tiny(is_put ? remote : buffer,
                                        is_put ? buffer : remote, length);
    return UCS_OK;
}

ucs_status_t uct_xrcinline_shm_ep_put_short(uct_ep_h tl_ep, const void *buffer,
                                            unsigned length, uint64_t address,
                                            uct_rkey_t rkey)
{
    UCT_TL_EP_STAT_OP(&uct_xrcinline_shm_ep(tl_ep)->super.super, PUT, SHORT,
                      length);
    return uct_xrcinline_shm_short(uct_xrcinline_shm_ep(tl_ep), (char *)buffer,
                                   length, address, uct_xrcinline_shm_key(rkey),
                                   1);
}

static UCS_F_NOINLINE ssize_t
uct_xrcinline_shm_put_packed(uct_xrcinline_shm_ep_t *ep, size_t length,
                             uint64_t address, uct_xrcinline_shm_key_t *key)
{
    ucs_status_t status =
            uct_xrcinline_shm_short(ep, uct_xrcinline_shm_ep_iface(ep)->scratch,
                                    length, address, key, 1);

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

ucs_status_t uct_xrcinline_shm_ep_get_short(uct_ep_h tl_ep, void *buffer,
                                            unsigned length, uint64_t address,
                                            uct_rkey_t rkey)
{
    UCT_TL_EP_STAT_OP(&uct_xrcinline_shm_ep(tl_ep)->super.super, GET, SHORT,
                      length);
    return uct_xrcinline_shm_short(uct_xrcinline_shm_ep(tl_ep), buffer, length,
                                   address, uct_xrcinline_shm_key(rkey), 0);
}

static UCS_F_NOINLINE ucs_status_t uct_xrcinline_shm_get_bcopy_any(
        uct_xrcinline_shm_ep_t *ep, uct_unpack_callback_t unpack_cb, void *arg,
        size_t length, uint64_t address, uct_xrcinline_shm_key_t *key,
        uct_completion_t *comp)
{
    uct_xrcinline_shm_access_t access = { .kind    = UCT_XRCINLINE_SHM_GET,
                                          .key     = key,
                                          .address = address,
                                          .size    = length,
                                          .comp    = comp,
                                          .unpack  = unpack_cb,
                                          .arg     = arg };

    return (length > 0) ? uct_xrcinline_shm_access_buffer(
                                  ep, "get_bcopy length", &access, NULL) :
                          UCS_OK;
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

static UCS_F_NOINLINE ucs_status_t uct_xrcinline_shm_zcopy_any(
        uct_xrcinline_shm_ep_t *ep, const uct_iov_t *iov, size_t iovcnt,
        uint64_t address, uct_xrcinline_shm_key_t *key, uct_completion_t *comp,
        int is_put)
{
    uct_xrcinline_shm_access_t access = {
        .kind    = is_put ? UCT_XRCINLINE_SHM_PUT : UCT_XRCINLINE_SHM_GET,
        .key     = key,
        .address = address,
        .size    = uct_iov_total_length(iov, iovcnt),
        .comp    = comp
    };

    if (ucs_unlikely(iovcnt > UCT_XRCINLINE_SHM_MAX_IOV)) {
        return uct_xrcinline_ep_too_large("iovcnt", iovcnt,
                                          UCT_XRCINLINE_SHM_MAX_IOV);
    }
    if (access.size == 0) {
        return UCS_OK;
    }

    /* UCP unpacks a key for each rendezvous. A short get that could end within
     * its call is left to do so. */
    access.is_message = !is_put && (iovcnt == 1) && (comp != NULL) &&
                        (access.size >= UCT_XRCINLINE_SHM_MIN_MESSAGE) &&
                        uct_xrcinline_shm_key_is_given(key) &&
                        ((access.size >= UCT_XRCINLINE_SHM_MIN_LARGE) ||
                         uct_xrcinline_shm_submit_must_wait(
                                 uct_xrcinline_shm_ep_peer(ep), key)) &&
                        uct_xrcinline_shm_key_take_first_use(key);
    return uct_xrcinline_shm_access(ep, &access, iov, iovcnt);
}

static UCS_F_ALWAYS_INLINE ucs_status_t uct_xrcinline_shm_zcopy(
        uct_xrcinline_shm_ep_t *ep, const uct_iov_t *iov, size_t iovcnt,
        uint64_t address, uct_xrcinline_shm_key_t *key, uct_completion_t *comp,
        int is_put)
{
    size_t length = (iovcnt == 1) ? uct_iov_get_length(iov) : 0;
    char  *remote;

    if ((length - 1 >= UCT_XRCINLINE_SHM_MIN_LARGE_MAPPED - 1) ||
        !uct_xrcinline_shm_access_is_direct(ep, key, address, length) ||
        (!is_put && uct_xrcinline_shm_submit_must_wait(
                            uct_xrcinline_shm_ep_peer(ep), key))) {
        return uct_xrcinline_shm_zcopy_any(ep, iov, iovcnt, address, key, comp,
                                           is_put);
    }

    uct_xrcinline_shm_access_count(ep, key, length);
    remote = uct_xrcinline_shm_key_pointer(key, address);
    xi_copy(is_put ? remote : iov->buffer, is_put ? iov->buffer : remote,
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
