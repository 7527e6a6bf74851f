/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "policy.h"

#include <uct/ib/xrcinline/memory/proto/alone.h>

/* A caller that takes longer between two accesses does something else. */
#define UCT_XRCINLINE_SHM_MAX_GAP_USEC 1

/* Gets that wait for more to join them. With the target away, that gains 2x. */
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

/* Accesses to a peer before it is worth its while to map our queue */
#define UCT_XRCINLINE_SHM_MIN_ACCESSES 32

/* Now and then, a few pieces of a size try the protocol that is not in use. The
 * first few copies of a buffer are slow, and come before the first trial. */
#define UCT_XRCINLINE_SHM_TRIAL_LENGTH 8
#define UCT_XRCINLINE_SHM_TRIAL_PERIOD 64 /* in such lengths */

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

int uct_xrcinline_shm_policy_defers(uct_xrcinline_shm_policy_t       *policy,
                                    const uct_xrcinline_shm_access_t *access)
{
    const uct_xrcinline_shm_list_t *list = policy->list;
    int64_t work    = uct_xrcinline_shm_policy_work(access->size);
    int     is_get  = (access->kind == UCT_XRCINLINE_SHM_GET);
    int     follows = (is_get && !uct_xrcinline_shm_list_is_empty(list) &&
                   (uct_xrcinline_shm_list_at(list, list->tail - 1)->kind ==
                    UCT_XRCINLINE_SHM_GET)) ||
                  (ucs_get_time() - policy->last_end <
                   ucs_time_from_usec(UCT_XRCINLINE_SHM_MAX_GAP_USEC));

    policy->is_batch     = follows && (access->address != policy->last_address);
    policy->last_address = access->address;
    ++policy->num_accesses;
    policy->run_work = work + (follows ? policy->run_work : 0);
    policy->pause    = ucs_max(policy->pause - work, 0);
    policy->deferred =
            access->size + ((list->tail != list->next) ? policy->deferred : 0);

    return policy->is_batch && is_get && (access->comp != NULL) &&
           (access->path != UCT_XRCINLINE_SHM_PATH_MAPPED) &&
           (access->size < UCT_XRCINLINE_SHM_MIN_LARGE) &&
           (list->tail - list->next + 1 <
            ((policy->pause > 0) ? UCT_XRCINLINE_SHM_MAX_RANGES :
                                   ucs_min(4 + list->num_posted,
                                           UCT_XRCINLINE_SHM_MAX_DEFERRED))) &&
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

static int
uct_xrcinline_shm_timing_is_trial(const uct_xrcinline_shm_timing_t *timing)
{
    unsigned turn = timing->count / UCT_XRCINLINE_SHM_TRIAL_LENGTH;

    return (turn == 1) || (turn == 3) ||
           (turn % UCT_XRCINLINE_SHM_TRIAL_PERIOD == 16);
}

/* A long piece counts for several, or its trials would take too long. */
static unsigned uct_xrcinline_shm_timing_weight(size_t length)
{
    return (length >= 2 * UCS_MBYTE) ? (UCT_XRCINLINE_SHM_TRIAL_LENGTH / 2) : 1;
}

static int
uct_xrcinline_shm_timing_next_is_rival(const uct_xrcinline_shm_timing_t *timing)
{
    return timing->rival_wins != uct_xrcinline_shm_timing_is_trial(timing);
}

/* The first half of a trial finds the caches as the other way left them. An
 * interruption makes a run look slow; nothing makes one fast. */
static void uct_xrcinline_shm_timing_note(uct_xrcinline_shm_timing_t *timing,
                                          int is_rival, int is_trial,
                                          size_t length, ucs_time_t time)
{
    float *known = &timing->cost[is_rival];
    float  cost;

    timing->run = uct_xrcinline_shm_timing_weight(length) +
                  ((is_rival == timing->was_rival) ? timing->run : 0);
    timing->was_rival = is_rival;
    if (timing->run <= UCT_XRCINLINE_SHM_TRIAL_LENGTH / 2) {
        timing->time = timing->bytes = 0;
        return;
    }

    timing->time += (float)time;
    timing->bytes += (float)length;
    if (timing->run < UCT_XRCINLINE_SHM_TRIAL_LENGTH) {
        return;
    }

    cost         = timing->time / timing->bytes;
    *known       = (is_trial || (*known == 0) || (cost < *known)) ?
                           cost :
                           (*known + ((ucs_min(cost, 2 * *known) - *known) / 4));
    timing->time = timing->bytes = 0;
    timing->run                  = UCT_XRCINLINE_SHM_TRIAL_LENGTH / 2;
    if (is_trial) {
        /* A moment's noise would hold for a whole period, so a second trial
         * follows a first win. That gains up to 18% on a stream of 1 MiB. */
        if (!timing->rival_wins && (timing->cost[1] < timing->cost[0])) {
            timing->count = 2 * UCT_XRCINLINE_SHM_TRIAL_LENGTH;
        }
        timing->rival_wins = timing->cost[1] < timing->cost[0];
        ucs_trace_data("xrcinline: for %zu bytes, the usual way costs %.3f, "
                       "and its rival %.3f",
                       length, timing->cost[0], timing->cost[1]);
    }
}

/*
 * Time the piece, and set whether it is to use the rival protocol. Neither will
 * do for all: served gains 1.6x on cold blocks between near cores, and shared
 * 2x on a buffer that stays in the cache between far ones.
 *
 * In an exchange, the target has a large get of its own, so no core is spare,
 * and the protocol that takes less processor time wins. A served piece has to
 * wait while its target copies in the kernel. So both follow the side with the
 * lower id, which publishes its choice for each size. That gains 1.5x.
 */
static void uct_xrcinline_shm_policy_time(uct_xrcinline_shm_policy_t *policy,
                                          uct_xrcinline_shm_piece_t  *piece)
{
    const xi_txq_t *txq       = policy->list->txq;
    int             is_mapped = (piece->path == UCT_XRCINLINE_SHM_PATH_MAPPED);
    unsigned        size      = uct_xrcinline_shm_policy_size(piece);
    uct_xrcinline_shm_timing_t *timing;

    piece->is_exchange = !is_mapped && (policy->is_exchanging > 0) &&
                         (piece->kind == UCT_XRCINLINE_SHM_GET);
    if (piece->is_exchange && (txq->receiver_id < txq->id)) {
        piece->is_rival =
                (xi_bits_read(&txq->layout.doorbell->served_sizes) >> size) & 1;
        return;
    }

    piece->timing = timing = piece->is_exchange ?
                                     &policy->common->exchanges[size] :
                                     &policy->timings[is_mapped][size];
    piece->is_trial        = uct_xrcinline_shm_timing_is_trial(timing);
    piece->is_rival        = uct_xrcinline_shm_timing_next_is_rival(timing);
    timing->count += uct_xrcinline_shm_timing_weight(piece->size);
}

/* A piece of several rounds comes here for each. */
static uct_xrcinline_shm_proto_t
uct_xrcinline_shm_policy_choose_large(uct_xrcinline_shm_policy_t *policy,
                                      uct_xrcinline_shm_piece_t  *piece)
{
    if (piece->started == 0) {
        piece->started    = ucs_get_time();
        policy->transfers = xi_bits_read(
                &uct_xrcinline_shm_policy_target(policy)->transfers);
        xi_bits_write(&policy->common->doorbell->transfers,
                      ++policy->common->transfers);
    }

    if (policy->common->setting != UCT_XRCINLINE_COPY_SHARED) {
        if (uct_xrcinline_shm_policy_is_pausing(policy) ||
            !uct_xrcinline_shm_policy_may_wake(policy)) {
            return UCT_XRCINLINE_SHM_ALONE;
        }
        if ((piece->timing == NULL) && (piece->length == piece->size)) {
            uct_xrcinline_shm_policy_time(policy, piece);
        }
    }

    if (piece->is_rival) {
        return (piece->path == UCT_XRCINLINE_SHM_PATH_MAPPED) ?
                       UCT_XRCINLINE_SHM_ALONE :
                       UCT_XRCINLINE_SHM_SERVED;
    }
    return (policy->list->may_share && !piece->is_exchange) ?
                   UCT_XRCINLINE_SHM_SHARED :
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
    if (!piece->is_short && (piece->unpack == NULL) &&
        (piece->size >= (is_mapped ? UCT_XRCINLINE_SHM_MIN_LARGE_MAPPED :
                                     UCT_XRCINLINE_SHM_MIN_LARGE))) {
        return uct_xrcinline_shm_policy_choose_large(policy, piece);
    }
    if (is_mapped ||
        ((policy->num_accesses < UCT_XRCINLINE_SHM_MIN_ACCESSES) &&
         !policy->is_batch) ||
        !uct_xrcinline_shm_policy_may_wake(policy)) {
        return UCT_XRCINLINE_SHM_ALONE;
    }

    /* A target that polls answers 1.7x sooner than the kernel does. */
    if (!policy->is_batch && (policy->list->tail - policy->list->head == 1)) {
        piece->is_awaited = !policy->was_asleep &&
                            !uct_xrcinline_shm_policy_is_pausing(policy) &&
                            (is_put || (piece->comp != NULL));
        return piece->is_awaited ? UCT_XRCINLINE_SHM_SERVED :
                                   UCT_XRCINLINE_SHM_ALONE;
    }
    if (!policy->is_batch) {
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

    piece->is_awaited =
            piece->is_short && (piece->kind == UCT_XRCINLINE_SHM_GET);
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

/* An isolated piece waits about as long as the kernel would take. A target that
 * has transfers of its own may be in a copy as long as ours. */
int uct_xrcinline_shm_policy_gives_up(uct_xrcinline_shm_policy_t *policy)
{
    const uct_xrcinline_shm_list_t  *list = policy->list;
    const uct_xrcinline_shm_piece_t *first =
            uct_xrcinline_shm_list_at(list, list->head);
    int64_t patience = 2 * uct_xrcinline_shm_policy_work(ucs_min(
                                   first->size, UCT_XRCINLINE_SHM_MAX_ROUND));

    if (!first->is_awaited) {
        patience = (first->is_exchange ? (patience / 2) : 0) +
                   UCT_XRCINLINE_SHM_PATIENCE_NSEC +
                   (policy->was_asleep ? UCT_XRCINLINE_SHM_WAKING_NSEC : 0);
    }
    return uct_xrcinline_shm_policy_is_pausing(policy) ||
           (ucs_time_to_nsec(ucs_get_time() - list->heard_at) >
            (double)patience);
}

/* Streaming gains 1.6x between cores that share no cache. It also slows the
 * reader, for which it is charged a quarter more. */
void uct_xrcinline_shm_policy_note_copy(uct_xrcinline_shm_policy_t *policy,
                                        size_t length, ucs_time_t time)
{
    uct_xrcinline_shm_timing_t *timing  = &policy->copies;
    int                         streams = policy->list->streams;

    if (length >= UCT_XRCINLINE_SHM_MIN_STREAMED) {
        uct_xrcinline_shm_timing_note(timing, streams,
                                      uct_xrcinline_shm_timing_is_trial(timing),
                                      length, time + (streams * time / 4));
        ++timing->count;
        policy->list->streams = uct_xrcinline_shm_timing_next_is_rival(timing);
    }
}

void uct_xrcinline_shm_policy_learn(uct_xrcinline_shm_policy_t      *policy,
                                    const uct_xrcinline_shm_piece_t *piece)
{
    xi_doorbell_t *own = policy->common->doorbell;
    uint64_t       transfers, sizes;
    unsigned       size;

    if (piece->proto > UCT_XRCINLINE_SHM_ALONE) {
        policy->backoff =
                ucs_max(policy->backoff - (policy->backoff / 16) -
                                uct_xrcinline_shm_policy_work(piece->size),
                        0);
    }
    if (piece->started == 0) {
        return;
    }

    policy->common->transfers += UCT_XRCINLINE_SHM_TRANSFER_ENDED;
    xi_bits_write(&own->transfers, policy->common->transfers);
    if ((piece->status != UCS_OK) || (piece->finished == 0)) {
        return;
    }

    transfers =
            xi_bits_read(&uct_xrcinline_shm_policy_target(policy)->transfers);
    policy->is_exchanging =
            (((uint32_t)transfers != 0) || (transfers != policy->transfers)) ?
                    2 :
                    (policy->is_exchanging / 2);

    if (piece->timing != NULL) {
        uct_xrcinline_shm_timing_note(
                piece->timing, piece->is_rival, piece->is_trial, piece->size,
                (piece->is_exchange &&
                 (piece->proto == UCT_XRCINLINE_SHM_SERVED)) ?
                        (piece->copy_time + (piece->copy_time / 12)) :
                        (piece->finished -
                         ucs_min(ucs_max(piece->started, policy->last_finish),
                                 piece->finished)));
    }
    if (piece->is_exchange) {
        size  = uct_xrcinline_shm_policy_size(piece);
        sizes = xi_bits_read(&own->served_sizes) & ~UCS_BIT(size);
        xi_bits_write(&own->served_sizes,
                      sizes | ((uint64_t)uct_xrcinline_shm_timing_next_is_rival(
                                       &policy->common->exchanges[size])
                               << size));
    }
    policy->last_finish = piece->finished;
}
