/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "target.h"

#include <errno.h>

void uct_xrcinline_shm_target_init(uct_xrcinline_shm_target_t *target,
                                   xi_txq_t *txq, const xi_attach_t *attach)
{
    target->txq      = txq;
    target->segment  = &attach->segment;
    target->process  = xi_layout_receiver(&attach->segment, attach->owner_pid);
    target->own_pid  = attach->own_pid;
    target->may_copy = (target->initiator->setting != UCT_XRCINLINE_COPY_RING);
    target->may_share =
            attach->is_in_proc &&
            (target->initiator->setting != UCT_XRCINLINE_COPY_ALONE) &&
            !target->initiator->is_under_valgrind;
}

static ucs_status_t uct_xrcinline_shm_log_unmapped(const char *whose)
{
    ucs_error("xrcinline: cannot copy, since %s buffer is not there: check "
              "that both buffers are mapped",
              whose);
    return UCS_ERR_INVALID_ADDR;
}

ucs_status_t
uct_xrcinline_shm_access_check_local(const uct_xrcinline_shm_access_t *access,
                                     const void *buffer, size_t length)
{
    return (!access->has_faulted || xi_process_has_mapped(buffer, length)) ?
                   UCS_OK :
                   uct_xrcinline_shm_log_unmapped("our own");
}

ucs_status_t
uct_xrcinline_shm_target_refused(const uct_xrcinline_shm_target_t *target,
                                 xi_mailbox_state_t state, int key_may_expire)
{
    if (state == XI_MAILBOX_UNMAPPED) {
        return uct_xrcinline_shm_log_unmapped("the peer's");
    }

    if (key_may_expire) {
        ucs_log(target->initiator->failure_level,
                "xrcinline: the peer has revoked this remote key, or freed its "
                "memory; see that process's output");
    } else {
        ucs_error("xrcinline: the peer has no region for this remote key: keep "
                  "memory registered until every access to it has completed");
    }
    return UCS_ERR_INVALID_ADDR;
}

/* If the target has ended, that will show when it is asked to copy. */
static void
uct_xrcinline_shm_target_denied(uct_xrcinline_shm_target_t *target, int error)
{
    target->may_copy = 0;
    if (!target->initiator->saw_denial &&
        !xi_socket_is_gone(target->txq->socket, target->txq->receiver_id)) {
        target->initiator->saw_denial = 1;
        ucs_diag("xrcinline: cannot copy across processes (%s), so peers will "
                 "help through shared memory; to change that, allow ptrace "
                 "between them",
                 strerror(error));
    }
}

/* Returns whether the kernel has copied it all. */
static int
uct_xrcinline_shm_target_copy_across(uct_xrcinline_shm_target_t *target,
                                     uct_xrcinline_shm_access_t *access,
                                     const struct iovec *iov, unsigned count,
                                     struct iovec remote)
{
    int ret;

    if (!target->may_copy) {
        return 0;
    }

    ret = xi_process_copy(&target->process, access->is_write, iov, count,
                          &remote, remote.iov_len);
    target->initiator->counters->kernel_bytes +=
            (ret == 0) ? remote.iov_len : 0;
    target->initiator->counters->fallbacks += (ret != 0);
    if (ret == -EFAULT) {
        ucs_diag("xrcinline: the kernel cannot copy to or from one of two "
                 "buffers, so the peer will: they may be a device's memory, or "
                 "protected");
        access->has_faulted = 1;
    } else if (ret != 0) {
        uct_xrcinline_shm_target_denied(target, -ret);
    }
    return ret == 0;
}

static void uct_xrcinline_shm_copy_mapped(char *remote, int is_write,
                                          const struct iovec *iov,
                                          unsigned            count)
{
    for (; count > 0; remote += iov->iov_len, ++iov, --count) {
        memcpy(is_write ? remote : iov->iov_base,
               is_write ? iov->iov_base : remote, iov->iov_len);
    }
}

ucs_status_t uct_xrcinline_shm_target_copy(uct_xrcinline_shm_target_t *target,
                                           uct_xrcinline_shm_access_t *access,
                                           const struct iovec         *iov,
                                           unsigned count, size_t offset,
                                           size_t length)
{
    uint64_t address = access->address + offset;

    if (access->path == UCT_XRCINLINE_SHM_PATH_TARGET) {
        return UCS_ERR_UNSUPPORTED;
    }
    if (uct_xrcinline_shm_key_is_revoked(access->key)) {
        return uct_xrcinline_shm_target_refused(target, XI_MAILBOX_BAD_KEY, 1);
    }

    if (access->path == UCT_XRCINLINE_SHM_PATH_MAPPED) {
        uct_xrcinline_shm_copy_mapped(
                uct_xrcinline_shm_key_pointer(access->key, address),
                access->is_write, iov, count);
        target->initiator->counters->mapped_bytes +=
                uct_xrcinline_shm_key_mapped_bytes(access->key, length);
    } else if (!uct_xrcinline_shm_target_copy_across(
                       target, access, iov, count,
                       xi_process_range(address, length))) {
        access->path = UCT_XRCINLINE_SHM_PATH_TARGET;
    }

    if (uct_xrcinline_shm_key_is_revoked(access->key)) {
        return uct_xrcinline_shm_target_refused(target, XI_MAILBOX_BAD_KEY, 1);
    }
    return (access->path == UCT_XRCINLINE_SHM_PATH_TARGET) ?
                   UCS_ERR_UNSUPPORTED :
                   UCS_OK;
}
