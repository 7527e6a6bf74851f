/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Sending commands, and taking optional ones back. Those that nothing follows
 * leave the ring again, so a receiver that is away has no less room for them.
 */

#ifndef XI_OPTIONAL_H_
#define XI_OPTIONAL_H_

#include "command.h"
#include "txq.h"

/* Room for a command of this length, which the caller must commit, or NULL. An
 * optional one needs xi_txq_pin(). */
xi_command_t *xi_txq_reserve_command(xi_txq_t *txq, unsigned length);

/* The length is the one reserved. */
xi_txq_mark_t
xi_txq_commit_command(xi_txq_t *txq, unsigned id, unsigned length);

/* Enter the gate, if the receiver is not inside. Sets the position from which
 * records may be neither consumed nor void. */
int xi_txq_begin_take_back(xi_txq_t *txq, uint64_t *position_p);

/* Our own record at this position, which then moves past it. Returns 0 at the
 * tail. */
int xi_txq_read_back(const xi_txq_t *txq, uint64_t *position_p,
                     xi_message_t *message);

/* Void the optional commands below this position, and leave the gate. */
void xi_txq_end_take_back(xi_txq_t *txq, uint64_t position);

#endif
