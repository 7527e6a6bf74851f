/* SPDX-License-Identifier: BSD-3-Clause */

#include "duplexes.h"

void xi_duplexes_init(xi_duplexes_t *duplexes, const xi_layout_t *layout,
                      const xi_socket_t *socket)
{
    *duplexes = (xi_duplexes_t){ .layout = layout, .socket = socket };
}

static int xi_duplexes_is_hosted(unsigned index)
{
    return index < XI_DUPLEX_NUM_HOSTED;
}

/* Ids are random, so each interface is the guest of half its peers. */
static int xi_duplexes_is_guest(uint64_t id, uint64_t peer)
{
    return (id != peer) && ((id < peer) == (((id ^ peer) >> 1) & 1));
}

static xi_duplex_t *xi_duplexes_fill(xi_duplexes_t *duplexes, unsigned index,
                                     const xi_layout_t *layout, unsigned hosted)
{
    size_t stride = layout->buffer_stride;

    xi_assert(!((duplexes->in_use >> index) & 1));
    duplexes->in_use |= UINT32_C(1) << index;
    duplexes->table[index] = (xi_duplex_t){
        .state    = XI_DUPLEX_OPEN,
        .payloads = layout->duplex_payloads +
                    (xi_duplex_offset(stride, XI_DUPLEX_NUM_BUFFERS) * hosted),
        .stride  = stride,
        .room    = layout->geometry.buffer_size,
        .control = &layout->duplexes[hosted]
    };
    xi_segment_populate(duplexes->table[index].payloads,
                        stride * (XI_DUPLEX_NUM_BUFFERS / 2));
    return &duplexes->table[index];
}

/* Take note of a guest that has opened a duplex of our segment. */
static void xi_duplexes_admit(xi_duplexes_t *duplexes, unsigned index)
{
    const xi_duplex_control_t *control = &duplexes->layout->duplexes[index];
    xi_duplex_t               *duplex;

    if ((duplexes->table[index].state == XI_DUPLEX_UNUSED) &&
        (xi_duplex_state(&control->guest_state) != XI_DUPLEX_UNUSED)) {
        duplex = xi_duplexes_fill(duplexes, index, duplexes->layout, index);
        duplex->partner       = xi_duplex_guest(control);
        duplex->partner_index = control->guest_index;
    }
}

static unsigned xi_duplexes_find_room(const xi_layout_t *layout)
{
    unsigned hosted = 0;

    while ((hosted < XI_DUPLEX_NUM_HOSTED) &&
           (xi_duplex_guest(&layout->duplexes[hosted]) != XI_DUPLEX_NO_GUEST)) {
        ++hosted;
    }
    return hosted;
}

static int
xi_duplexes_buffers_are_alike(const xi_geometry_t *a, const xi_geometry_t *b)
{
    return (a->buffer_size == b->buffer_size) && (a->headroom == b->headroom) &&
           (a->align == b->align);
}

static void xi_duplexes_open(xi_duplexes_t *duplexes, const xi_txq_t *txq,
                             const xi_segment_t *segment)
{
    unsigned hosted = xi_duplexes_find_room(&txq->layout);
    unsigned index  = XI_DUPLEX_NUM_HOSTED +
                     __builtin_ctz(~(duplexes->in_use >> XI_DUPLEX_NUM_HOSTED));
    xi_segment_t mapping;
    xi_layout_t  layout;
    xi_duplex_t *duplex;
    unsigned     i;

    if ((hosted == XI_DUPLEX_NUM_HOSTED) || (index == XI_DUPLEX_MAX) ||
        (xi_segment_map_again(&mapping, segment) != 0)) {
        return;
    }
    if ((xi_layout_parse(&layout, &mapping) != NULL) ||
        !xi_duplexes_buffers_are_alike(&layout.geometry,
                                       &duplexes->layout->geometry) ||
        !xi_duplex_claim(&layout.duplexes[hosted], txq->id)) {
        xi_segment_unmap(&mapping);
        return;
    }

    duplex                = xi_duplexes_fill(duplexes, index, &layout, hosted);
    duplex->partner       = txq->receiver_id;
    duplex->partner_index = hosted;
    duplex->mapping       = mapping;
    for (i = XI_DUPLEX_NUM_BUFFERS; i > 0; --i) {
        xi_duplex_take(duplex, i - 1, 0);
        xi_duplex_reuse(duplex, i - 1);
    }

    duplex->control->guest_index = index;
    xi_duplex_set_state(&duplex->control->guest_state, XI_DUPLEX_OPEN);
}

void xi_duplexes_request(xi_duplexes_t *duplexes, const xi_txq_t *txq,
                         const xi_segment_t *segment)
{
    unsigned index;

    if (xi_duplexes_is_guest(txq->id, txq->receiver_id)) {
        xi_duplexes_open(duplexes, txq, segment);
        return;
    }
    for (index = 0; xi_duplexes_is_hosted(index); ++index) {
        xi_duplexes_admit(duplexes, index);
    }
}

xi_duplex_t *xi_duplexes_named(xi_duplexes_t *duplexes, unsigned index)
{
    if (xi_duplexes_is_hosted(index)) {
        xi_duplexes_admit(duplexes, index);
    }
    return ((index < XI_DUPLEX_MAX) &&
            (duplexes->table[index].state != XI_DUPLEX_UNUSED)) ?
                   &duplexes->table[index] :
                   NULL;
}

