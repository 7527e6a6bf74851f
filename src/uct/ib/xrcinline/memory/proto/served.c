/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "served.h"

#include "alone.h"

/* Room for a command, with its start filled in; or NULL */
static xi_command_t *
uct_xrcinline_shm_served_reserve(uct_xrcinline_shm_list_t *list, size_t payload,
                                 uint64_t position, xi_range_t range)
{
    xi_command_t *command =
            xi_txq_reserve_command(list->txq, sizeof(*command) + payload);

    if (command != NULL) {
        *command          = list->initiator->command;
        command->position = position;
        command->range    = range;
    }
    return command;
}

static xi_txq_mark_t
uct_xrcinline_shm_served_commit(uct_xrcinline_shm_list_t        *list,
                                const uct_xrcinline_shm_piece_t *piece,
                                xi_command_kind_t kind, size_t payload)
{
    return xi_txq_commit_command(
            list->txq, kind | (piece->is_optional ? XI_COMMAND_OPTIONAL : 0),
            sizeof(xi_command_t) + payload);
}

/* Positions for this many bytes, which no answer has named before */
static uint64_t
uct_xrcinline_shm_served_take_positions(uct_xrcinline_shm_list_t *list,
                                        size_t                    length)
{
    list->initiator->command.position += length;
    return list->initiator->command.position - length + 1;
}

static size_t
uct_xrcinline_shm_served_room(const uct_xrcinline_shm_list_t *list)
{
    return ucs_align_down_pow2(
            list->txq->layout.geometry.buffer_size - sizeof(xi_command_t), 64);
}

static size_t
uct_xrcinline_shm_served_post_gets(uct_xrcinline_shm_list_t  *list,
                                   uct_xrcinline_shm_piece_t *first)
{
    unsigned most = ucs_min(
            1 + (uct_xrcinline_shm_served_room(list) / sizeof(xi_range_t)),
            ucs_min(list->tail - list->next, 16));
    uct_xrcinline_shm_piece_t *piece;
    xi_command_t              *command;
    unsigned                   count, i;
    xi_txq_mark_t              mark;

    /* A short get that has given up may be in the queue, and one is enough. */
    if (first->is_short && !xi_txq_is_drained(list->txq)) {
        return 0;
    }

    for (count = 1; count < most; ++count) {
        piece = uct_xrcinline_shm_list_at(list, list->next + count);
        if ((piece->kind != UCT_XRCINLINE_SHM_GET) ||
            (piece->state != UCT_XRCINLINE_SHM_WAITING) ||
            (piece->path != first->path) ||
            (first->is_optional && !uct_xrcinline_shm_piece_is_small(piece))) {
            break;
        }
    }

    command = uct_xrcinline_shm_served_reserve(
            list, (count - 1) * sizeof(xi_range_t),
            uct_xrcinline_shm_served_take_positions(list, 0),
            uct_xrcinline_shm_piece_range(first, first->length));
    if (command == NULL) {
        return 0;
    }

    for (i = 1; i < count; ++i) {
        piece = uct_xrcinline_shm_list_at(list, list->next + i);
        ((xi_range_t *)(command + 1))[i - 1] =
                uct_xrcinline_shm_piece_range(piece, piece->length);
    }
    mark = uct_xrcinline_shm_served_commit(list, first, XI_COMMAND_GET,
                                           (count - 1) * sizeof(xi_range_t));

    for (i = 0; i < count; ++i) {
        piece              = uct_xrcinline_shm_list_at(list, list->next + i);
        piece->proto       = UCT_XRCINLINE_SHM_SERVED;
        piece->is_optional = first->is_optional;
        piece->position =
                uct_xrcinline_shm_served_take_positions(list, piece->length);
        piece->mark = mark;
        uct_xrcinline_shm_list_set_state(list, piece, UCT_XRCINLINE_SHM_POSTED);
    }
    return count;
}

