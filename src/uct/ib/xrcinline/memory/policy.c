/* SPDX-License-Identifier: BSD-3-Clause */

#include "config.h"

#include "policy.h"

#include <uct/ib/xrcinline/memory/proto/alone.h>

#include <sys/resource.h>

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

/* And so many times a longer patience, which bounds what misses cost */
#define UCT_XRCINLINE_SHM_MAX_PATIENCES 32

/* For so many of our pieces, one of the target's makes the traffic mutual. */
#define UCT_XRCINLINE_SHM_MUTUAL_PIECES 16

/* Ranks that yield to each other lose their core more often than this. */
#define UCT_XRCINLINE_SHM_TURN_MSEC 1

/* The work that pays for a wake-up */
#define UCT_XRCINLINE_SHM_WAKE_WORK 10000

/* Accesses to a peer before it is worth its while to map our queue */
#define UCT_XRCINLINE_SHM_MIN_ACCESSES 32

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

/* Those that take the target's core or ours, apart from our own. Served ones
 * are not announced, which saves two cache misses. */
static uint64_t
uct_xrcinline_shm_policy_transfers(const uct_xrcinline_shm_policy_t *policy)
{
    return xi_bits_read(&uct_xrcinline_shm_policy_target(policy)->transfers) +
           (policy->common->num_served << 32);
}

/* Once it is so, a quarter of the rate keeps it so. */
static void
uct_xrcinline_shm_policy_note_crowding(uct_xrcinline_shm_policies_t *common)
{
    ucs_time_t    turn = ucs_time_from_msec(UCT_XRCINLINE_SHM_TURN_MSEC);
    ucs_time_t    time = ucs_get_time() - common->counted_at;
    struct rusage usage;

    if (time > 8 * turn) {
        getrusage(RUSAGE_THREAD, &usage);
        common->is_crowded = usage.ru_nivcsw - common->num_switches >
                             (long)(time / turn / (common->is_crowded ? 4 : 1));
        common->num_switches = usage.ru_nivcsw;
        common->counted_at += time;
    }
}

