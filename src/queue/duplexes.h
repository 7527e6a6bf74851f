/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * The duplexes of one interface: opening them for its frequent peers, and
 * ending those that have fallen idle. No call waits for a partner.
 *
 * A duplex has its own life, apart from any endpoint, since a message must
 * arrive whatever its receiver has connected to. Each side closes it, and only
 * after reading all that the other sent does the guest leave, and the host then
 * free it.
 */

#ifndef XI_DUPLEXES_H_
#define XI_DUPLEXES_H_

#include "txq.h"

/* Sweeps in a row with nothing received that close a duplex */
#define XI_DUPLEXES_IDLE_SWEEPS 4

typedef struct {
    uint32_t in_use;  /* a bit for each duplex */
    int is_receiving; /* the owner sets it for a bounced message, and a sweep
                         clears it */
    const xi_layout_t *layout; /* these two are our own */
    const xi_socket_t *socket;
    xi_duplex_t        table[XI_DUPLEX_MAX];
} xi_duplexes_t;

void xi_duplexes_init(xi_duplexes_t *duplexes, const xi_layout_t *layout,
                      const xi_socket_t *socket);

void xi_duplexes_cleanup(xi_duplexes_t *duplexes);

/* Do our part in opening a duplex, if there is room. The segment is the txq's.
 */
void xi_duplexes_request(xi_duplexes_t *duplexes, const xi_txq_t *txq,
                         const xi_segment_t *segment);

/* The duplex that a partner has named, or NULL. A guest's first word of a new
 * one makes it known here. */
xi_duplex_t *xi_duplexes_named(xi_duplexes_t *duplexes, unsigned index);

/*
 * For calling a few times a second, since it makes system calls. Closes what is
 * idle, and returns a bit for each duplex whose partner will send no more. The
 * caller delivers all that is in its queue, and then ends those.
 */
uint32_t xi_duplexes_sweep(xi_duplexes_t *duplexes);

void xi_duplexes_end(xi_duplexes_t *duplexes, uint32_t ending);

/* Give back a buffer that the user has kept, and so pinned, by any address in
 * its headroom or its payload. Returns 0 if it is not a duplex's. */
int xi_duplexes_release(xi_duplexes_t *duplexes, const void *address);

/* The open duplex with this partner, or NULL */
XI_INLINE xi_duplex_t *
xi_duplexes_find(xi_duplexes_t *duplexes, uint64_t partner)
{
    xi_duplex_t *duplex;
    uint32_t     left;

    for (left = duplexes->in_use; left != 0; left &= left - 1) {
        duplex = &duplexes->table[__builtin_ctz(left)];
        if ((duplex->partner == partner) && (duplex->state == XI_DUPLEX_OPEN)) {
            return duplex;
        }
    }
    return NULL;
}

/* Send the message in xi_duplex_next(), in the record that was reserved. */
XI_INLINE void xi_duplex_commit(xi_duplex_t *duplex, xi_txq_t *txq, unsigned id,
                                unsigned length, uint64_t flags)
{
    xi_duplex_ref_t ref = { duplex->partner_index, xi_duplex_give(duplex),
                            length };

    __builtin_memcpy(xi_txq_reserve_inline(txq), &ref, sizeof(ref));
    xi_txq_commit(txq, id, sizeof(ref), XI_RECORD_DUPLEX | flags,
                  XI_RECORD_SIZE(sizeof(ref)));
}

#endif
