/* SPDX-License-Identifier: BSD-3-Clause */

/* Every choice about a piece: when it goes, by which protocol, and how long to
 * wait for the target. Each shows in UCX's log at the level "data". */

#ifndef UCT_XRCINLINE_SHM_POLICY_H_
#define UCT_XRCINLINE_SHM_POLICY_H_

#include <uct/ib/xrcinline/memory/proto/list.h>

/* Of large pieces, by powers of 2 */
#define UCT_XRCINLINE_SHM_NUM_SIZES 8

/* Which of two protocols is faster for one size. Zeroed memory knows nothing.
 */
typedef struct {
    float cost[2];  /* clock ticks a byte: the usual protocol's, and its rival's
                     */
    unsigned count; /* of pieces */
    float    time, bytes; /* of the last few in a row by one protocol */
    uint8_t  run;
    uint8_t  was_rival;
    uint8_t  rival_wins;
} uct_xrcinline_shm_timing_t;

/* What the policies of one interface have in common */
typedef struct {
    uct_xrcinline_copy_t       setting;
    xi_doorbell_t             *doorbell;  /* our own */
    uint64_t                   transfers; /* as we have published them there */
    uct_xrcinline_shm_timing_t exchanges[UCT_XRCINLINE_SHM_NUM_SIZES];
} uct_xrcinline_shm_policies_t;

/* For one peer. Work is in nanoseconds that the kernel would take for it. */
typedef struct {
    uct_xrcinline_shm_policies_t *common;
    uct_xrcinline_shm_list_t     *list;

    /* The accesses that have followed each other closely */
    ucs_time_t last_end; /* or 0 after a flush or a fence */
    uint64_t   last_address;
    uint64_t   run_work;
    int        is_batch;
    uint64_t   num_accesses;
    size_t     deferred; /* bytes of gets that wait for more to join them */

    /* How the target has treated our offers */
    unsigned num_misses; /* that we have seen */
    int64_t  backoff;    /* the work to do alone after its next miss */
    int64_t  pause;      /* and after its last */
    int      was_asleep;

    uint64_t   transfers;     /* its doorbell's, as our last large get began */
    unsigned   is_exchanging; /* for so many more of those */
    ucs_time_t last_finish;
    uct_xrcinline_shm_timing_t
            timings[2][UCT_XRCINLINE_SHM_NUM_SIZES]; /* private, and mapped */
    uct_xrcinline_shm_timing_t copies; /* to its queue; the rival streams */
} uct_xrcinline_shm_policy_t;

/* An access is joining the list. Returns whether it may wait for further ones.
 */
int uct_xrcinline_shm_policy_defers(uct_xrcinline_shm_policy_t       *policy,
                                    const uct_xrcinline_shm_access_t *access);

/* Also sets whether the piece is optional. */
uct_xrcinline_shm_proto_t
uct_xrcinline_shm_policy_choose(uct_xrcinline_shm_policy_t *policy,
                                uct_xrcinline_shm_piece_t  *piece);

/* Whether the target has left our optional commands alone for too long */
int uct_xrcinline_shm_policy_gives_up(uct_xrcinline_shm_policy_t *policy);

/* We have taken this long to write these bytes to the peer's queue. */
void uct_xrcinline_shm_policy_note_copy(uct_xrcinline_shm_policy_t *policy,
                                        size_t length, ucs_time_t time);

/* The piece leaves the list. */
void uct_xrcinline_shm_policy_learn(uct_xrcinline_shm_policy_t      *policy,
                                    const uct_xrcinline_shm_piece_t *piece);

#endif
