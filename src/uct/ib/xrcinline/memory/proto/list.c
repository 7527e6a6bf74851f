/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "list.h"

#include <uct/base/uct_iov.inl>

uct_xrcinline_shm_piece_t *
uct_xrcinline_shm_list_append(uct_xrcinline_shm_list_t         *list,
                              const uct_xrcinline_shm_access_t *access,
                              const uct_iov_t *iov, uint64_t address)
{
    /* A compiler would clear it with a slow string instruction. */
    static const uct_xrcinline_shm_piece_t blank;
    uct_xrcinline_shm_piece_t             *piece =
            uct_xrcinline_shm_list_at(list, list->tail++);

    xi_assert(list->tail - list->head <= UCT_XRCINLINE_SHM_LIST_SIZE);
    xi_copy(piece, &blank, sizeof(blank));
    piece->local   = iov->buffer;
    piece->address = address;
    piece->length = piece->size = uct_iov_get_length(iov);
    piece->key                  = access->key;
    piece->is_part  = (address + piece->size != access->address + access->size);
    piece->comp     = piece->is_part ? NULL : access->comp;
    piece->unpack   = access->unpack;
    piece->arg      = access->arg;
    piece->kind     = access->kind;
    piece->path     = access->path;
    piece->is_short = access->is_short;
    piece->is_message = access->is_message;
    return piece;
}

void uct_xrcinline_shm_list_finish(uct_xrcinline_shm_list_t  *list,
                                   uct_xrcinline_shm_piece_t *piece,
                                   ucs_status_t               status)
{
    piece->finished = (piece->started != 0) ? ucs_get_time() : 0;
    piece->status   = (piece->status == UCS_OK) ? status : piece->status;
    uct_xrcinline_shm_list_set_state(list, piece, UCT_XRCINLINE_SHM_DONE);
}

int uct_xrcinline_shm_piece_has_buffer(uct_xrcinline_shm_piece_t *piece)
{
    if ((piece->unpack != NULL) && (piece->copy == NULL) &&
        ((piece->local = piece->copy =
                  ucs_malloc(piece->size, "xrcinline get")) == NULL)) {
        ucs_error("xrcinline: no memory for a get");
        piece->status = UCS_ERR_NO_MEMORY;
    }
    return piece->status == UCS_OK;
}

int uct_xrcinline_shm_list_has_write(const uct_xrcinline_shm_list_t *list,
                                     unsigned                        end,
                                     uct_xrcinline_shm_state_t       state)
{
    const uct_xrcinline_shm_piece_t *piece;
    unsigned                         i;

    /* With nothing posted, all before "next" are done. */
    for (i = ((list->num_posted > 0) && (state == UCT_XRCINLINE_SHM_DONE)) ?
                     list->head :
                     list->next;
         i != end; ++i) {
        piece = uct_xrcinline_shm_list_at(list, i);
        if ((piece->kind != UCT_XRCINLINE_SHM_GET) && (piece->state < state)) {
            return 1;
        }
    }
    return 0;
}

int uct_xrcinline_shm_list_will_read(const uct_xrcinline_shm_list_t *list,
                                     uint64_t address, uint64_t length)
{
    const uct_xrcinline_shm_piece_t *piece;
    unsigned                         i;

    uct_xrcinline_shm_list_for_each(piece, i, list) {
        if ((piece->kind == UCT_XRCINLINE_SHM_GET) &&
            (piece->state != UCT_XRCINLINE_SHM_DONE) &&
            (address < piece->address + piece->length) &&
            (piece->address < address + length)) {
            return 1;
        }
    }
    return 0;
}

ucs_status_t
uct_xrcinline_shm_list_access_error(const uct_xrcinline_shm_list_t *list,
                                    uint64_t answer, int key_may_expire)
{
    if (answer == XI_ANSWER_UNMAPPED) {
        ucs_error("xrcinline: cannot copy, since the peer's buffer is not "
                  "there: check that both buffers are mapped");
    } else if (key_may_expire) {
        ucs_log(list->initiator->failure_level,
                "xrcinline: the peer has revoked this remote key, or freed its "
                "memory; see that process's output");
    } else {
        ucs_error("xrcinline: the peer has no region for this remote key: keep "
                  "memory registered until every access to it has completed");
    }
    return UCS_ERR_INVALID_ADDR;
}

void uct_xrcinline_shm_list_cleanup(uct_xrcinline_shm_list_t *list)
{
    uct_xrcinline_shm_piece_t *piece;
    unsigned                   i;

    uct_xrcinline_shm_list_for_each(piece, i, list) {
        xi_assert(piece->comp == NULL);
        uct_xrcinline_shm_piece_release(piece);
    }

    ucs_free(list->pieces);
    list->pieces = NULL;
}
