/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "policy.h"

#include <uct/ib/xrcinline/memory/proto/alone.h>

/* A caller that takes longer between two accesses does something else. */
#define UCT_XRCINLINE_SHM_MAX_GAP_USEC 1

/* Gets that wait for more to join them */
#define UCT_XRCINLINE_SHM_MAX_DEFERRED       16
#define UCT_XRCINLINE_SHM_MAX_DEFERRED_BYTES (64 * UCS_KBYTE)

/* A longer put gains less from sharing a system call than a second copy costs.
 */
#define UCT_XRCINLINE_SHM_MAX_STAGED 4096

/* A target that leaves an offer alone for this long has other work. */
#define UCT_XRCINLINE_SHM_PATIENCE_NSEC 20000
#define UCT_XRCINLINE_SHM_WAKING_NSEC   200000
#define UCT_XRCINLINE_SHM_MAX_BACKOFF   2000000

/* The work that pays for a wake-up */
#define UCT_XRCINLINE_SHM_WAKE_WORK 10000

/* Of every 256 pieces of a size, a few try the protocol that is not in use. The
 * first few copies of a buffer are slow, and come before the first trial. */
#define UCT_XRCINLINE_SHM_TRIAL_START  8
#define UCT_XRCINLINE_SHM_TRIAL_LENGTH 4

/* A doorbell's transfers count those in flight, and above them those ended. */
#define UCT_XRCINLINE_SHM_TRANSFER_ENDED (UCS_BIT(32) - 1)

static const char *const uct_xrcinline_shm_proto_names[] = {
    [UCT_XRCINLINE_SHM_ALONE]  = "alone",
    [UCT_XRCINLINE_SHM_SHARED] = "shared",
    [UCT_XRCINLINE_SHM_SERVED] = "served"
};

static int64_t uct_xrcinline_shm_policy_work(size_t length)
{
    return 1000 + (int64_t)(length / 4);
}

static const xi_doorbell_t *
uct_xrcinline_shm_policy_target(const uct_xrcinline_shm_policy_t *policy)
{
    return policy->list->txq->layout.doorbell;
}

int uct_xrcinline_shm_policy_defers(uct_xrcinline_shm_policy_t      *policy,
                                    const uct_xrcinline_shm_piece_t *access)
{
    const uct_xrcinline_shm_list_t *list = policy->list;
    int64_t work    = uct_xrcinline_shm_policy_work(access->size);
    int     is_get  = (access->kind == UCT_XRCINLINE_SHM_GET);
    int     follows = (is_get && (list->tail - list->head > 1)) ||
                  (ucs_get_time() - policy->last_end <
                   ucs_time_from_usec(UCT_XRCINLINE_SHM_MAX_GAP_USEC));

    policy->is_batch     = follows && (access->address != policy->last_address);
    policy->last_address = access->address;
    policy->run_work     = work + (follows ? policy->run_work : 0);
    policy->pause        = ucs_max(policy->pause - work, 0);
    policy->deferred     = access->size +
                       ((list->tail - list->next > 1) ? policy->deferred : 0);

    return policy->is_batch && is_get && (access->comp != NULL) &&
           (access->path != UCT_XRCINLINE_SHM_PATH_MAPPED) &&
           (access->size < UCT_XRCINLINE_SHM_MIN_LARGE) &&
           (list->tail - list->next < UCT_XRCINLINE_SHM_MAX_DEFERRED) &&
           (policy->deferred < UCT_XRCINLINE_SHM_MAX_DEFERRED_BYTES);
}

/* Each miss doubles the pause before the next offer. */
static int
uct_xrcinline_shm_policy_is_pausing(uct_xrcinline_shm_policy_t *policy)
{
    if (policy->num_misses != policy->list->num_misses) {
        policy->num_misses = policy->list->num_misses;
        policy->pause      = policy->backoff;
        policy->backoff =
                ucs_min((2 * policy->backoff) + UCT_XRCINLINE_SHM_PATIENCE_NSEC,
                        UCT_XRCINLINE_SHM_MAX_BACKOFF);
        ucs_trace_data(
                "xrcinline: the target took no offer; %ld ns of work go alone",
                policy->pause);
    }
    return policy->pause > 0;
}

static int uct_xrcinline_shm_policy_may_wake(uct_xrcinline_shm_policy_t *policy)
{
    int is_asleep =
            xi_doorbell_sleeper(uct_xrcinline_shm_policy_target(policy)) != 0;

    policy->was_asleep =
            is_asleep || (policy->was_asleep && (policy->list->num_posted > 0));
    return !is_asleep || (policy->run_work >= UCT_XRCINLINE_SHM_WAKE_WORK);
}

static unsigned
uct_xrcinline_shm_policy_size(const uct_xrcinline_shm_piece_t *piece)
{
    return ucs_min(ucs_ilog2(piece->size / UCT_XRCINLINE_SHM_MIN_LARGE),
                   UCT_XRCINLINE_SHM_NUM_SIZES - 1);
}

