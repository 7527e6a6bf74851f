/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "alone.h"

#include <queue/atomic.h>

/* If the target has ended, that will show when it is asked to copy. */
static void
uct_xrcinline_shm_alone_denied(uct_xrcinline_shm_list_t *list, int error)
{
    list->may_copy = 0;
    if (!list->initiator->saw_denial &&
        !xi_socket_is_gone(list->txq->socket, list->txq->receiver_id)) {
        list->initiator->saw_denial = 1;
        ucs_diag("xrcinline: cannot copy across processes (%s), so peers will "
                 "help through shared memory; to change that, allow ptrace "
                 "between them",
                 strerror(error));
    }
}

unsigned
uct_xrcinline_shm_alone_copy_ranges(uct_xrcinline_shm_list_t *list,
                                    int is_write, const struct iovec *local,
                                    const struct iovec *remote, unsigned count)
{
    ssize_t moved =
            xi_process_copy(&list->process, is_write, local, remote, count);
    unsigned done;

    for (done = 0; (done < count) && (moved >= (ssize_t)local[done].iov_len);
         ++done) {
        moved -= (ssize_t)local[done].iov_len;
        list->initiator->counters->kernel_bytes += local[done].iov_len;
    }

    ucs_trace_data("xrcinline: the kernel has copied %u of %u ranges", done,
                   count);
    list->initiator->counters->fallbacks += (done < count);
    if (moved < 0) {
        uct_xrcinline_shm_alone_denied(list, (int)-moved);
    } else if (done < count) {
        ucs_diag("xrcinline: the kernel cannot copy to or from one of two "
                 "buffers, so the peer will: they may be a device's memory, or "
                 "protected");
    }
    return done;
}

/* Whether the piece may be copied. It is asked before a read and after it. */
static int
uct_xrcinline_shm_alone_is_sound(const uct_xrcinline_shm_list_t *list,
                                 uct_xrcinline_shm_piece_t      *piece)
{
    if ((piece->status == UCS_OK) &&
        uct_xrcinline_shm_key_is_revoked(piece->key)) {
        piece->status =
                uct_xrcinline_shm_list_access_error(list, XI_ANSWER_BAD_KEY, 1);
    }
    return uct_xrcinline_shm_piece_has_buffer(piece);
}

/* Our own copy to or from the queue could crash where the kernel's only failed.
 */
static void
uct_xrcinline_shm_alone_give_up(const uct_xrcinline_shm_list_t *list,
                                uct_xrcinline_shm_piece_t      *piece)
{
    piece->path        = UCT_XRCINLINE_SHM_PATH_TARGET;
    piece->has_faulted = list->may_copy;
    if (uct_xrcinline_shm_alone_is_sound(list, piece) && piece->has_faulted &&
        !xi_process_has_mapped(piece->local, piece->length)) {
        ucs_error("xrcinline: cannot copy, since our own buffer is not there: "
                  "check that both buffers are mapped");
        piece->status = UCS_ERR_INVALID_ADDR;
    }
}

static void
uct_xrcinline_shm_alone_mapped(const uct_xrcinline_shm_list_t  *list,
                               const uct_xrcinline_shm_piece_t *piece,
                               size_t                           length)
{
    char *remote = uct_xrcinline_shm_key_pointer(piece->key, piece->address);
    int   is_get = (piece->kind == UCT_XRCINLINE_SHM_GET);
    const xi_command_atomic_t *atomic = piece->arg;

    if (piece->kind == UCT_XRCINLINE_SHM_ATOMIC) {
        xi_atomic_apply(remote, length, atomic->op, atomic->operand,
                        atomic->compare, piece->local);
        return;
    }

    xi_copy(is_get ? piece->local : remote, is_get ? remote : piece->local,
            length);
    list->initiator->counters->mapped_bytes +=
            uct_xrcinline_shm_key_mapped_bytes(piece->key, length);
}

/* Move the first bytes of each. Returns how many pieces have been dealt with.
 */