/* Returns whether it may end once our queue is drained. A pin holds it open. */
static int xi_duplexes_sweep_one(xi_duplexes_t *duplexes, unsigned index)
{
    xi_duplex_t         *duplex  = &duplexes->table[index];
    xi_duplex_control_t *control = duplex->control;
    int                  is_host = xi_duplexes_is_hosted(index);
    uint32_t partner_state = xi_duplex_state(is_host ? &control->guest_state :
                                                       &control->host_state);
    int      is_over;

    if (duplex->num_pins > 0) {
        return 0;
    }

    is_over =
            (partner_state >= (is_host ? XI_DUPLEX_LEFT : XI_DUPLEX_CLOSED)) ||
            ((duplex->idle_sweeps > 0) &&
             xi_socket_is_gone(duplexes->socket, duplex->partner));
    duplex->idle_sweeps += (duplex->idle_sweeps <= XI_DUPLEXES_IDLE_SWEEPS);
    if (is_over || (partner_state >= XI_DUPLEX_CLOSED) ||
        (duplex->idle_sweeps > XI_DUPLEXES_IDLE_SWEEPS)) {
        duplex->state = XI_DUPLEX_CLOSED;
        xi_duplex_set_state(is_host ? &control->host_state :
                                      &control->guest_state,
                            XI_DUPLEX_CLOSED);
    }
    return is_over;
}

/* A guest may die between its claim and its opening, having sent nothing. */
static void xi_duplexes_reclaim(xi_duplexes_t *duplexes, unsigned index)
{
    xi_duplex_control_t *control = &duplexes->layout->duplexes[index];
    uint64_t             guest   = xi_duplex_guest(control);

    if ((guest != XI_DUPLEX_NO_GUEST) &&
        xi_socket_is_gone(duplexes->socket, guest) &&
        (xi_duplex_state(&control->guest_state) == XI_DUPLEX_UNUSED)) {
        xi_duplex_free(control);
    }
}

uint32_t xi_duplexes_sweep(xi_duplexes_t *duplexes)
{
    uint32_t over = 0;
    unsigned index;

    duplexes->is_receiving = 0;
    for (index = 0; index < XI_DUPLEX_MAX; ++index) {
        if (xi_duplexes_named(duplexes, index) != NULL) {
            over |= (uint32_t)xi_duplexes_sweep_one(duplexes, index) << index;
        } else if (xi_duplexes_is_hosted(index)) {
            xi_duplexes_reclaim(duplexes, index);
        }
    }
    return over;
}

static void xi_duplexes_end_one(xi_duplexes_t *duplexes, unsigned index)
{
    xi_duplex_t *duplex = &duplexes->table[index];

    if (xi_duplexes_is_hosted(index)) {
        xi_duplex_free(duplex->control);
    } else if (!xi_socket_is_inherited(duplexes->socket)) {
        xi_duplex_set_state(&duplex->control->guest_state, XI_DUPLEX_LEFT);
    }

    xi_segment_unmap(&duplex->mapping);
    *duplex = (xi_duplex_t){ .state = XI_DUPLEX_UNUSED };
    duplexes->in_use &= ~(UINT32_C(1) << index);
}

/* The user may have kept a message since the sweep. */
void xi_duplexes_end(xi_duplexes_t *duplexes, uint32_t ending)
{
    for (; ending != 0; ending &= ending - 1) {
        if (duplexes->table[__builtin_ctz(ending)].num_pins == 0) {
            xi_duplexes_end_one(duplexes, __builtin_ctz(ending));
        }
    }
}

static unsigned xi_duplexes_buffer_at(const xi_duplex_t *duplex, size_t offset)
{
    size_t start = xi_duplex_offset(duplex->stride, XI_DUPLEX_FIRST_LONG);

    return (offset < start) ? (offset / duplex->stride) :
                              (XI_DUPLEX_FIRST_LONG +
                               ((offset - start) /
                                (duplex->stride + XI_DUPLEX_EXTRA_ROOM)));
}

int xi_duplexes_release(xi_duplexes_t *duplexes, const void *address)
{
    xi_duplex_t *duplex;
    uint32_t     left;
    uintptr_t    offset;

    for (left = duplexes->in_use; left != 0; left &= left - 1) {
        duplex = &duplexes->table[__builtin_ctz(left)];
        offset = (uintptr_t)address + duplexes->layout->geometry.headroom -
                 (uintptr_t)duplex->payloads;
        if (offset < xi_duplex_offset(duplex->stride, XI_DUPLEX_NUM_BUFFERS)) {
            xi_duplex_reuse(duplex, xi_duplexes_buffer_at(duplex, offset));
            xi_assert(duplex->num_pins > 0);
            --duplex->num_pins;
            return 1;
        }
    }
    return 0;
}

/* Our guests may still be reading, so their duplexes are not freed. */
void xi_duplexes_cleanup(xi_duplexes_t *duplexes)
{
    unsigned index;

    for (index = XI_DUPLEX_NUM_HOSTED; index < XI_DUPLEX_MAX; ++index) {
        if (duplexes->table[index].state != XI_DUPLEX_UNUSED) {
            xi_duplexes_end_one(duplexes, index);
        }
    }
}