/* Count the piece as timed, and return whether it is to use the rival. */
static int uct_xrcinline_shm_policy_time(uct_xrcinline_shm_piece_t  *piece,
                                         uct_xrcinline_shm_timing_t *timing,
                                         int                         rival_wins)
{
    int is_trial = (uint8_t)(timing->count++ - UCT_XRCINLINE_SHM_TRIAL_START) <
                   UCT_XRCINLINE_SHM_TRIAL_LENGTH;

    piece->timing   = timing;
    piece->is_rival = rival_wins != is_trial;
    piece->is_trial = is_trial;
    return piece->is_rival;
}

/*
 * In an exchange, the target has a large get of its own, so no core is spare,
 * and the protocol that takes less processor time wins. A served piece has to
 * wait while its target copies in the kernel. So each side publishes the sizes
 * at which it finds serving cheaper, and asks for that only where both do.
 */
static uct_xrcinline_shm_proto_t
uct_xrcinline_shm_policy_choose_large(uct_xrcinline_shm_policy_t *policy,
                                      uct_xrcinline_shm_piece_t  *piece)
{
    const xi_doorbell_t *target = uct_xrcinline_shm_policy_target(policy);
    xi_doorbell_t       *own    = policy->common->doorbell;
    int      is_mapped = (piece->path == UCT_XRCINLINE_SHM_PATH_MAPPED);
    unsigned size      = uct_xrcinline_shm_policy_size(piece);
    uct_xrcinline_shm_timing_t *timing = &policy->timings[is_mapped][size];

    if (piece->started == 0) {
        piece->started    = ucs_get_time();
        policy->transfers = xi_bits_read(&target->transfers);
        xi_bits_write(&own->transfers, xi_bits_read(&own->transfers) + 1);
    }

    if (policy->common->setting == UCT_XRCINLINE_COPY_SHARED) {
        return policy->list->may_share ? UCT_XRCINLINE_SHM_SHARED :
                                         UCT_XRCINLINE_SHM_ALONE;
    }
    if (uct_xrcinline_shm_policy_is_pausing(policy) ||
        !uct_xrcinline_shm_policy_may_wake(policy)) {
        return UCT_XRCINLINE_SHM_ALONE;
    }
    if (!is_mapped && (policy->is_exchanging > 0) &&
        (piece->kind == UCT_XRCINLINE_SHM_GET)) {
        piece->is_exchange = 1;
        return uct_xrcinline_shm_policy_time(
                       piece, &policy->common->exchanges[size],
                       (xi_bits_read(&own->served_sizes) &
                        xi_bits_read(&target->served_sizes) & UCS_BIT(size)) !=
                               0) ?
                       UCT_XRCINLINE_SHM_SERVED :
                       UCT_XRCINLINE_SHM_ALONE;
    }
    if (uct_xrcinline_shm_policy_time(piece, timing, timing->rival_wins)) {
        return is_mapped ? UCT_XRCINLINE_SHM_ALONE : UCT_XRCINLINE_SHM_SERVED;
    }
    return policy->list->may_share ? UCT_XRCINLINE_SHM_SHARED :
                                     UCT_XRCINLINE_SHM_ALONE;
}

/* For a piece that we could do alone */
static uct_xrcinline_shm_proto_t
uct_xrcinline_shm_policy_choose_optional(uct_xrcinline_shm_policy_t *policy,
                                         uct_xrcinline_shm_piece_t  *piece)
{
    int is_mapped = (piece->path == UCT_XRCINLINE_SHM_PATH_MAPPED);
    int is_put    = (piece->kind == UCT_XRCINLINE_SHM_PUT);

    /* Waiting for its turn would hold up the sends behind it. */
    if (policy->list->num_needed > 0) {
        return (is_put && !piece->key->is_own) ? UCT_XRCINLINE_SHM_SERVED :
                                                 UCT_XRCINLINE_SHM_ALONE;
    }

    if ((policy->common->setting == UCT_XRCINLINE_COPY_ALONE) ||
        piece->key->is_own ||
        (piece->key->process_id != policy->list->process.id) ||
        (piece->is_short && !is_put)) {
        return UCT_XRCINLINE_SHM_ALONE;
    }
    if (!piece->is_short &&
        (piece->length >= (is_mapped ? UCT_XRCINLINE_SHM_MIN_LARGE_MAPPED :
                                       UCT_XRCINLINE_SHM_MIN_LARGE))) {
        return uct_xrcinline_shm_policy_choose_large(policy, piece);
    }
    if (is_mapped || !policy->is_batch ||
        !uct_xrcinline_shm_policy_may_wake(policy)) {
        return UCT_XRCINLINE_SHM_ALONE;
    }

    /* Puts wait for each other in the queue, where either side can make them.
     */
    return (!uct_xrcinline_shm_policy_is_pausing(policy) ||
            (is_put && (piece->length <= UCT_XRCINLINE_SHM_MAX_STAGED))) ?
                   UCT_XRCINLINE_SHM_SERVED :
                   UCT_XRCINLINE_SHM_ALONE;
}