/* An access is joining the list that may be one half of an exchange. */
static void
uct_xrcinline_shm_policy_note_transfers(uct_xrcinline_shm_policy_t *policy)
{
    uint64_t transfers = uct_xrcinline_shm_policy_transfers(policy);

    policy->is_mutual = (transfers != policy->transfers) ?
                                UCT_XRCINLINE_SHM_MUTUAL_PIECES :
                                (policy->is_mutual - (policy->is_mutual > 0));
    policy->transfers = transfers;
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

    if (access->is_message) {
        uct_xrcinline_shm_policy_note_crowding(policy->common);
    }
    if (access->is_message && policy->common->is_crowded) {
        policy->is_mutual = 0;
    } else if ((access->is_message ||
                (access->size >= UCT_XRCINLINE_SHM_MIN_LARGE)) &&
               (list->txq->socket != NULL)) {
        uct_xrcinline_shm_policy_note_transfers(policy);
    }

    policy->is_batch     = follows && (access->address != policy->last_address);
    policy->last_address = access->address;
    ++policy->num_accesses;
    policy->run_work = work + (follows ? policy->run_work : 0);
    policy->pause    = ucs_max(policy->pause - work, 0);
    policy->deferred =
            access->size + ((list->tail != list->next) ? policy->deferred : 0);

    return policy->is_batch && is_get && (access->comp != NULL) &&
           (access->path != UCT_XRCINLINE_SHM_PATH_MAPPED) &&
           !access->is_message &&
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
        policy->backoff    = ucs_min(
                   (2 * policy->backoff) + UCT_XRCINLINE_SHM_PATIENCE_NSEC +
                           policy->waited,
                   ucs_max(UCT_XRCINLINE_SHM_MAX_BACKOFF,
                           UCT_XRCINLINE_SHM_MAX_PATIENCES * policy->waited));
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
uct_xrcinline_shm_policy_kind(const uct_xrcinline_shm_piece_t *piece)
{
    unsigned row = (2 * piece->is_usually_served) +
                   (piece->path == UCT_XRCINLINE_SHM_PATH_MAPPED);

    return (row * UCT_XRCINLINE_SHM_NUM_SIZES) +
           ucs_min(ucs_ilog2(piece->size / UCT_XRCINLINE_SHM_MIN_MESSAGE),
                   UCT_XRCINLINE_SHM_NUM_SIZES - 1);
}

/* A long piece's trials would take too long, but a period needs a whole step.
 */
static unsigned
uct_xrcinline_shm_policy_weight(const uct_xrcinline_shm_piece_t *piece)
{
    return ((piece->size >= 2 * UCS_MBYTE) && !piece->is_usually_served) ? 4 :
                                                                           1;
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
    const xi_txq_t             *txq  = policy->list->txq;
    unsigned                    kind = uct_xrcinline_shm_policy_kind(piece);
    uct_xrcinline_shm_timing_t *timing;

    piece->is_exchange = (policy->is_exchanging > 0) &&
                         (piece->kind == UCT_XRCINLINE_SHM_GET) &&
                         (piece->is_usually_served ||
                          (piece->path != UCT_XRCINLINE_SHM_PATH_MAPPED));
    if (!policy->is_frequent) {
        return;
    }
    if (piece->is_exchange && (txq->receiver_id < txq->id)) {
        piece->is_rival =
                (xi_bits_read(&txq->layout.doorbell->rival_kinds) >> kind) & 1;
        return;
    }

    piece->timing = timing = piece->is_exchange ?
                                     &policy->common->exchanges[kind] :
                                     &policy->timings[kind];
    piece->is_trial        = uct_xrcinline_shm_timing_is_trial(timing);
    piece->is_rival        = uct_xrcinline_shm_timing_next_is_rival(timing);
    uct_xrcinline_shm_timing_count(timing,
                                   uct_xrcinline_shm_policy_weight(piece));
}

static int
uct_xrcinline_shm_policy_is_large(const uct_xrcinline_shm_piece_t *piece)
{
    return piece->size >= ((piece->path == UCT_XRCINLINE_SHM_PATH_MAPPED) ?
                                   UCT_XRCINLINE_SHM_MIN_LARGE_MAPPED :
                                   UCT_XRCINLINE_SHM_MIN_LARGE);
}

/*
 * A piece of several rounds comes here for each. A message is usually served if
 * there is a duplex, since its lines then cross between the caches once, and
 * with a single copy twice. A short one also saves its system call.
 */
static uct_xrcinline_shm_proto_t
uct_xrcinline_shm_policy_choose_timed(uct_xrcinline_shm_policy_t *policy,
                                      uct_xrcinline_shm_piece_t  *piece)
{
    int is_mapped = (piece->path == UCT_XRCINLINE_SHM_PATH_MAPPED);
    int is_large  = uct_xrcinline_shm_policy_is_large(piece);
    int is_auto   = (policy->common->setting != UCT_XRCINLINE_COPY_SHARED);

    if (piece->started == 0) {
        piece->started = ucs_get_time();
        piece->is_usually_served =
                piece->is_message && is_auto &&
                (policy->has_duplex ||
                 (policy->is_frequent && !is_mapped && !is_large));

        /* The target is still posting its sends. */
        if (piece->is_message && (policy->is_mutual > 0)) {
            policy->list->heard_at = piece->started;
        }
    }

    if ((!is_large && !piece->is_usually_served) ||
        (is_auto && (uct_xrcinline_shm_policy_is_pausing(policy) ||
                     !uct_xrcinline_shm_policy_may_wake(policy)))) {
        return UCT_XRCINLINE_SHM_ALONE;
    }
    if (is_auto && (piece->timing == NULL) && (piece->length == piece->size)) {
        uct_xrcinline_shm_policy_time(policy, piece);
    }

    if (piece->is_rival != piece->is_usually_served) {
        return (is_mapped && piece->is_rival) ? UCT_XRCINLINE_SHM_ALONE :
                                                UCT_XRCINLINE_SHM_SERVED;
    }
    return (policy->list->may_share && is_large && !piece->is_exchange) ?
                   UCT_XRCINLINE_SHM_SHARED :
                   UCT_XRCINLINE_SHM_ALONE;
}

/* For a piece that we could do alone. A long one is served only if its peer is
 * frequent, or each peer of an all-to-all would take a window of buffers. */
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

    /* The target is not likely to be running now. */
    if (piece->is_message && policy->common->is_crowded &&
        (policy->common->setting != UCT_XRCINLINE_COPY_SHARED)) {
        return UCT_XRCINLINE_SHM_ALONE;
    }
    if (!piece->is_short && (piece->unpack == NULL) &&
        (piece->is_message || uct_xrcinline_shm_policy_is_large(piece))) {
        return uct_xrcinline_shm_policy_choose_timed(policy, piece);
    }
    if (is_mapped ||
        ((piece->size >= UCT_XRCINLINE_SHM_MIN_MESSAGE) &&
         !policy->is_frequent) ||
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
    if ((piece->started != 0) && !piece->is_announced &&
        (proto != UCT_XRCINLINE_SHM_SERVED)) {
        piece->is_announced = 1;
        xi_bits_write(&policy->common->doorbell->transfers,
                      ++policy->common->transfers);
    }

    ucs_trace_data("xrcinline: %s of %zu bytes: %s (optional %d, batch %d, "
                   "pause %ld ns, exchange %d, trial %d)",
                   (piece->kind == UCT_XRCINLINE_SHM_GET) ? "get" : "write",
                   piece->length, uct_xrcinline_shm_proto_names[proto],
                   piece->is_optional, policy->is_batch, policy->pause,
                   piece->is_exchange, piece->is_trial);
    return proto;
}

/* An isolated piece waits about as long as the kernel would take. A target that
 * has transfers of its own may be in a copy as long as ours, or be writing its
 * next message. That is slow after a single copy, so impatience would last. */
int uct_xrcinline_shm_policy_gives_up(uct_xrcinline_shm_policy_t *policy)
{
    const uct_xrcinline_shm_list_t  *list = policy->list;
    const uct_xrcinline_shm_piece_t *first =
            uct_xrcinline_shm_list_at(list, list->head);
    int64_t patience = 2 * uct_xrcinline_shm_policy_work(ucs_min(
                                   first->size, UCT_XRCINLINE_SHM_MAX_ROUND));

    if (!first->is_awaited) {
        policy->waited = (first->is_exchange ||
                          (first->is_message && (policy->is_mutual > 0))) ?
                                 patience :
                                 0;
        patience       = policy->waited +
                   ucs_min(policy->backoff / 16, 2 * policy->waited) +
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
        uct_xrcinline_shm_timing_note(
                timing, streams, uct_xrcinline_shm_timing_is_trial(timing), 1,
                (uct_xrcinline_shm_sample_t){
                        (float)length, (float)time * (streams ? 1.25F : 1),
                        0 });
        uct_xrcinline_shm_timing_count(timing, 1);
        policy->list->streams = uct_xrcinline_shm_timing_next_is_rival(timing);
    }
}

/*
 * A single copy leaves a message's lines in the other side's cache, and the
 * program misses on each when it uses its buffer again. Between near cores that
 * takes about as long as the kernel's copy, or two mapped ones. But a program
 * that hardly runs between its messages can lose only part of that time.
 *
 * Between far cores the misses take several times as long, which shows in the
 * period. That is too noisy to choose by alone, so it only corrects the cost.
 */
static uct_xrcinline_shm_sample_t
uct_xrcinline_shm_policy_sample(uct_xrcinline_shm_policies_t    *common,
                                const uct_xrcinline_shm_piece_t *piece)
{
    ucs_time_t last   = ucs_min(common->last_finish, piece->finished);
    ucs_time_t start  = ucs_min(ucs_max(piece->started, last), piece->finished);
    float      period = (float)(piece->finished - last);
    float      time   = (float)(piece->finished - start);
    float      most   = (piece->path == UCT_XRCINLINE_SHM_PATH_MAPPED) ? 2 : 1;

    common->last_finish = ucs_max(common->last_finish, piece->finished);
    common->time_within += time - (common->time_within / 16);
    common->time_between += ucs_min(period - time, 4 * common->time_within) -
                            (common->time_between / 16);

    if (piece->proto == UCT_XRCINLINE_SHM_SERVED) {
        time = piece->is_exchange ? (float)piece->copy_time : time;
    } else if (piece->is_message || piece->is_exchange) {
        time *= 1 + ucs_min(most, common->time_between /
                                          ((2 * common->time_within) + 1));
    }
    return (uct_xrcinline_shm_sample_t){ (float)piece->size, time,
                                         piece->is_usually_served ? period :
                                                                    0 };
}

void uct_xrcinline_shm_policy_learn(uct_xrcinline_shm_policy_t      *policy,
                                    const uct_xrcinline_shm_piece_t *piece)
{
    xi_doorbell_t             *own = policy->common->doorbell;
    uint64_t                   transfers, rivals;
    uct_xrcinline_shm_sample_t sample;
    unsigned                   kind;

    if (piece->proto > UCT_XRCINLINE_SHM_ALONE) {
        policy->backoff =
                ucs_max(policy->backoff - (policy->backoff / 16) -
                                uct_xrcinline_shm_policy_work(piece->size),
                        0);
    }
    if (piece->started == 0) {
        return;
    }

    if (piece->is_announced) {
        policy->common->transfers += UCT_XRCINLINE_SHM_TRANSFER_ENDED;
        xi_bits_write(&own->transfers, policy->common->transfers);
    }
    if ((piece->status != UCS_OK) || (piece->finished == 0)) {
        return;
    }

    transfers = uct_xrcinline_shm_policy_transfers(policy);
    policy->is_exchanging =
            (((uint32_t)transfers != 0) || (transfers != policy->transfers)) ?
                    2 :
                    (policy->is_exchanging / 2);

    sample = uct_xrcinline_shm_policy_sample(policy->common, piece);
    if (piece->timing != NULL) {
        uct_xrcinline_shm_timing_note(
                piece->timing, piece->is_rival, piece->is_trial,
                uct_xrcinline_shm_policy_weight(piece), sample);
    }
    if (piece->is_exchange && (piece->timing != NULL)) {
        kind   = uct_xrcinline_shm_policy_kind(piece);
        rivals = xi_bits_read(&own->rival_kinds);
        if ((int)((rivals >> kind) & 1) !=
            uct_xrcinline_shm_timing_next_is_rival(piece->timing)) {
            xi_bits_write(&own->rival_kinds, rivals ^ UCS_BIT(kind));
        }
    }
}