/* An atomic with a result is done when that comes, and like a put otherwise. */
static size_t
uct_xrcinline_shm_served_post_write(uct_xrcinline_shm_list_t  *list,
                                    uct_xrcinline_shm_piece_t *piece)
{
    int    is_atomic = (piece->kind == UCT_XRCINLINE_SHM_ATOMIC);
    int    is_fetch  = is_atomic && (piece->local != NULL);
    size_t length = ucs_min(piece->length, uct_xrcinline_shm_served_room(list));
    size_t payload = is_atomic ? sizeof(xi_command_atomic_t) : length;
    xi_command_t *command;
    xi_txq_mark_t mark;

    /* A short put that has begun should be whole when it returns. */
    if ((list->num_posted > 0) &&
        (!piece->is_short || (piece->length == piece->size)) &&
        !xi_txq_window_is_open(list->txq, list->last_write, SIZE_MAX)) {
        return 0;
    }
    if (piece->state == UCT_XRCINLINE_SHM_WAITING) {
        piece->access_errors =
                xi_bits_read(&list->txq->layout.doorbell->access_errors);
        piece->position =
                (is_fetch || !piece->is_short) ?
                        uct_xrcinline_shm_served_take_positions(list, length) :
                        XI_COMMAND_NO_POSITION;
        list->key_may_expire = uct_xrcinline_shm_key_may_expire(piece->key);
    }

    command = uct_xrcinline_shm_served_reserve(
            list, payload, piece->position,
            uct_xrcinline_shm_piece_range(piece, length));
    if (command == NULL) {
        return 0;
    }

    uct_xrcinline_shm_copy_out(list->streams, (char *)(command + 1),
                               is_atomic ? piece->arg : piece->local, payload);
    mark = uct_xrcinline_shm_served_commit(
            list, piece, is_atomic ? XI_COMMAND_ATOMIC : XI_COMMAND_PUT,
            payload);

    /* To copy one from the other would wait for our stores to the queue. */
    list->last_write.fifo = piece->mark.fifo = mark.fifo;
    list->last_write.position = piece->mark.position = mark.position;
    if (!is_atomic) {
        uct_xrcinline_shm_piece_advance(piece, length);
    } else if (!is_fetch) {
        piece->length = 0;
    }

    uct_xrcinline_shm_list_set_state(list, piece,
                                     (is_atomic || (piece->length == 0)) ?
                                             UCT_XRCINLINE_SHM_POSTED :
                                             UCT_XRCINLINE_SHM_POSTING);
    return length;
}

size_t uct_xrcinline_shm_served_push(uct_xrcinline_shm_list_t *list,
                                     size_t limit UCS_V_UNUSED)
{
    uct_xrcinline_shm_piece_t *piece =
            uct_xrcinline_shm_list_at(list, list->next);

    if (piece->is_optional && !xi_txq_pin(list->txq)) {
        return 0;
    }
    return (piece->kind == UCT_XRCINLINE_SHM_GET) ?
                   uct_xrcinline_shm_served_post_gets(list, piece) :
                   uct_xrcinline_shm_served_post_write(list, piece);
}

/* The target has denied somebody's write, and only it can say whose. The
 * answer to a get of nothing comes after any error of ours. */
static void uct_xrcinline_shm_served_sync(uct_xrcinline_shm_list_t  *list,
                                          uct_xrcinline_shm_piece_t *piece)
{
    if (piece->position == XI_COMMAND_NO_POSITION) {
        piece->position = uct_xrcinline_shm_served_take_positions(list, 1);
    }
    if (uct_xrcinline_shm_served_reserve(list, 0, piece->position,
                                         (xi_range_t){ .length = 0 }) != NULL) {
        piece->is_syncing = 1;
        uct_xrcinline_shm_served_commit(list, piece, XI_COMMAND_GET, 0);
    }
}

