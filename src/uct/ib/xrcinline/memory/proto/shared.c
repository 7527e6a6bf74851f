/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "shared.h"

#include "alone.h"
#include "served.h"

#include <os/procfs.h>
#include <os/restartable.h>

/* Long enough to hide a system call, and short enough to end together */
#define UCT_XRCINLINE_SHM_MAX_CHUNK   (128 * UCS_KBYTE)
#define UCT_XRCINLINE_SHM_CHUNK_ALIGN 4096

/* About what we copy before the target has seen the command */
#define UCT_XRCINLINE_SHM_HEAD_START 4096

/* Post a round, and copy chunks from its front until none is left. After a
 * failure we only claim them. */
static size_t uct_xrcinline_shm_shared_begin(uct_xrcinline_shm_list_t  *list,
                                             uct_xrcinline_shm_piece_t *piece,
                                             size_t                     length)
{
    size_t chunk =
            ucs_min(xi_align_up((length / 2) + UCT_XRCINLINE_SHM_HEAD_START,
                                UCT_XRCINLINE_SHM_CHUNK_ALIGN),
                    UCT_XRCINLINE_SHM_MAX_CHUNK);
    xi_command_shared_t shared = { (uintptr_t)piece->local, chunk,
                                   uct_xrcinline_shm_exports_find(
                                           list->initiator->exports,
                                           (uintptr_t)piece->local, length) };
    xi_command_t       *command;
    int                 is_sound = 1;

    /* A target that we recalled may have yet to read the last command. */
    if ((list->num_posted > 0) || xi_txq_is_unread(list->last_share) ||
        !xi_txq_pin(list->txq) ||
        ((command = xi_txq_reserve_command(
                  list->txq, sizeof(*command) + sizeof(shared))) == NULL)) {
        return 0;
    }

    *command       = list->initiator->command;
    command->range = uct_xrcinline_shm_piece_range(piece, length);
    memcpy(command + 1, &shared, sizeof(shared));
    xi_share_offer(&list->txq->fifo->share, ucs_div_round_up(length, chunk));
    list->last_share = piece->mark = xi_txq_commit_command(
            list->txq,
            XI_COMMAND_OPTIONAL | ((piece->kind == UCT_XRCINLINE_SHM_GET) ?
                                           XI_COMMAND_SHARED_GET :
                                           XI_COMMAND_SHARED_PUT),
            sizeof(*command) + sizeof(shared));
    piece->round_end = piece->address + length;

    while (xi_share_claim_first(&list->txq->fifo->share)) {
        is_sound = is_sound &&
                   uct_xrcinline_shm_alone_copy(
                           list, piece,
                           ucs_min(chunk, piece->round_end - piece->address));
    }
    uct_xrcinline_shm_list_set_state(list, piece, UCT_XRCINLINE_SHM_POSTING);
    return length;
}

/* Whether the target's copy is sure to be over, or never to start */
static int uct_xrcinline_shm_shared_recall(uct_xrcinline_shm_list_t *list)
{
    pid_t thread = xi_share_cancel(&list->last_share.fifo->share);

    list->heard_at = ucs_get_time();
    ucs_debug("xrcinline: recalling a chunk from thread %d of process %d",
              thread, list->process.pid);
    return (thread == 0) ||
           xi_procfs_is_outside_copy(list->process.pid, thread) ||
           xi_socket_is_gone(list->txq->socket, list->txq->receiver_id);
}

/* Returns whether the round is over, and then what the target has copied. */
static int
uct_xrcinline_shm_shared_is_over(uct_xrcinline_shm_list_t        *list,
                                 const uct_xrcinline_shm_piece_t *piece,
                                 size_t                          *served_p)
{
    if (xi_txq_is_unread(list->last_share)) {
        uct_xrcinline_shm_served_take_back(list, 0);
    }
    if (!xi_txq_is_unread(list->last_share)) {
        *served_p = piece->mark.fifo->share.served;
        return 1;
    }

    *served_p = 0;
    return ((piece->status != UCS_OK) ||
            uct_xrcinline_shm_list_is_overdue(list)) &&
           uct_xrcinline_shm_shared_recall(list);
}

