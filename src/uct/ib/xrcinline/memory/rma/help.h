/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Whether a peer has been helping with our large transfers. One that computes,
 * has transfers of its own or waits for a core does not. Asking it then only
 * adds work, and a ring, which has it copy every byte, doubles the work.
 */

#ifndef UCT_XRCINLINE_SHM_HELP_H_
#define UCT_XRCINLINE_SHM_HELP_H_

#include <stddef.h>
#include <stdint.h>

/* After this many offers in a row went untaken, only a few more are made. */
#define UCT_XRCINLINE_SHM_HELP_MAX_MISSES 4
#define UCT_XRCINLINE_SHM_HELP_RARE_OFFER 8

/* This many fair shares in a row show a peer that has nothing else to do. */
#define UCT_XRCINLINE_SHM_HELP_IDLE_SHARES 4

/* Zeroed memory is a record of nothing. */
typedef struct {
    uint8_t shares; /* in a row */
    uint8_t misses; /* in a row */
    uint8_t passes; /* rounds since then that had no offer */
} uct_xrcinline_shm_help_t;

static inline void uct_xrcinline_shm_help_note(uct_xrcinline_shm_help_t *help,
                                               size_t served, size_t length)
{
    if (served < length / 4) {
        help->shares = 0;
    } else {
        help->shares += (help->shares < UCT_XRCINLINE_SHM_HELP_IDLE_SHARES);
    }

    if (served > 0) {
        help->misses = 0;
    } else {
        help->misses += (help->misses < UCT_XRCINLINE_SHM_HELP_MAX_MISSES);
    }
}

/* An offer costs a system call or more, whether or not it is taken. */
static inline int
uct_xrcinline_shm_help_is_worth_asking(uct_xrcinline_shm_help_t *help)
{
    return (help->misses < UCT_XRCINLINE_SHM_HELP_MAX_MISSES) ||
           (++help->passes % UCT_XRCINLINE_SHM_HELP_RARE_OFFER == 0);
}

static inline int
uct_xrcinline_shm_help_is_idle(const uct_xrcinline_shm_help_t *help)
{
    return help->shares == UCT_XRCINLINE_SHM_HELP_IDLE_SHARES;
}

#endif
