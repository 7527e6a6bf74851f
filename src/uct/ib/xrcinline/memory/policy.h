/* SPDX-License-Identifier: BSD-3-Clause */

/* Every choice about a piece: when it goes, by which protocol, and how long to
 * wait for the target. Each shows in UCX's log at the level "data". */

#ifndef UCT_XRCINLINE_SHM_POLICY_H_
#define UCT_XRCINLINE_SHM_POLICY_H_

#include "timing.h"

#include <uct/ib/xrcinline/memory/proto/list.h>

/* Of timed pieces: by powers of 2, private or mapped, and usually served or not
 */
#define UCT_XRCINLINE_SHM_NUM_SIZES 11
#define UCT_XRCINLINE_SHM_NUM_KINDS (4 * UCT_XRCINLINE_SHM_NUM_SIZES)

/* What the policies of one interface have in common */
typedef struct {
    uct_xrcinline_copy_t setting;
    xi_doorbell_t       *doorbell;   /* our own */
    uint64_t             transfers;  /* as we have published them there */
    uint64_t             num_served; /* gets, of any peer */
    ucs_time_t           last_finish;
    float time_within, time_between; /* of the last few timed pieces */

    /* Whether we take turns on our core, by how often we have lately lost it */
    int        is_crowded;
    long       num_switches;
    ucs_time_t counted_at;

    uct_xrcinline_shm_timing_t exchanges[UCT_XRCINLINE_SHM_NUM_KINDS];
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
    int64_t  waited;     /* for the last offer, beyond the usual */
    int      was_asleep;

    /* Its own gets, each for so many more of ours */
    uint64_t transfers;     /* their count, as our last large get began */
    unsigned is_exchanging; /* they run beside ours */
    unsigned is_mutual;     /* they do that, or come between ours */

    /* As our last long access began; see traffic.h */
    int has_duplex, is_frequent;

    uct_xrcinline_shm_timing_t timings[UCT_XRCINLINE_SHM_NUM_KINDS];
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