void uct_xrcinline_shm_served_collect(uct_xrcinline_shm_list_t *list)
{
    uct_xrcinline_shm_piece_t *piece;
    uint64_t                   head;
    unsigned                   i;

    if (list->last_write.fifo == NULL) {
        return;
    }

    /* The head of a FIFO that has been repaired says nothing. */
    head = ucs_min(xi_fifo_head(list->last_write.fifo).bytes,
                   list->last_write.position);
    xi_txq_audit(list->txq);
    if (list->txq->fault != NULL) {
        return;
    }
    if (head != list->heard_head) {
        list->heard_head = head;
        list->heard_at   = ucs_get_time();
        ++list->num_steps;
    }

    uct_xrcinline_shm_list_for_each(piece, i, list) {
        if ((piece->state != UCT_XRCINLINE_SHM_POSTED) || (piece->length > 0) ||
            piece->is_syncing) {
            continue;
        }
        if ((piece->mark.fifo == list->last_write.fifo) &&
            (piece->mark.position > head)) {
            break;
        }

        if (piece->is_optional ||
            (piece->access_errors ==
             xi_bits_read(&list->txq->layout.doorbell->access_errors))) {
            uct_xrcinline_shm_list_finish(list, piece, UCS_OK);
        } else {
            uct_xrcinline_shm_served_sync(list, piece);
        }
    }

    if (!uct_xrcinline_shm_list_has_write(list, list->tail,
                                          UCT_XRCINLINE_SHM_DONE)) {
        list->last_write.fifo = NULL;
    }
}

/* The lines of a scattered block are seldom in any cache. */
static void
uct_xrcinline_shm_served_prefetch(const uct_xrcinline_shm_list_t *list,
                                  unsigned                        index)
{
    const uct_xrcinline_shm_piece_t *piece;

    if (index - list->head < list->tail - list->head) {
        piece = uct_xrcinline_shm_list_at(list, index);
        xi_prefetch_block((piece->unpack != NULL) ? piece->arg : piece->local,
                          piece->length, 1);
    }
}

ucs_status_t
uct_xrcinline_shm_served_take_answer(uct_xrcinline_shm_list_t *list,
                                     const xi_answer_t        *answer,
                                     const char *bytes, size_t length)
{
    uct_xrcinline_shm_piece_t *piece;
    uint64_t                   offset;
    size_t                     size;
    ucs_time_t                 start;
    unsigned                   i;

    if (answer->position == XI_COMMAND_NO_POSITION) {
        return uct_xrcinline_shm_list_access_error(list, answer->status,
                                                   list->key_may_expire);
    }

    start = ucs_get_time();
    uct_xrcinline_shm_list_for_each(piece, i, list) {
        offset = piece->position - answer->position;
        if (!uct_xrcinline_shm_piece_is_posted(piece) ||
            (offset >= ucs_max(length, 1))) {
            continue;
        }
        if (answer->status != XI_ANSWER_OK) {
            uct_xrcinline_shm_list_finish(
                    list, piece,
                    uct_xrcinline_shm_list_access_error(
                            list, answer->status,
                            (piece->key == NULL) ||
                                    uct_xrcinline_shm_key_may_expire(
                                            piece->key)));
            break;
        }

        size = (piece->kind == UCT_XRCINLINE_SHM_PUT) ?
                       0 :
                       ucs_min(piece->length, length - offset);
        if (size > 0) {
            uct_xrcinline_shm_served_prefetch(list, i + XI_PREFETCH_BLOCKS);
            if ((piece->unpack != NULL) && (size == piece->size)) {
                piece->unpack((void *)piece->arg, bytes + offset, size);
                piece->unpack = NULL;
            } else if (uct_xrcinline_shm_piece_has_buffer(piece)) {
                xi_copy(piece->local, bytes + offset, size);
            }
            if (piece->is_message && (piece->started != 0) &&
                (piece->length == piece->size)) {
                /* Its sender's lateness is no cost of the protocol. */
                piece->started =
                        ucs_max(piece->started, start - answer->copy_time);
            }
            uct_xrcinline_shm_piece_advance(piece, size);
            piece->position += size;
        }
        if (piece->length == 0) {
            uct_xrcinline_shm_list_finish(list, piece, UCS_OK);
        }
        if (offset + size >= length) {
            list->heard_at = ucs_get_time();
            piece->copy_time += answer->copy_time + (list->heard_at - start);
            ++list->num_steps;
            break;
        }
    }
    return UCS_OK;
}

/* The next optional put from this position, which moves to its start. NULL at
 * the tail, and at a write that only the target can make. */