size_t
uct_xrcinline_shm_shared_push(uct_xrcinline_shm_list_t *list, size_t limit)
{
    uct_xrcinline_shm_piece_t *piece =
            uct_xrcinline_shm_list_at(list, list->next);
    size_t served, left;

    xi_assert(piece->is_optional && list->may_share && (piece->unpack == NULL));
    if (piece->state == UCT_XRCINLINE_SHM_WAITING) {
        return uct_xrcinline_shm_shared_begin(list, piece,
                                              ucs_min(piece->length, limit));
    }
    if (!uct_xrcinline_shm_shared_is_over(list, piece, &served)) {
        return 0;
    }

    left   = piece->round_end - piece->address;
    served = ucs_min(served, left);
    ucs_trace_data("xrcinline: the target has copied %zu bytes of a round",
                   served);
    if ((piece->status == UCS_OK) &&
        ((left == served) ||
         uct_xrcinline_shm_alone_copy(list, piece, left - served))) {
        uct_xrcinline_shm_piece_advance(piece, served);
    }

    list->num_misses += (served == 0) && !piece->is_message;
    piece->proto =
            (served > 0) ? UCT_XRCINLINE_SHM_SHARED : UCT_XRCINLINE_SHM_ALONE;
    if ((piece->length == 0) || (piece->status != UCS_OK)) {
        uct_xrcinline_shm_list_finish(list, piece, UCS_OK);
    } else {
        piece->proto = UCT_XRCINLINE_SHM_UNCHOSEN;
        uct_xrcinline_shm_list_set_state(list, piece,
                                         UCT_XRCINLINE_SHM_WAITING);
    }
    return 1;
}

/* The initiator's bytes as we have them mapped, or NULL. The caller puts
 * *mapping_p either way. */
static char *
uct_xrcinline_shm_shared_map(const xi_segment_ref_t *ref, size_t length,
                             uct_xrcinline_shm_mapping_t **mapping_p)
{
    xi_segment_t segment;

    *mapping_p = ((ref->segment.id != 0) && xi_restartable_copy_works()) ?
                         uct_xrcinline_shm_mapping_get(&ref->segment) :
                         NULL;
    return ((*mapping_p != NULL) &&
            (uct_xrcinline_shm_mapping_attach(*mapping_p, XI_ATTACH_OPTIONAL,
                                              &segment) == 0) &&
            uct_xrcinline_shm_is_within(ref->offset, length, 0, segment.size)) ?
                   ((char *)segment.base + ref->offset) :
                   NULL;
}

/* Copy the chunk that we have claimed, through our mapping of it if there is
 * one. Returns whether that was done. */
static int uct_xrcinline_shm_shared_copy(uct_xrcinline_shm_list_t *list,
                                         struct iovec *chunk, int is_get,
                                         const struct iovec *local,
                                         char               *mapped)
{
    uct_xrcinline_counters_t *counters = list->initiator->counters;
    ssize_t                   moved;

    if (mapped != NULL) {
        moved = xi_restartable_copy(is_get ? mapped : local->iov_base,
                                    is_get ? local->iov_base : mapped,
                                    local->iov_len, &chunk->iov_len) ?
                        (ssize_t)local->iov_len :
                        0;
        counters->mapped_bytes += moved;
    } else {
        moved = xi_process_copy(&list->process, is_get, local, chunk, 1);
        counters->kernel_bytes += ucs_max(moved, 0);
        list->may_copy = (moved >= 0);
    }
    return moved == (ssize_t)local->iov_len;
}

/* A chunk that fails is left to the initiator. */
void uct_xrcinline_shm_shared_serve(uct_xrcinline_shm_list_t *list,
                                    xi_share_t *share, int is_get,
                                    struct iovec               range,
                                    const xi_command_shared_t *command,
                                    size_t                    *quota)
{
    uint64_t chunk = command->chunk_size, end = range.iov_len, start;
    uct_xrcinline_shm_mapping_t *mapping;
    char *mapped = uct_xrcinline_shm_shared_map(&command->ref, range.iov_len,
                                                &mapping);
    struct iovec local;

    for (; ((mapped != NULL) || list->may_copy) && (chunk > 0) &&
           (chunk <= *quota) && (end > 0);
         end = start) {
        start = (end - 1) / chunk * chunk;
        local = (struct iovec){ (char *)range.iov_base + start, end - start };
        *quota -= local.iov_len;
        if (!xi_share_claim_last(
                    share,
                    xi_process_range(command->address + start, local.iov_len),
                    xi_process_thread_id()) ||
            !uct_xrcinline_shm_shared_copy(list, &share->chunk, is_get, &local,
                                           (mapped != NULL) ? (mapped + start) :
                                                              NULL)) {
            break;
        }
    }

    share->served = range.iov_len - end;
    uct_xrcinline_shm_mapping_put(mapping);
}