uct_xrcinline_shm_proto_t
uct_xrcinline_shm_policy_choose(uct_xrcinline_shm_policy_t *policy,
                                uct_xrcinline_shm_piece_t  *piece)
{
    uct_xrcinline_shm_proto_t proto;

    piece->timing      = NULL;
    piece->is_optional = (piece->path == UCT_XRCINLINE_SHM_PATH_MAPPED) ||
                         ((piece->path == UCT_XRCINLINE_SHM_PATH_KERNEL) &&
                          policy->list->may_copy &&
                          (piece->kind != UCT_XRCINLINE_SHM_ATOMIC));
    proto = piece->is_optional ?
                    uct_xrcinline_shm_policy_choose_optional(policy, piece) :
                    UCT_XRCINLINE_SHM_SERVED;

    ucs_trace_data("xrcinline: %s of %zu bytes: %s (optional %d, batch %d, "
                   "pause %ld ns, exchange %d, trial %d)",
                   (piece->kind == UCT_XRCINLINE_SHM_GET) ? "get" : "write",
                   piece->length, uct_xrcinline_shm_proto_names[proto],
                   piece->is_optional, policy->is_batch, policy->pause,
                   piece->is_exchange, piece->is_trial);
    return proto;
}

/* A target that is in a transfer of its own may take as long as that does. */
int uct_xrcinline_shm_policy_gives_up(uct_xrcinline_shm_policy_t *policy)
{
    const uct_xrcinline_shm_list_t *list = policy->list;
    double waited = ucs_time_to_nsec(ucs_get_time() - list->heard_at) -
                    UCT_XRCINLINE_SHM_PATIENCE_NSEC;

    return uct_xrcinline_shm_policy_is_pausing(policy) ||
           ((waited >
             (policy->was_asleep ? UCT_XRCINLINE_SHM_WAKING_NSEC : 0)) &&
            (((uint32_t)xi_bits_read(
                      &uct_xrcinline_shm_policy_target(policy)->transfers) ==
              0) ||
             (waited >
              (double)uct_xrcinline_shm_policy_work(
                      ucs_min(uct_xrcinline_shm_list_at(list, list->head)->size,
                              UCT_XRCINLINE_SHM_MAX_ROUND)))));
}

/* The first piece after a change finds the caches as the other protocol left
 * them. An interruption makes a piece look slow; nothing makes one fast. */
static void
uct_xrcinline_shm_policy_note_time(const uct_xrcinline_shm_piece_t *piece,
                                   ucs_time_t                       time)
{
    uct_xrcinline_shm_timing_t *timing = piece->timing;
    float                       cost   = (float)time / (float)piece->size;
    float                      *known  = &timing->cost[piece->is_rival];

    if (piece->is_rival != timing->was_rival) {
        timing->was_rival = piece->is_rival;
        if (piece->is_trial) {
            *known = 0;
        } else if ((timing->cost[0] != 0) && (timing->cost[1] != 0)) {
            timing->rival_wins = timing->cost[1] < timing->cost[0];
            ucs_debug("xrcinline: for %zu bytes (exchange %d), the usual "
                      "protocol costs %.3f, and its rival %.3f",
                      piece->size, piece->is_exchange, timing->cost[0],
                      timing->cost[1]);
        }
    } else if ((*known == 0) || (cost < *known)) {
        *known = cost;
    } else {
        *known += (ucs_min(cost, 2 * *known) - *known) / 8;
    }
}

void uct_xrcinline_shm_policy_learn(uct_xrcinline_shm_policy_t      *policy,
                                    const uct_xrcinline_shm_piece_t *piece)
{
    xi_doorbell_t *own = policy->common->doorbell;
    uint64_t       transfers, sizes;
    ucs_time_t     now;
    unsigned       size;

    if (piece->proto > UCT_XRCINLINE_SHM_ALONE) {
        policy->backoff = ucs_max(
                policy->backoff - uct_xrcinline_shm_policy_work(piece->size),
                0);
    }
    if (piece->started == 0) {
        return;
    }

    xi_bits_write(&own->transfers, xi_bits_read(&own->transfers) +
                                           UCT_XRCINLINE_SHM_TRANSFER_ENDED);
    if (piece->status != UCS_OK) {
        return;
    }

    transfers =
            xi_bits_read(&uct_xrcinline_shm_policy_target(policy)->transfers);
    policy->is_exchanging =
            (((uint32_t)transfers != 0) || (transfers != policy->transfers)) ?
                    2 :
                    (policy->is_exchanging / 2);

    now = ucs_get_time();
    if ((piece->timing != NULL) &&
        (piece->size <= 8 * UCT_XRCINLINE_SHM_MAX_ROUND)) {
        uct_xrcinline_shm_policy_note_time(
                piece,
                (piece->is_exchange &&
                 (piece->proto == UCT_XRCINLINE_SHM_SERVED)) ?
                        (piece->copy_time + (piece->copy_time / 12)) :
                        (now - ucs_max(piece->started, policy->last_finish)));
    }
    if (piece->is_exchange) {
        size  = uct_xrcinline_shm_policy_size(piece);
        sizes = xi_bits_read(&own->served_sizes) & ~UCS_BIT(size);
        xi_bits_write(
                &own->served_sizes,
                sizes | ((uint64_t)policy->common->exchanges[size].rival_wins
                         << size));
    }
    policy->last_finish = now;
}