static xi_command_t *uct_xrcinline_shm_served_find_put(const xi_txq_t *txq,
                                                       uint64_t       *start_p,
                                                       uint64_t       *end_p)
{
    xi_message_t message;

    for (*start_p = *end_p; xi_txq_read_back(txq, end_p, &message);
         *start_p = *end_p) {
        if (message.is_command &&
            (message.id == (XI_COMMAND_PUT | XI_COMMAND_OPTIONAL))) {
            return message.data;
        }
        if (message.is_command && ((message.id == XI_COMMAND_PUT) ||
                                   (message.id == XI_COMMAND_ATOMIC))) {
            break;
        }
    }
    return NULL;
}

/* Make the puts from this position, out of their commands. Returns whether the
 * kernel took them all, and moves the position to the first that is not made.
 */
static int uct_xrcinline_shm_served_make_puts(uct_xrcinline_shm_list_t *list,
                                              uint64_t *position_p)
{
    struct iovec local[UCT_XRCINLINE_SHM_MAX_RANGES],
            remote[UCT_XRCINLINE_SHM_MAX_RANGES];
    uint64_t      starts[UCT_XRCINLINE_SHM_MAX_RANGES], end = *position_p;
    unsigned      count, done;
    xi_command_t *put;

    do {
        for (count = 0; (count < UCT_XRCINLINE_SHM_MAX_RANGES) &&
                        ((put = uct_xrcinline_shm_served_find_put(
                                  list->txq, position_p, &end)) != NULL);
             ++count) {
            starts[count] = *position_p;
            local[count]  = (struct iovec){ put + 1, put->range.length };
            remote[count] =
                    xi_process_range(put->range.address, put->range.length);
        }
        done = ((count > 0) && list->may_copy) ?
                       uct_xrcinline_shm_alone_copy_ranges(list, 1, local,
                                                           remote, count) :
                       0;
    } while (done == UCT_XRCINLINE_SHM_MAX_RANGES);

    if (done < count) {
        for (*position_p = end = starts[done];
             (put = uct_xrcinline_shm_served_find_put(list->txq, starts,
                                                      &end)) != NULL;) {
            put->range.may_be_unmapped = list->may_copy;
        }
    }
    return done == count;
}

int uct_xrcinline_shm_served_take_back(uct_xrcinline_shm_list_t *list,
                                       int                       may_force)
{
    unsigned                   before = list->num_steps, i;
    uint64_t                   position;
    int                        may_copy = 1;
    uct_xrcinline_shm_piece_t *piece;

    if (xi_txq_begin_take_back(list->txq, &position)) {
        may_copy = uct_xrcinline_shm_served_make_puts(list, &position);
        xi_txq_end_take_back(list->txq, position);
        if (list->last_share.position <= position) {
            list->last_share.fifo = NULL;
        }
    } else if (may_force && !uct_xrcinline_shm_list_has_write(
                                    list, list->next, UCT_XRCINLINE_SHM_DONE)) {
        position = UINT64_MAX;
        if (list->txq->is_pinned) {
            xi_gate_void(list->txq->fifo, list->txq->tail.bytes);
        }
    } else {
        return 0;
    }

    uct_xrcinline_shm_list_for_each(piece, i, list) {
        if (!uct_xrcinline_shm_piece_is_posted(piece) || !piece->is_optional ||
            (piece->proto != UCT_XRCINLINE_SHM_SERVED)) {
            continue;
        }

        if (piece->mark.position <= position) {
            piece->proto = UCT_XRCINLINE_SHM_ALONE;
            uct_xrcinline_shm_list_set_state(list, piece,
                                             (piece->length > 0) ?
                                                     UCT_XRCINLINE_SHM_WAITING :
                                                     UCT_XRCINLINE_SHM_DONE);
        } else if (!may_copy && (piece->kind == UCT_XRCINLINE_SHM_PUT)) {
            piece->is_optional = 0;
            piece->has_faulted = list->may_copy;
            ++list->num_needed;
            ++list->num_steps;
        }
    }

    ucs_trace_data("xrcinline: %u pieces are taken back",
                   list->num_steps - before);
    list->next = list->head;
    if (list->last_write.position <= position) {
        list->last_write.fifo =
                (list->num_needed > 0) ? list->last_write.fifo : NULL;
        list->last_write.position =
                ucs_min(list->last_write.position, list->txq->tail.bytes);
    }
    return list->num_steps != before;
}