static unsigned uct_xrcinline_shm_alone_move(uct_xrcinline_shm_list_t   *list,
                                             uct_xrcinline_shm_piece_t **pieces,
                                             const struct iovec         *local,
                                             unsigned                    count)
{
    struct iovec remote[UCT_XRCINLINE_SHM_MAX_RANGES];
    unsigned     i, done = 1;

    if (pieces[0]->path == UCT_XRCINLINE_SHM_PATH_MAPPED) {
        xi_assert(count == 1);
        uct_xrcinline_shm_alone_mapped(list, pieces[0], local->iov_len);
    } else {
        for (i = 0; i < count; ++i) {
            xi_assert((pieces[i]->path == UCT_XRCINLINE_SHM_PATH_KERNEL) &&
                      (pieces[i]->kind != UCT_XRCINLINE_SHM_ATOMIC));
            remote[i] = xi_process_range(pieces[i]->address, local[i].iov_len);
        }
        done = list->may_copy ?
                       uct_xrcinline_shm_alone_copy_ranges(
                               list, pieces[0]->kind == UCT_XRCINLINE_SHM_PUT,
                               local, remote, count) :
                       0;
    }

    for (i = 0; i < done; ++i) {
        uct_xrcinline_shm_piece_advance(pieces[i], local[i].iov_len);
        uct_xrcinline_shm_alone_is_sound(list, pieces[i]);
    }
    if (done < count) {
        uct_xrcinline_shm_alone_give_up(list, pieces[done++]);
    }
    return done;
}

int uct_xrcinline_shm_alone_copy(uct_xrcinline_shm_list_t  *list,
                                 uct_xrcinline_shm_piece_t *piece,
                                 size_t                     length)
{
    return (piece->path != UCT_XRCINLINE_SHM_PATH_TARGET) &&
           uct_xrcinline_shm_alone_is_sound(list, piece) &&
           uct_xrcinline_shm_alone_move(
                   list, &piece, &(struct iovec){ piece->local, length }, 1) &&
           (piece->path != UCT_XRCINLINE_SHM_PATH_TARGET) &&
           (piece->status == UCS_OK);
}

static int
uct_xrcinline_shm_alone_may_join(const uct_xrcinline_shm_piece_t *first,
                                 uct_xrcinline_shm_piece_t       *piece)
{
    return (piece->state == UCT_XRCINLINE_SHM_WAITING) &&
           (piece->kind == first->kind) &&
           (first->path == UCT_XRCINLINE_SHM_PATH_KERNEL) &&
           (piece->path == first->path) &&
           uct_xrcinline_shm_piece_is_small(piece) &&
           !uct_xrcinline_shm_key_is_revoked(piece->key) &&
           uct_xrcinline_shm_piece_has_buffer(piece);
}

size_t
uct_xrcinline_shm_alone_push(uct_xrcinline_shm_list_t *list, size_t limit)
{
    uct_xrcinline_shm_piece_t *pieces[UCT_XRCINLINE_SHM_MAX_RANGES];
    struct iovec               local[UCT_XRCINLINE_SHM_MAX_RANGES];
    uct_xrcinline_shm_piece_t *piece =
            uct_xrcinline_shm_list_at(list, list->next);
    size_t   total = 0;
    unsigned count = 0, i;

    if (uct_xrcinline_shm_list_has_write(list, list->next,
                                         UCT_XRCINLINE_SHM_DONE)) {
        return 0;
    }
    if (!uct_xrcinline_shm_alone_is_sound(list, piece)) {
        uct_xrcinline_shm_list_finish(list, piece, piece->status);
        return 1;
    }

    do {
        pieces[count] = piece;
        local[count] =
                (struct iovec){ piece->local, ucs_min(piece->length, limit) };
        total += local[count++].iov_len;
    } while ((count <
              ucs_min(UCT_XRCINLINE_SHM_MAX_RANGES, list->tail - list->next)) &&
             uct_xrcinline_shm_alone_may_join(
                     pieces[0], piece = uct_xrcinline_shm_list_at(
                                        list, list->next + count)) &&
             (piece->length <= limit - total));

    count = uct_xrcinline_shm_alone_move(list, pieces, local, count);
    for (i = 0; i < count; ++i) {
        if ((pieces[i]->length == 0) || (pieces[i]->status != UCS_OK)) {
            pieces[i]->proto = UCT_XRCINLINE_SHM_ALONE;
            uct_xrcinline_shm_list_finish(list, pieces[i], UCS_OK);
        } else {
            pieces[i]->proto = UCT_XRCINLINE_SHM_UNCHOSEN;
        }
    }
    return total;
}
